import shapedProgress from './shaped_progress.js';

export default [shapedProgress];
