// What the KL estimators share: clamps and an importance weight around each one's own formula.
import { where, type CheckContext, type Kl, type Tensor } from 'recipe-rl';
import type { K1Options } from 'recipe-rl/schemas';

function clamp(x: Tensor, bound: number | null): Tensor {
  return bound === null ? x : x.clip(-bound, bound);
}

/** Estimates clamp(w · formula(clamp(d))), with d = l − l_ref, and w one of 1, exp(l − sg l) and exp(l − l_old). */
export function klTerm({ coef, input_clamp: bound, output_clamp, importance_weight }: K1Options, formula: (d: Tensor) => Tensor): Kl {
  return {
    coef,
    estimate({ logprobs, oldLogprobs, refLogprobs }) {
      const d = logprobs.sub(refLogprobs);
      const estimate = formula(clamp(d, bound));
      if (importance_weight !== 'unit' && importance_weight !== 'ratio') return clamp(estimate, output_clamp);
      const weight = logprobs.sub(importance_weight === 'unit' ? logprobs.detach() : oldLogprobs).exp();
      // Where d is clamped, the weight has no gradient either.
      const bounded = bound === null ? weight : where(d.square().greater(bound ** 2), weight.detach(), weight);
      return clamp(estimate.mul(bounded), output_clamp);
    },
  };
}

/** With no weight on the term, its other options do nothing. */
export function checkKl(options: { readonly coef: number }, { key, noEffect }: CheckContext): void {
  const others = Object.keys(options).flatMap((name) => (name === 'coef' ? [] : `${key}.${name}`));
  if (options.coef === 0) noEffect(others, [`${key}.coef`], `${key}.coef is 0`);
}
