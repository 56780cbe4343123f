import { definePlugin } from '../../core/plugin/define.js';
import type { ConstantSchedulerOptions } from '../../schemas/options.js';
import schema from '../../schemas/scheduler/constant.schema.json' with { type: 'json' };
import { checkWarmup, warmupFactor } from './shared/warmup.js';

export default definePlugin({
  slot: 'scheduler',
  name: 'constant',
  schema,
  check: checkWarmup,
  create: (options: ConstantSchedulerOptions) => ({
    factor: (step) => (step < options.warmup_steps ? warmupFactor(step, options) : 1),
  }),
});
