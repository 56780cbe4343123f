// LoRA, with PEFT's options. This only describes the adapter; the policy builds it.
import { resolve } from 'node:path';
import { definePlugin } from 'recipe-rl';
import { expandHome, readAdapter } from 'recipe-rl/experimental';
import type { StandardLoraOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/lora/standard.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'lora',
  name: 'standard',
  schema,
  check({ restore_from }: StandardLoraOptions, { key, noEffect }) {
    const settled = ['rank', 'alpha', 'target_modules', 'exclude_modules', 'init', 'rslora'].map((option) => `${key}.${option}`);
    if (restore_from !== null) noEffect(settled, [`${key}.restore_from`], 'the restored adapter has its own');
  },
  create: ({ rank, alpha, target_modules, exclude_modules, init, dropout, rslora, restore_from }: StandardLoraOptions) => {
    // Reading it now refuses an unusable adapter before any model is fetched.
    const restoreFrom = restore_from ? readAdapter(resolve(expandHome(restore_from))).dir : undefined;
    return { adapter: { rank, alpha, targetModules: target_modules, excludeModules: exclude_modules, init, dropout, rslora, restoreFrom } };
  },
});
