// How a batch is split, ordered or shared must not change its gradient. The expected gradients are PyTorch's, one sequence at a time.
import t from 'tap';
import { Random } from '#core/base/random.js';
import optimizers from '#plugins/optimizer/index.js';
import { agree, agreeByName } from '../../../support/agree.js';
import * as golden from '../../../support/golden.js';

const { goldenPath, joined, takeGradient } = golden;

const norm = (tensors) => Math.sqrt(joined([...tensors.values()].map(({ data }) => data)).reduce((sum, value) => sum + value ** 2, 0));

async function open(name, kind, parts = {}) {
  const { entropyCoef, temperature } = golden.readJson(goldenPath(name, 'expected', 'cases.json'));
  const adapter = kind === 'adapter' ? golden.withAdapter(goldenPath(name, 'adapter')) : {};
  const policy = await golden.openPolicy(goldenPath(name), { ...adapter, objective: golden.goldenObjective(entropyCoef), ...parts });
  const expectedGradient = golden.readTensors(goldenPath(name, 'expected', `${kind}.safetensors`), 'gradient/');
  return { policy, expectedGradient, pass: { temperature, microBatchSize: 4 }, ...(await golden.goldenCases(name, policy.chat)) };
}

for (const [name, kind] of [['llama3', 'adapter'], ['qwen3-vl', 'full']]) {
  t.test(`${name}, ${kind}: any split gives PyTorch's gradient`, async (t) => {
    const { policy, sequences, expected, expectedGradient, pass } = await open(name, kind);
    const scores = await policy.logprobs(sequences, 'current', pass);
    const computed = new Map();
    for (const microBatchSize of [1, 2, 3, 7, 1000]) {
      const order = new Random(name, microBatchSize).shuffled([...sequences.keys()]);
      const before = { ...policy.tokens };
      const result = await policy.accumulate(order.map((at) => sequences[at]), { ...pass, microBatchSize });
      computed.set(microBatchSize, (policy.tokens.computed - before.computed) / (policy.tokens.requested - before.requested));

      const { gradient, gradNorm } = await takeGradient(t, policy);
      agreeByName(t, gradient, expectedGradient, `micro-batches of ${microBatchSize}`);
      agree(t, [gradNorm], [norm(expectedGradient)], 'its norm');
      agree(t, [result.loss], [expected[kind].loss], 'the loss');
      agree(t, joined(result.sequences.map(({ logprobs }) => logprobs)), joined(order.map((at) => scores[at])), 'results keep their order');
    }
    t.equal(computed.get(1), 1, 'alone, a sequence shares nothing');
    t.ok(computed.get(1000) < 0.5, 'together, most tokens are shared');

    for (const half of [sequences.slice(0, 3), sequences.slice(3)]) await policy.accumulate(half, pass);
    agreeByName(t, (await takeGradient(t, policy)).gradient, expectedGradient, 'two calls add up');
  });
}

t.test('clipping scales the whole gradient to the limit', async (t) => {
  const { policy, sequences, expectedGradient, pass } = await open('qwen2', 'adapter');
  for (const [share, factor] of [[0.25, 0.25], [4, 1]]) {
    await policy.accumulate(sequences, pass);
    const { gradient, gradNorm } = await takeGradient(t, policy, share * norm(expectedGradient));
    const scale = ({ shape, data }) => ({ shape, data: data.map((value) => value * factor) });
    const scaled = new Map([...expectedGradient].map(([name, tensor]) => [name, scale(tensor)]));
    agreeByName(t, gradient, scaled, `a limit of ${share} norms`);
    agree(t, [gradNorm], [norm(expectedGradient)], 'the norm is that before clipping');
  }
});

t.test('an empty reply or batch adds nothing', async (t) => {
  const { policy, sequences, expectedGradient, pass } = await open('qwen2', 'adapter');
  const empty = { ...sequences[0], reply: [] };
  t.same(await policy.logprobs([], 'current', pass), []);
  t.same(await policy.logprobs([empty], 'current', pass), [new Float32Array(0)]);
  t.equal((await policy.accumulate([], pass)).loss, 0);
  await policy.accumulate([empty, ...sequences], { ...pass, microBatchSize: 1 });
  agreeByName(t, (await takeGradient(t, policy)).gradient, expectedGradient, 'gradient');
});

const adamw = optimizers.find(({ name }) => name === 'adamw').create({ lr: 0.01, betas: [0.9, 0.999], eps: 1e-8, weight_decay: 0.1 });

for (const [kind, file] of [['adapter', 'adapter_model.safetensors'], ['full', 'model.safetensors']]) {
  t.test(`${kind}: updates with AdamW`, async (t) => {
    const [clean, troubled] = [await open('qwen3', kind, { optimizer: adamw }), await open('qwen3', kind, { optimizer: adamw })];
    const { sequences, pass } = clean;
    const step = async ({ policy }, batch, lrFactor = 1) => {
      await policy.accumulate(batch, pass);
      return policy.update({ lrFactor, maxGradNorm: 1 });
    };
    const state = ({ policy }) => Promise.all([file, 'optimizer.safetensors'].map((name) => golden.savedTensors(t, policy, name)));
    const start = await clean.policy.logprobs(sequences, 'current', pass);
    for (const run of [clean, troubled]) await step(run, sequences);

    const before = await state(clean);
    for (const advantage of [NaN, Infinity]) {
      const { skipped } = await step(troubled, sequences.with(2, { ...sequences[2], advantage }));
      t.equal(skipped, true, `a gradient of ${advantage} is skipped`);
      t.strictSame(await state(troubled), before, 'weights and optimizer state are untouched');
    }
    t.strictSame(await step(troubled, sequences), await step(clean, sequences), 'the next gradient is clean');
    t.strictSame(await state(troubled), await state(clean), 'and skipped updates were not counted as steps');

    t.notSame(await clean.policy.logprobs(sequences, 'current', pass), start, 'the policy has moved');
    t.strictSame(await clean.policy.logprobs(sequences, 'reference', pass), start, 'the reference is still the policy as loaded');

    const [weights] = await state(clean);
    await step(clean, sequences, 0);
    t.strictSame((await state(clean))[0], weights, 'a rate of 0 changes nothing, decay included');
  });
}
