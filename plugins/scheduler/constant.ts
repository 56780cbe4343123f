import { definePlugin } from 'recipe-rl';
import { checkWarmup, warmupFactor } from 'recipe-rl/plugins/scheduler/shared/warmup.js';
import type { ConstantSchedulerOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/scheduler/constant.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'scheduler',
  name: 'constant',
  schema,
  check: checkWarmup,
  create: (options: ConstantSchedulerOptions) => ({ factor: (step) => warmupFactor(step, options) ?? 1 }),
});
