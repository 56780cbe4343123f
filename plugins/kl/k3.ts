import { definePlugin } from '../../core/plugin/define.js';
import type { Tensor } from '../../core/tensor/index.js';
import type { K3Options } from '../../schemas/options.js';
import schema from '../../schemas/kl/k3.schema.json' with { type: 'json' };

function clamp(x: Tensor, bound: number | null): Tensor {
  return bound === null ? x : x.clip(-bound, bound);
}

export default definePlugin({
  slot: 'kl',
  name: 'k3',
  schema,
  create: ({ coef, input_clamp, output_clamp, bias_correction }: K3Options) => ({
    coef,
    /** e^(−d) + d − 1, with d = l − l_ref. */
    estimate({ logprobs, oldLogprobs, refLogprobs }) {
      const d = clamp(logprobs.sub(refLogprobs), input_clamp);
      const estimate = clamp(d.neg().exp().add(d).sub(1), output_clamp);
      return bias_correction ? estimate.mul(logprobs.sub(oldLogprobs).exp()) : estimate;
    },
  }),
});
