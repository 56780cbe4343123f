// `recipe-rl/plugins/env`: the built-in envs, each under the name that a recipe calls it, for other plugins to wrap.
export { default as almanac } from './almanac/index.js';
export { default as dataset } from './dataset/index.js';
export { default as demonstrations } from './demonstrations/index.js';
export { default as gridsim } from './gridsim/index.js';
export { default as mcp } from './mcp/index.js';
export { default as miniwob } from './miniwob/index.js';
export { default as mobilegym } from './mobilegym/index.js';
export { default as nemo_gym } from './nemo_gym/index.js';
export { default as openenv } from './openenv/index.js';
export { default as osworld } from './osworld/index.js';
export { default as pocket } from './pocket/index.js';
export { default as program } from './program/index.js';
export { default as python } from './python/index.js';
export { default as search } from './search/index.js';
export { default as waa } from './waa/index.js';
export { default as web } from './web/index.js';
