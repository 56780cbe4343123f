import grpo from './grpo.js';
import sft from './sft.js';

export default [grpo, sft];
