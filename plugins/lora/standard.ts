import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/lora/standard.schema.json' with { type: 'json' };
import type { StandardLoraOptions } from '../../schemas/options.js';

export default definePlugin({
  slot: 'lora',
  name: 'standard',
  schema,
  create: ({ rank, alpha, target_modules, init }: StandardLoraOptions) => ({
    adapter: { rank, alpha, targetModules: target_modules, init },
  }),
});
