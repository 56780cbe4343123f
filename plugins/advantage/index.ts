import gdpo from './gdpo.js';
import gigpo from './gigpo.js';
import grpo from './grpo.js';
import hrpo from './hrpo.js';
import shuffled from './shuffled.js';

export default [gdpo, gigpo, grpo, hrpo, shuffled];
