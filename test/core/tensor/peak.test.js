import t from 'tap';
import { CHUNKS } from '#core/model/layers/memory-options.js';
import { ForwardBackward, layOutReplies } from '#core/model/policy/forward-backward.js';
import { Network } from '#core/model/policy/network.js';
import { Parameters } from '#core/model/policy/parameters.js';
import { gradients, inChunks, input, matmul, recomputed, rmsNorm, swiglu } from '#core/tensor/index.js';
import { peakOf } from '#core/tensor/peak.js';
import { copyCheckpoint, goldenPath, policyParts } from '../../support/golden.js';

const x = input('x', ['rows', 10]);
const peak = (y) => peakOf({ y })({ x: { shape: [100, 10] } });
const CPU = { device: 'cpu' };
const ONE = 100 * 10 * 4;
const widened = (rows) => matmul(rows, input('w', [10, 1000])).tanh().sum([1]);

t.test('worked cases', async (t) => {
  t.equal(peak(x.exp().reshape([-1])), ONE, 'neither an input nor a view takes memory');
  t.equal(peak(x.exp().sin().cos().sum()), 2 * ONE, 'a chain holds two links');
  t.equal(peak(widened(x)), 200 * ONE);
  t.ok(peak(inChunks(10, [x], (rows) => [widened(rows)])[0]) < 22 * ONE, 'ten chunks take a tenth');

  const gradientOf = (layer) => {
    let hidden = x;
    for (let depth = 0; depth < 20; depth++) hidden = layer(hidden);
    return peak(gradients(hidden.sum(), [x])[0]);
  };
  const layer = (hidden) => hidden.tanh().tanh().tanh().tanh();
  t.ok(gradientOf(layer) >= 80 * ONE, 'the gradient keeps every step');
  t.ok(gradientOf((hidden) => recomputed(() => layer(hidden))) <= 32 * ONE, 'or only each layer’s input');
});

t.test('a weight’s gradient keeps neither the norm nor the SwiGLU that it multiplied', async (t) => {
  const keptByALayer = (layer) => {
    const [few, many] = [10, 20].map((depth) => {
      const weights = Array.from({ length: depth }, (_, at) => input(`w${at}`, [10, 10]));
      const found = gradients(weights.reduce((hidden, weight) => matmul(layer(hidden), weight), x).sum(), weights);
      return peakOf({ ...found })({ x: { shape: [100, 10] } });
    });
    return Math.floor((many - few) / 10 / ONE);
  };
  t.equal(keptByALayer((hidden) => hidden.sin()), 2);
  t.equal(keptByALayer((hidden) => rmsNorm(hidden, input('scale', [10]), 1e-6)), 1);
  t.equal(keptByALayer((hidden) => swiglu(hidden, hidden)), 1);
});

t.test('with an adapter and a large vocabulary, no pass holds all of its logits', async (t) => {
  const [vocabulary, replied] = [100_000, 4096];
  const dir = copyCheckpoint(t, 'qwen3', (config) => Object.assign(config, { vocab_size: vocabulary }));
  const { architecture, objective } = await policyParts(dir);
  const network = new Network(architecture, new Parameters({ rank: 2, alpha: 2, targetModules: ['q_proj'] }), CPU);
  const samples = Array.from({ length: replied / 64 }, (_, at) => ({ prompt: { tokens: [at], images: [] }, reply: Array(64).fill(9) }));
  const feeds = layOutReplies(architecture, samples).feeds([]);
  t.ok(peakOf(new ForwardBackward(network, objective).backward.trace())(feeds) < 4 * vocabulary * replied, 'the gradient');
  t.ok(peakOf({ mass: network.traceKeptMass({ topK: 0, topP: 0.9 }) })(feeds) < 4 * vocabulary * replied, 'the mass that top-p keeps');
});

t.test('in chunks, memory grows linearly with length', async (t) => {
  const { architecture, objective } = await policyParts(goldenPath('qwen3'));
  const growth = (memory) => {
    const bytes = peakOf(new ForwardBackward(new Network(architecture, new Parameters(), CPU, memory), objective).backward.trace());
    const sample = (length) => ({ prompt: { tokens: Array(length).fill(9), images: [] }, reply: [9] });
    const at = (length) => bytes(layOutReplies(architecture, [sample(length)]).feeds([]));
    return at(8192) / at(2048);
  };
  t.ok(growth({}) > 14, 'at once, it is quadratic');
  t.ok(growth({ chunks: CHUNKS }) <= 4);
});
