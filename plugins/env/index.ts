import miniwob from './miniwob/index.js';
import pocket from './pocket/index.js';

export default [miniwob, pocket];
