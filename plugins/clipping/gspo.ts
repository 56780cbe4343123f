import { definePlugin, type Tensor, type TokenTensors } from 'recipe-rl';
import { checkClipping, clippedSurrogate, differs } from 'recipe-rl/plugins/shared/surrogate.js';
import type { GspoOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/clipping/gspo.schema.json' with { type: 'json' };

/** σ = exp(the sample's mean of l − l_old). As in the paper's GSPO-token, its gradient goes to the token alone, whose advantage it is. */
function sampleRatio({ logprobs, oldLogprobs, sampleMean }: TokenTensors): Tensor {
  return logprobs.sub(logprobs.detach()).add(sampleMean(logprobs.sub(oldLogprobs)).detach()).exp();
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
