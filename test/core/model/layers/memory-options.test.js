// Saving memory must change only rounding. The expected values are PyTorch's.
import t from 'tap';
import { agree, agreeByName, relativeError } from '../../../support/agree.js';
import { RoundingRuntime } from '../../../support/emitted.js';
import * as golden from '../../../support/golden.js';

const { goldenPath } = golden;
/** Small enough that every pass has several chunks, the last of them padded. */
const chunks = { mlp: 23, logits: 7 };

for (const [name, kind, memory] of [
  ['llama-tied', 'full', { chunks }],
  ['qwen3', 'adapter', { recompute: true }],
  ['qwen3', 'adapter', { blockwise: true }],
  ['qwen3-vl', 'full', { chunks, recompute: true }],
  ['qwen2.5-vl', 'adapter', { chunks, recompute: true }],
  ['qwen3-vl', 'adapter', { recompute: true, nested: true }],
  ['qwen2.5-vl', 'full', { chunks, recompute: true, nested: true }],
  ['idefics3', 'full', { chunks, recompute: true }],
]) {
  t.test(`${name}, ${kind}, with ${Object.keys(memory).join(' and ')}`, async (t) => {
    const { entropyCoef, temperature } = golden.readJson(goldenPath(name, 'expected', 'cases.json'));
    const adapter = kind === 'adapter' ? golden.withAdapter(goldenPath(name, 'adapter')) : {};
    const policy = await golden.openPolicy(goldenPath(name), { ...adapter, memory, objective: golden.goldenObjective(entropyCoef) });
    const { expected, prompts, sequences } = await golden.goldenCases(name, policy.chat);
    const pass = { temperature, microBatchSize: sequences.length };

    t.equal((await policy.accumulate([{ ...sequences[0], reply: [] }], pass)).loss, 0, 'an empty reply');
    agree(t, [(await policy.accumulate(sequences, pass)).loss], [expected[kind].loss], 'loss');
    const gradient = golden.readTensors(goldenPath(name, 'expected', `${kind}.safetensors`), 'gradient/');
    agreeByName(t, (await golden.takeGradient(t, policy)).gradient, gradient, 'gradient');
    const replies = await policy.generate(golden.requestsFor(prompts), golden.greedy(3));
    t.same(replies.map(({ tokens }) => tokens), expected[kind].greedy.map(({ tokens }) => tokens.slice(0, 3)), 'greedy replies');
  });
}

for (const [what, name, kind, precision, tolerance] of [
  ['LoRA over float16', 'qwen3', 'adapter', { half: 'float16' }, 0.02],
  ['LoRA over 8 bits', 'qwen3', 'adapter', { quantization: 'int8' }, 0.1],
  ['LoRA over bfloat16', 'qwen3', 'adapter', { half: 'bfloat16' }, 0.15],
  ['all weights in bfloat16', 'qwen3-vl', 'full', { half: 'bfloat16' }, 0.15],
  ['a gradient that is summed in bfloat16', 'llama-tied', 'full', { gradient: 'bfloat16' }, 0.02],
]) {
  t.test(`${what}: near float32, and not float32`, async (t) => {
    const { entropyCoef, temperature } = golden.readJson(goldenPath(name, 'expected', 'cases.json'));
    const parts = { precision, memory: { recompute: true }, objective: golden.goldenObjective(entropyCoef) };
    const adapter = kind === 'adapter' && golden.withAdapter(goldenPath(name, 'adapter'));
    const policy = await golden.openPolicy(goldenPath(name), { ...adapter, ...parts, backend: new RoundingRuntime({ threads: 1 }) });
    await policy.accumulate((await golden.goldenCases(name, policy.chat)).sequences, { temperature, microBatchSize: 3 });
    const { gradient } = await golden.takeGradient(t, policy);
    const expected = golden.readTensors(goldenPath(name, 'expected', `${kind}.safetensors`), 'gradient/');
    agreeByName(t, gradient, expected, 'gradient', tolerance);
    t.ok([...expected].every(([key, { data }]) => relativeError(gradient.get(key).data, data) > 1e-5));
  });
}
