import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/kl/k3.schema.json' with { type: 'json' };
import type { K3Options } from '../../schemas/options.js';
import { checkKl, estimateKl } from './shared/estimator.js';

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
