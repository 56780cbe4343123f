import { definePlugin } from '../../core/plugin/define.js';
import { disagreement } from '../../core/train/diagnostics.js';
import schema from '../../schemas/guard/logprob_gap.schema.json' with { type: 'json' };
import type { LogprobGapOptions } from '../../schemas/options.js';

export default definePlugin({
  slot: 'guard',
  name: 'logprob_gap',
  schema,
  create: ({ limit }: LogprobGapOptions, { config }) => ({
    watch({ history }) {
      const gap = history.at(-1)!.logprob_gap;
      return gap !== null && gap > limit ? { stops: true, message: disagreement(config, gap, limit) } : undefined;
    },
  }),
});
