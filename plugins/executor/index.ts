import bullmq from './bullmq/index.js';
import local from './local.js';

export default [bullmq, local];
