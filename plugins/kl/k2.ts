import { definePlugin } from '../../core/plugin/define.js';
import { checkKl, estimateKl } from '../../core/train/kl.js';
import type { K2Options } from '../../schemas/options.js';
import schema from '../../schemas/kl/k2.schema.json' with { type: 'json' };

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
