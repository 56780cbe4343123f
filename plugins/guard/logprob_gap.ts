import { definePlugin } from 'recipe-rl';
import { disagreement } from 'recipe-rl/experimental';
import type { LogprobGapOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/guard/logprob_gap.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'guard',
  name: 'logprob_gap',
  schema,
  create: ({ limit }: LogprobGapOptions, { config }) => ({
    limits: { logprob_gap: limit },
    watch({ history }) {
      const gap = history.at(-1)!.logprob_gap;
      return gap !== null && gap > limit ? { stops: true, message: disagreement(config, gap, limit) } : undefined;
    },
  }),
});
