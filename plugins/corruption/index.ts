import blank from './blank.js';

export default [blank];
