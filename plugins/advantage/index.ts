import grpo from './grpo.js';
import shuffled from './shuffled.js';

export default [grpo, shuffled];
