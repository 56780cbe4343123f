import { definePlugin } from '../../core/plugin/define.js';
import type { CosineSchedulerOptions } from '../../schemas/options.js';
import schema from '../../schemas/scheduler/cosine.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'scheduler',
  name: 'cosine',
  schema,
  create: ({ warmup_steps: warmup, min_factor: floor }: CosineSchedulerOptions) => ({
    factor(step, steps) {
      // The warm-up starts above 0, so the first step's episodes are not thrown away.
      if (step < warmup) return (step + 1) / warmup;
      return floor + ((1 - floor) * (1 + Math.cos((Math.PI * (step - warmup)) / (steps - warmup)))) / 2;
    },
  }),
});
