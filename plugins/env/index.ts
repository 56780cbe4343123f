import pocket from './pocket/index.js';

export default [pocket];
