import { definePlugin } from '../../core/plugin/define.js';
import { checkWarmup, warmupFactor } from '../../core/train/warmup.js';
import type { ConstantSchedulerOptions } from '../../schemas/options.js';
import schema from '../../schemas/scheduler/constant.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'scheduler',
  name: 'constant',
  schema,
  check: checkWarmup,
  create: (options: ConstantSchedulerOptions) => ({
    factor: (step) => (step < options.warmup_steps ? warmupFactor(step, options) : 1),
  }),
});
