import local from './local.js';

export default [local];
