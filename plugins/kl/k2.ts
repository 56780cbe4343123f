import { definePlugin } from 'recipe-rl';
import { checkKl, klTerm } from 'recipe-rl/plugins/kl/shared/estimator.js';
import type { K2Options } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/kl/k2.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'kl',
  name: 'k2',
  schema,
  check: checkKl,
  create: (options: K2Options) => klTerm(options, (d) => d.square().div(2)),
});
