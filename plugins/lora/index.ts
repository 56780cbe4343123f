import none from './none.js';
import standard from './standard.js';

export default [none, standard];
