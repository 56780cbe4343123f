import mobilegym from './mobilegym.js';
import miniwob from './miniwob/index.js';
import pocket from './pocket/index.js';

export default [mobilegym, miniwob, pocket];
