// The clipped policy gradient's loss of a token, made from the `clipping` and `kl` slots and the sampler's correction.
import type { CheckContext, Objective, Slots, StageContext, Tensor } from 'recipe-rl';
import { differs, ONE_UPDATE, UPDATE_KEYS, updatesOncePerRollout } from 'recipe-rl/plugins/shared/surrogate.js';
import type { GrpoObjectiveOptions } from 'recipe-rl/schemas';

type Context = Pick<Slots, 'clipping' | 'kl' | 'sampler'> & Pick<StageContext, 'config'>;

export function checkPolicyGradient(_options: GrpoObjectiveOptions, { config, key, noEffect }: CheckContext): void {
  if (updatesOncePerRollout(config)) noEffect([`${key}.log_ratio_clamp`], UPDATE_KEYS, ONE_UPDATE);
}

export function policyGradient({ log_ratio_clamp: bound }: GrpoObjectiveOptions, { clipping, kl, sampler, config }: Context): Objective {
  const entropyCoef = config.loss.entropy_coef;
  return {
    learnsFrom: 'rollouts',
    usesReference: kl.coef !== 0,
    learnsAtZeroAdvantage: kl.coef !== 0 || entropyCoef !== 0,
    /** −correction·surrogate + β·KL − c·H */
    loss(tokens) {
      const logRatio = tokens.logprobs.sub(tokens.oldLogprobs);
      const ratio = (bound ? logRatio.clip(-bound, bound) : logRatio).exp();
      const surrogate = clipping.objective({ ...tokens, ratio });
      const metrics: Record<string, Tensor> = {
        clip_fraction: clipping.clipped?.({ ...tokens, ratio }) ?? differs(surrogate, ratio.mul(tokens.advantage)),
      };
      const correction = sampler.correction?.(tokens);
      let loss = (correction ? surrogate.mul(correction) : surrogate).neg();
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
}
