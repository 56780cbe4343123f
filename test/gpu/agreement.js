// Sampling, scoring, a training step and a resume on the device, against float32 on the CPU.
import { join } from 'node:path';
import { relativeError } from '../support/agree.js';
import { ADAMW, LEAN } from '../support/emitted.js';
import { goldenCases, goldenPath, joined, openPolicy, readTensors, requestsFor, withAdapter } from '../support/golden.js';

const PASS = { temperature: 0.8, microBatchSize: 2 };
const SAMPLING = { maxNewTokens: 4, temperature: 0.8, topK: 0, topP: 1, stopStrings: [] };
/** Of the largest value. A CPU that rounds as these types do is within a third: see test/core/model/layers/memory-options.test.js. */
const TOLERANCES = { float32: 1e-4, float16: 0.03, bfloat16: 0.15 };

const CASES = [
  ['text, all weights, in chunks and recomputed', 'llama-tied', { memory: LEAN }, { topK: 12, topP: 0.9 }],
  ['images, all weights', 'qwen3-vl', {}],
  ['images, all weights, recomputed in groups', 'qwen2.5-vl', { memory: { ...LEAN, nested: true } }],
  ['images, LoRA over 4 bits', 'qwen3-vl', { ...withAdapter(goldenPath('qwen3-vl', 'adapter')), precision: { quantization: 'int4' } }],
  ['images, a frozen tower', 'idefics3', { lora: { adapter: { rank: 2, alpha: 4, targetModules: ['down_proj'] } } }],
  ['recurrent layers, LoRA', 'qwen3.5-text', { ...withAdapter(goldenPath('qwen3.5-text', 'adapter')), memory: { recompute: true } }],
  ['experts, LoRA', 'qwen3-moe', withAdapter(goldenPath('qwen3-moe', 'adapter'))],
];

/** Two turns of three episodes, so that the second reads the cache. */
async function sample(policy, prompts, settings) {
  const first = requestsFor([prompts[0], prompts[0], prompts[1]]).map((request) => ({ ...request, continues: true }));
  const replies = await policy.generate(first, settings);
  const second = first.map(({ prompt, random }, at) => ({
    prompt: { ...prompt, tokens: [...prompt.tokens, ...replies[at].tokens, 9] },
    random,
  }));
  replies.push(...(await policy.generate(second, settings)));
  return [...first, ...second].map(({ prompt }, at) => ({ prompt, reply: replies[at].tokens, logprobs: replies[at].logprobs }));
}

async function step(policy, sequences, dir) {
  await policy.accumulate(sequences, PASS);
  await policy.update({ lrFactor: 1, maxGradNorm: 1 });
  await policy.save(dir);
  const score = async (weights) => joined(await policy.logprobs(sequences, weights, PASS));
  const moments = joined([...readTensors(join(dir, 'optimizer.safetensors'), 'exp_avg:').values()].map(({ data }) => data));
  return { 'gradients': moments, 'new weights': await score('current'), 'reference': await score('reference') };
}

/** The resumed policy has a backend of its own, where nothing is left of the first. */
async function checkCase(machine, [backend, other], [what, name, given, sampling], [precision, fusedAttention]) {
  const parts = { ...given, optimizer: ADAMW };
  const half = precision === 'float32' ? undefined : precision;
  const onDevice = { ...parts, precision: { ...parts.precision, half }, memory: { ...parts.memory, fusedAttention } };
  if (fusedAttention) what += ', fused attention';
  const cpu = await openPolicy(goldenPath(name), parts);
  const { prompts, sequences: all } = await goldenCases(name, cpu.chat);
  const [sequences, settings, checkpoint] = [all.slice(0, machine.isSoftware ? 2 : 4), { ...SAMPLING, ...sampling }, machine.folder()];
  const compare = (label, found, expected) => {
    const error = relativeError(found, expected);
    if (machine.isStandIn) machine.check(found.length === expected.length, `${precision}, ${what}: ${label} ran`);
    else machine.check(error <= TOLERANCES[precision], `${precision}, ${what}: ${label} within ${error.toExponential(1)}`);
  };

  const policy = await openPolicy(goldenPath(name), { ...onDevice, backend });
  const [turns, first] = [await sample(policy, prompts, settings), await step(policy, sequences, checkpoint)];
  compare('sampling', joined(turns.map(({ logprobs }) => logprobs)), joined(await cpu.logprobs(turns, 'current', PASS)));
  if (precision === 'float32' && !machine.isStandIn) {
    const tokens = (some) => some.map(({ reply }) => reply).join(' ');
    machine.check(tokens(turns) === tokens(await sample(cpu, prompts, settings)), `${precision}, ${what}: the same tokens are drawn`);
  }
  for (const [label, expected] of Object.entries(await step(cpu, sequences, machine.folder()))) compare(label, first[label], expected);

  const reopened = await openPolicy(goldenPath(name), { ...onDevice, backend: other, resumeDir: checkpoint });
  const resumed = await step(reopened, sequences, machine.folder());
  const unbroken = await step(cpu, sequences, machine.folder());
  compare('a resumed step', Object.values(resumed).flat(), Object.values(unbroken).flat());
  compare('its optimizer state', resumed.gradients, unbroken.gradients);
}

export function checkAgreement(machine) {
  const checkAll = async (backends) => {
    const ways = ['float32', ...machine.halves].map((precision) => [precision]);
    for (const way of machine.fusedAttention ? [...ways, ['bfloat16', true]] : ways) {
      for (const one of CASES) await machine.attempt(`${way[0]}, ${one[0]}`, () => checkCase(machine, backends, one, way));
    }
  };
  return machine.withBackend((backend) => machine.withBackend((other) => checkAll([backend, other])));
}
