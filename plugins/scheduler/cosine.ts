import { definePlugin } from 'recipe-rl';
import { checkWarmup, warmupFactor } from 'recipe-rl/plugins/scheduler/shared/warmup.js';
import type { CosineSchedulerOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/scheduler/cosine.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'scheduler',
  name: 'cosine',
  schema,
  check(options: CosineSchedulerOptions, context) {
    const { config, key, noEffect } = context;
    checkWarmup(options, context);
    const steps = config.grpo.max_num_steps;
    // The first step after the warm-up still has the full rate.
    if (steps > options.warmup_steps + 1) return;
    const reason = `the rate starts to fall at step ${options.warmup_steps + 2}, and grpo.max_num_steps is ${steps}`;
    noEffect([`${key}.min_factor`, `${key}.decay_steps`], [`${key}.warmup_steps`], reason);
  },
  create: (options: CosineSchedulerOptions) => ({
    factor(step, steps) {
      const { warmup_steps: warmup, min_factor: floor } = options;
      const decay = options.decay_steps ?? steps - warmup;
      return warmupFactor(step, options) ?? floor + ((1 - floor) * (1 + Math.cos((Math.PI * Math.min(step - warmup, decay)) / decay))) / 2;
    },
  }),
});
