// No adapter: all weights train.
import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/lora/none.schema.json' with { type: 'json' };
import standard from 'recipe-rl/schemas/lora/standard.schema.json' with { type: 'json' };

const { rank, alpha, target_modules } = standard.properties;
const smaller = { plugin: 'standard', adapter: { rank: rank.default, alpha: alpha.default, targetModules: target_modules.default } };

export default definePlugin({
  slot: 'lora',
  name: 'none',
  schema,
  check(_options, { config, key, error }) {
    if (config.policy.quantization === 'none') return;
    const message = 'policy.quantization rounds frozen weights, but with lora=none all weights train';
    error(['policy.quantization', key], message, 'set lora=standard, or policy.quantization=none');
  },
  create: () => ({ smaller }),
});
