import distill from './distill.js';
import grpo from './grpo.js';
import sft from './sft.js';

export default [distill, grpo, sft];
