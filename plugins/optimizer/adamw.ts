import { definePlugin, type Optimizer, type Tensor } from 'recipe-rl';
import type { AdamwOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/optimizer/adamw.schema.json' with { type: 'json' };

/** 1 − β^step, as −2t/(1 − t) with t = tanh(step·ln β / 2): in float32 the plain form loses four digits at β = 0.999. */
function biasCorrection(beta: number, step: Tensor): Tensor {
  const t = step.mul(Math.log(beta) / 2).tanh();
  return t.mul(2).div(t.sub(1));
}

export default definePlugin({
  slot: 'optimizer',
  name: 'adamw',
  schema,
  check({ lr }: AdamwOptions, { key, warn }) {
    if (lr === 0) warn([`${key}.lr`], `${key}.lr is 0, so the weights never change`, 'to evaluate without training, use recipe eval');
  },
  create: ({ lr, betas: [beta1, beta2], eps, weight_decay, exempt_norms_and_biases }: AdamwOptions): Optimizer => ({
    lr,
    state: ['exp_avg', 'exp_avg_sq'],
    // w ← w − lr·(decay·w + m̂/(√v̂ + ε))
    update: ({ weight, gradient, state, lr: rate, step, dimensions }) => {
      const mean = state['exp_avg']!.mul(beta1).add(gradient.mul(1 - beta1));
      const square = state['exp_avg_sq']!.mul(beta2).add(gradient.square().mul(1 - beta2));
      const direction = mean.div(biasCorrection(beta1, step)).div(square.div(biasCorrection(beta2, step)).sqrt().add(eps));
      const decay = exempt_norms_and_biases ? dimensions.greater(1).toFloat().mul(weight_decay) : weight_decay;
      return { weight: weight.sub(direction.add(weight.mul(decay)).mul(rate)), state: { exp_avg: mean, exp_avg_sq: square } };
    },
  }),
});
