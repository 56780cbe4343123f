import { definePlugin } from 'recipe-rl';
import { checkKl, klTerm } from 'recipe-rl/plugins/kl/shared/estimator.js';
import type { K3Options } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/kl/k3.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'kl',
  name: 'k3',
  schema,
  check: checkKl,
  // e^(−d) + d − 1, with d = l − l_ref.
  create: (options: K3Options) => klTerm(options, (d) => d.neg().exp().add(d).sub(1)),
});
