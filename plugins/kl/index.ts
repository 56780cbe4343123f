import k3 from './k3.js';
import none from './none.js';

export default [k3, none];
