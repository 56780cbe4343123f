import { definePlugin } from '../../core/plugin/define.js';
import { maximum, minimum, where } from '../../core/tensor/index.js';
import { ONE_UPDATE, UPDATE_KEYS, updatesOncePerRollout } from '../../core/train/updates.js';
import type { AsymmetricOptions } from '../../schemas/options.js';
import schema from '../../schemas/clipping/asymmetric.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'clipping',
  name: 'asymmetric',
  schema,
  check(_options, { config, key, noEffect }) {
    if (updatesOncePerRollout(config)) noEffect([key], UPDATE_KEYS, ONE_UPDATE);
  },
  create: ({ low, high, dual }: AsymmetricOptions) => ({
    /** min(ρA, clip(ρ, 1 − low, 1 + high)·A), and no less than dual·A where A < 0. */
    objective({ ratio, advantage }) {
      const surrogate = minimum(ratio.mul(advantage), ratio.clip(1 - low, 1 + high).mul(advantage));
      return dual === null ? surrogate : where(advantage.less(0), maximum(surrogate, advantage.mul(dual)), surrogate);
    },
  }),
});
