import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/corruption/app_minimization.schema.json' with { type: 'json' };
import type { AppMinimizationOptions } from '../../schemas/options.js';
import { disturbing } from './shared/wrappers.js';

export default definePlugin({
  slot: 'corruption',
  name: 'app_minimization',
  schema,
  create: (options: AppMinimizationOptions) => disturbing('minimize', options, () => ({ type: 'minimize' })),
});
