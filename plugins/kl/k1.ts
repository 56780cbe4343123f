import { definePlugin } from 'recipe-rl';
import { checkKl, estimateKl } from 'recipe-rl/plugins/kl/shared/estimator.js';
import type { K1Options } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/kl/k1.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'kl',
  name: 'k1',
  schema,
  check: checkKl,
  create: (options: K1Options) => ({
    coef: options.coef,
    estimate: (tokens) => estimateKl(tokens, options, (d) => d),
  }),
});
