import idefics3 from './idefics3/index.js';
import llama from './llama.js';
import qwen2 from './qwen2.js';
import qwen25Vl from './qwen2_5_vl/index.js';
import qwen3 from './qwen3.js';
import qwen35 from './qwen3_5/index.js';
import qwen3Moe from './qwen3_moe/index.js';
import qwen3Vl from './qwen3_vl/index.js';

export default [idefics3, llama, qwen2, qwen25Vl, qwen3, qwen35, qwen3Moe, qwen3Vl];
