import env from './env.js';

export default [env];
