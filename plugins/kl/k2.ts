import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/kl/k2.schema.json' with { type: 'json' };
import type { K2Options } from '../../schemas/options.js';
import { checkKl, estimateKl } from './shared/estimator.js';

export default definePlugin({
  slot: 'kl',
  name: 'k2',
  schema,
  check: checkKl,
  create: (options: K2Options) => ({
    coef: options.coef,
    estimate: (tokens) => estimateKl(tokens, options, (d) => d.square().div(2)),
  }),
});
