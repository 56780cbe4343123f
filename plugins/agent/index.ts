import mobilegym from './mobilegym/index.js';

export default [mobilegym];
