import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/kl/k1.schema.json' with { type: 'json' };
import type { K1Options } from '../../schemas/options.js';
import { checkKl, estimateKl } from './shared/estimator.js';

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
