import t from 'tap';
import { Random } from '#core/base/random.js';
import { dropOut, dropoutFeeds } from '#core/model/lora/dropout.js';
import { Parameters } from '#core/model/policy/parameters.js';
import { Program } from '#core/model/policy/program.js';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { floats } from '#core/tensor/data.js';
import { input } from '#core/tensor/index.js';
import { agree, agreeByName, relativeError } from '../../../support/agree.js';
import * as golden from '../../../support/golden.js';

const { goldenPath, joined, openPolicy, takeGradient } = golden;
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;

async function run(trace, feeds) {
  const outputs = trace();
  return new Program(new Runtime({ threads: 1 }), () => outputs).run({ feeds, fetch: Object.keys(outputs) });
}

t.test('y = Wx + scale·BAx, with alpha/rank or alpha/√rank', async (t) => {
  const square = (...values) => floats(values, [2, 2]);
  const [a, b] = ['A', 'B'].map((part) => `base_model.model.layer.lora_${part}.weight`);
  const feeds = { x: floats([1, 1], [1, 2]), 'layer.weight': square(1, 0, 0, 1), [a]: square(1, 2, 0, 1), [b]: square(1, 0, 2, 1) };
  for (const [rslora, expected] of [[false, [7, 15]], [true, [9.485281, 20.79899]]]) {
    const weights = new Parameters({ rank: 2, alpha: 4, targetModules: ['layer'], rslora });
    agree(t, (await run(() => ({ y: weights.linear('layer', input('x', [1, 2]), 2) }), feeds)).y.data, expected, `rslora: ${rslora}`, 1e-6);
  }
});

t.test('with init gaussian, A has the deviation 1/rank', async (t) => {
  const lora = { adapter: { rank: 32, alpha: 16, targetModules: ['q_proj'], init: 'gaussian' } };
  const weights = await golden.savedTensors(t, await openPolicy(goldenPath('qwen3'), { lora }), 'adapter_model.safetensors');
  const values = joined([...weights].filter(([name]) => name.includes('lora_A')).map(([, { data }]) => data));
  agree(t, [Math.sqrt(mean(values.map((value) => value ** 2)))], [1 / 32], 'deviation', 0.05);
});

t.test('dropout drops its share, independently, and keeps the mean', async (t) => {
  const [rows, width, rate] = [400, 500, 0.25];
  const masks = async (key) => {
    const keys = floats(Array.from({ length: 2 * rows }, (_, at) => (at % 2 ? 7 : at / 2)), [rows, 2]);
    const feeds = { x: floats(new Float32Array(rows * width).fill(1), [rows, width]), keys, ...dropoutFeeds(rate, 600, new Random(key)) };
    const of = (layer) => dropOut(layer, input('x', ['rows', width]), input('keys', ['rows', 2]));
    return Object.values(await run(() => ({ one: of('one'), other: of('other') }), feeds)).map(({ data }) => data);
  };
  const [[one, other], [later]] = [await masks(1), await masks(2)];
  agree(t, [mean(one)], [1], 'mean', 0.01);
  agree(t, [mean(one.map((value) => value === 0))], [rate], 'share', 0.02);
  for (const [what, second] of [['layers', other], ['updates', later], ['rows', one.subarray(width)], ['columns', one.subarray(1)]]) {
    agree(t, [mean(second.map((value, at) => value === 0 && one[at] === 0))], [rate ** 2], `two ${what}`, 0.1);
  }
});

t.test('with dropout, the gradient depends on the key, but not on the split or on recomputing', async (t) => {
  const { adapterDir, lora } = golden.withAdapter(goldenPath('qwen3-vl', 'adapter'));
  const adapter = { ...lora.adapter, dropout: 0.2 };
  const open = (memory) => openPolicy(goldenPath('qwen3-vl'), { adapterDir, lora: { adapter }, memory });
  const [plain, saving] = [await open(), await open({ recompute: true, chunks: { mlp: 23, logits: 7 } })];
  const { sequences } = await golden.goldenCases('qwen3-vl', plain.chat);
  const gradient = async (policy, microBatchSize, key) => {
    await policy.accumulate(sequences, { temperature: 1, microBatchSize, dropoutKey: [key] });
    return (await takeGradient(t, policy)).gradient;
  };
  const first = await gradient(plain, 100, 1);
  agreeByName(t, await gradient(saving, 2, 1), first, 'the same key');
  const second = await gradient(plain, 100, 2);
  t.ok([...first].every(([name, { data }]) => relativeError(second.get(name).data, data) > 0.01), 'another key');

  const scores = async (policy) => joined(await policy.logprobs(sequences, 'current', { temperature: 1, microBatchSize: 100 }));
  agree(t, await scores(plain), await scores(await openPolicy(goldenPath('qwen3-vl'), { adapterDir, lora })), 'scoring drops none', 1e-6);
});
