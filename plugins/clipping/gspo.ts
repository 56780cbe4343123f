import type { TokenTensors } from '../../core/model/policy/training.js';
import { definePlugin } from '../../core/plugin/define.js';
import type { Tensor } from '../../core/tensor/index.js';
import schema from '../../schemas/clipping/gspo.schema.json' with { type: 'json' };
import type { GspoOptions } from '../../schemas/options.js';
import { checkClipping, clippedSurrogate, differs } from '../shared/surrogate.js';

/** σ = exp(the sample's mean of l − l_old) */
function sampleRatio({ logprobs, oldLogprobs, sampleMean }: TokenTensors): Tensor {
  return sampleMean(logprobs.sub(oldLogprobs)).exp();
}

export default definePlugin({
  slot: 'clipping',
  name: 'gspo',
  schema,
  check(options: GspoOptions, context) {
    checkClipping(options, context);
    context.noEffect(['objective.log_ratio_clamp'], [context.key], "clipping gspo does not use a token's own ratio");
  },
  create: (bounds: GspoOptions) => ({
    objective: (tokens) => clippedSurrogate(sampleRatio(tokens), tokens.advantage, bounds),
    clipped(tokens) {
      const ratio = sampleRatio(tokens);
      return differs(clippedSurrogate(ratio, tokens.advantage, bounds), ratio.mul(tokens.advantage));
    },
  }),
});
