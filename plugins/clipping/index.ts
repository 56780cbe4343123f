import asymmetric from './asymmetric.js';
import none from './none.js';

export default [asymmetric, none];
