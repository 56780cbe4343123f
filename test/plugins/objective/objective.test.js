import t from 'tap';
import { gradients } from '#core/tensor/index.js';
import asymmetric from '#plugins/clipping/asymmetric.js';
import noClipping from '#plugins/clipping/none.js';
import k1 from '#plugins/kl/k1.js';
import k2 from '#plugins/kl/k2.js';
import k3 from '#plugins/kl/k3.js';
import noKl from '#plugins/kl/none.js';
import grpo from '#plugins/objective/grpo.js';
import sft from '#plugins/objective/sft.js';
import { evaluate } from '../../support/evaluate.js';

function objectiveOf({ clipping = noClipping.create(), kl = noKl.create(), entropy_coef = 0 }) {
  return grpo.create({}, { clipping, kl, sampler: {}, config: { loss: { entropy_coef } } });
}

/** Each token's loss, its gradient in the token's log-probability, and the metrics. Using an input that is not given fails. */
function lossOf(objective, values) {
  return evaluate(values, (tokens) => {
    const { loss, metrics } = objective.loss(tokens);
    return { loss, gradient: gradients(loss.sum(), [tokens.logprobs])[0], ...metrics };
  });
}

function close(t, actual, expected) {
  for (const [name, values] of Object.entries(expected)) {
    const agrees = values.every((value, at) => Math.abs(actual[name][at] - value) <= 2e-6 * Math.max(1, Math.abs(value)));
    t.ok(agrees, name, { found: actual[name], wanted: values });
  }
}

// The first four columns are outputs of verl, TRL and NeMo RL, which agree. At a ratio of 1 the gradient is −A.
const RATIOS = [1.25, 1.5, 0.5, 4, 1, 1];
const TOKENS = {
  logprobs: RATIOS.map(() => -1),
  oldLogprobs: RATIOS.map((ratio) => -1 - Math.log(ratio)),
  advantage: [1, 1, -1, -1, 2, -2],
};
const CLIPPINGS = {
  PPO: [
    asymmetric.create({ low: 0.2, high: 0.2, dual: null }),
    { loss: [-1.2, -1.2, 0.8, 4, -2, 2], gradient: [0, 0, 0, 4, -2, 2], clip_fraction: [1, 1, 1, 0, 0, 0] },
  ],
  DAPO: [
    asymmetric.create({ low: 0.2, high: 0.28, dual: null }),
    { loss: [-1.25, -1.28, 0.8, 4, -2, 2], gradient: [-1.25, 0, 0, 4, -2, 2], clip_fraction: [0, 1, 1, 0, 0, 0] },
  ],
  'dual clip': [
    asymmetric.create({ low: 0.2, high: 0.2, dual: 3 }),
    { loss: [-1.2, -1.2, 0.8, 3, -2, 2], gradient: [0, 0, 0, 0, -2, 2], clip_fraction: [1, 1, 1, 1, 0, 0] },
  ],
  'no clipping': [
    noClipping.create(),
    { loss: [-1.25, -1.5, 0.5, 4, -2, 2], gradient: [-1.25, -1.5, 0.5, 4, -2, 2], clip_fraction: [0, 0, 0, 0, 0, 0] },
  ],
};

for (const [name, [clipping, expected]] of Object.entries(CLIPPINGS)) {
  t.test(name, async (t) => close(t, await lossOf(objectiveOf({ clipping }), TOKENS), expected));
}

t.test('k3 at d = 0.5 and −4 is that of TRL, or with clamps that of verl', async (t) => {
  const tokens = { logprobs: [-1, -5], oldLogprobs: [-1, -5], refLogprobs: [-1.5, -1], advantage: [0, 0] };
  const run = (options) => lossOf(objectiveOf({ kl: k3.create({ coef: 1, input_clamp: null, output_clamp: null, ...options }) }), tokens);
  close(t, await run({}), { loss: [0.106531, 49.59815], gradient: [0.393469, -53.59815] });
  close(t, await run({ input_clamp: 20, output_clamp: 10 }), { loss: [0.106531, 10], gradient: [0.393469, 0] });
  close(t, await run({ input_clamp: 1 }), { loss: [0.106531, Math.E - 2], gradient: [0.393469, 0] });
  close(t, await run({ importance_weight: 'ratio' }), { loss: [0.106531], gradient: [0.5] });
  close(t, await run({ coef: 0.1 }), { loss: [0.0106531, 4.959815], kl: [0.106531, 49.59815] });
});

t.test("each estimator at d = 0.5 has verl's gradient, or with a unit weight NeMo RL's", async (t) => {
  const tokens = { logprobs: [-1], oldLogprobs: [-1 - Math.log(2)], refLogprobs: [-1.5], advantage: [0] };
  const run = (plugin, options) => {
    const kl = plugin.create({ coef: 1, input_clamp: 20, output_clamp: 10, importance_weight: 'none', ...options });
    return lossOf(objectiveOf({ kl }), tokens);
  };
  const cases = [
    [k1, 0.5, 1, 1.5],
    [k2, 0.125, 0.5, 0.625],
    [k3, 0.106531, 0.393469, 0.5],
  ];
  for (const [plugin, value, plain, weighted] of cases) {
    close(t, await run(plugin, {}), { loss: [value], gradient: [plain] });
    close(t, await run(plugin, { importance_weight: 'unit' }), { loss: [value], gradient: [weighted] });
    close(t, await run(plugin, { importance_weight: 'ratio' }), { loss: [2 * value], gradient: [2 * weighted] });
  }
  close(t, await run(k1, { importance_weight: 'unit', input_clamp: 0.25 }), { loss: [0.25], gradient: [0] });
  close(t, await run(k1, { importance_weight: 'ratio', output_clamp: 0.75 }), { loss: [0.75], gradient: [0] });
});

t.test('the entropy bonus lowers the loss', async (t) => {
  const tokens = { logprobs: [-1], oldLogprobs: [-1], advantage: [1], entropy: [0.832396] };
  close(t, await lossOf(objectiveOf({ entropy_coef: 0.01 }), tokens), { loss: [-1.00832396], entropy: [0.832396] });
});

t.test('grpo says which passes and samples it needs', async (t) => {
  const needs = (options) => [objectiveOf(options).usesReference, objectiveOf(options).learnsAtZeroAdvantage];
  t.same([needs({}), needs({ kl: { coef: 0.1 } }), needs({ entropy_coef: 0.1 })], [[false, false], [true, true], [false, true]]);
});

t.test('sft is the negative log-likelihood', async (t) => {
  close(t, await lossOf(sft.create(), { logprobs: [-0.5, -2] }), { loss: [0.5, 2], gradient: [-1, -1] });
});
