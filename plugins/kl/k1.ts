import { definePlugin } from 'recipe-rl';
import { checkKl, klTerm } from 'recipe-rl/plugins/kl/shared/estimator.js';
import type { K1Options } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/kl/k1.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'kl',
  name: 'k1',
  schema,
  check: checkKl,
  create: (options: K1Options) => klTerm(options, (d) => d),
});
