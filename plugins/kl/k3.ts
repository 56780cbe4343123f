import { definePlugin } from 'recipe-rl';
import { checkKl, estimateKl } from 'recipe-rl/plugins/kl/shared/estimator.js';
import type { K3Options } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/kl/k3.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'kl',
  name: 'k3',
  schema,
  check: checkKl,
  create: (options: K3Options) => ({
    coef: options.coef,
    /** e^(−d) + d − 1, with d = l − l_ref. */
    estimate: (tokens) => estimateKl(tokens, options, (d) => d.neg().exp().add(d).sub(1)),
  }),
});
