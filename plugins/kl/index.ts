import k1 from './k1.js';
import k2 from './k2.js';
import k3 from './k3.js';
import none from './none.js';

export default [k1, k2, k3, none];
