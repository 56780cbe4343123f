import { definePlugin } from '../../core/plugin/define.js';
import type { Tensor } from '../../core/tensor/index.js';
import schema from '../../schemas/objective/grpo.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'objective',
  name: 'grpo',
  schema,
  needs: ['clipping', 'kl'],
  create(_options, { clipping, kl, config }) {
    const entropyCoef = config.loss.entropy_coef;
    return {
      learnsFrom: 'rollouts',
      usesReference: kl.coef !== 0,
      learnsAtZeroAdvantage: kl.coef !== 0 || entropyCoef !== 0,
      /** −surrogate + β·KL − c·H */
      loss(tokens) {
        const ratio = tokens.logprobs.sub(tokens.oldLogprobs).exp();
        const surrogate = clipping.objective({ ...tokens, ratio });
        const unclipped = ratio.mul(tokens.advantage);
        const metrics: Record<string, Tensor> = {
          clip_fraction: surrogate.less(unclipped).toFloat().add(surrogate.greater(unclipped).toFloat()),
        };
        let loss = surrogate.neg();
        if (kl.coef !== 0) {
          metrics.kl = kl.estimate(tokens);
          loss = loss.add(metrics.kl.mul(kl.coef));
        }
        // Entropy costs a pass over the vocabulary, so it is not computed only to be logged.
        if (entropyCoef !== 0) {
          metrics.entropy = tokens.entropy;
          loss = loss.sub(metrics.entropy.mul(entropyCoef));
        }
        return { loss, metrics };
      },
    };
  },
});
