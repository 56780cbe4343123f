import { definePlugin } from 'recipe-rl';
import { disturbing } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import type { AppMinimizationOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/corruption/app_minimization.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'corruption',
  name: 'app_minimization',
  schema,
  create: (options: AppMinimizationOptions) => disturbing('minimize', options, () => ({ type: 'minimize' })),
});
