// `recipe-rl/plugins/agent`: the built-in agents, each under the name that a recipe calls it, for other plugins to wrap.
export { default as browser } from './browser/index.js';
export { default as chat } from './chat.js';
export { default as element_list } from './element_list.js';
export { default as marks } from './marks.js';
export { default as mobilegym } from './mobilegym/index.js';
export { default as relay } from './relay/index.js';
export { default as thought_action } from './thought_action/index.js';
export { default as ui_tars } from './ui_tars/index.js';
