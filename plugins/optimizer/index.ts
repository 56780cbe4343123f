import adamw from './adamw.js';

export default [adamw];
