import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/lora/none.schema.json' with { type: 'json' };
import standard from 'recipe-rl/schemas/lora/standard.schema.json' with { type: 'json' };

const { rank, alpha, target_modules } = standard.properties;
const smaller = { plugin: 'standard', adapter: { rank: rank.default, alpha: alpha.default, targetModules: target_modules.default } };

export default definePlugin({ slot: 'lora', name: 'none', schema, create: () => ({ smaller }) });
