// PEFT and transformers load what a policy saves after training, and give its distributions. They run in test/oracle/peer.py.
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { writeMerged } from '#core/model/lora/merge.js';
import { loadPolicy } from '#core/model/policy/load.js';
import optimizers from '#plugins/optimizer/index.js';
import { agree, relativeError } from '../support/agree.js';
import * as golden from '../support/golden.js';

const python = process.env.RECIPE_PYTHON;
const skip = !python && 'set RECIPE_PYTHON to a Python that has test/oracle/requirements.txt';
const script = fileURLToPath(new URL('../oracle/peer.py', import.meta.url));

const optimizer = optimizers.find(({ name }) => name === 'adamw').create({ lr: 0.01, betas: [0.9, 0.999], eps: 1e-8, weight_decay: 0 });
const pass = { temperature: 1, microBatchSize: 1000 };

/** The log-probability of every token of the vocabulary, at each place in each reply. */
async function distributions(policy, sequences, vocabularySize) {
  const everyToken = (prompt, start) => Array.from({ length: vocabularySize }, (_, token) => ({ prompt, reply: [...start, token] }));
  const probes = sequences.flatMap(({ prompt, reply }) => reply.flatMap((_, at) => everyToken(prompt, reply.slice(0, at))));
  return (await policy.logprobs(probes, 'current', pass)).map((logprobs) => logprobs.at(-1));
}

const adapter = (...targetModules) => ({ adapter: { rank: 4, alpha: 6, targetModules } });
const restored = (name) => ({ adapter: { restoreFrom: golden.goldenPath('adapters', name) } });

for (const [name, what, lora, dtype, merged] of [
  ['qwen3', 'a continued adapter with rsLoRA and patterns', restored('rslora-patterns'), 'float32'],
  ['qwen2', 'a continued DoRA adapter', restored('dora'), 'float32'],
  ['llama3', 'a continued adapter with whole copies', restored('copies'), 'float32'],
  ['qwen2.5-vl', 'a merged adapter', adapter('v_proj', 'up_proj', 'qkv'), 'float32', true],
  ['llama-tied', 'a merged adapter that unties the head', restored('tied-layers'), 'float32', true],
  ['llama3', 'an adapter', adapter('q_proj', 'v_proj', 'down_proj'), 'float32'],
  ['qwen3-vl', 'an adapter', adapter('k_proj', 'up_proj', 'qkv', 'proj', 'linear_fc2'), 'float32'],
  ['idefics3', 'a frozen tower', { adapter: { ...adapter('q_proj').adapter, excludeModules: ['*vision_model*'] } }, 'float32'],
  ['idefics3', 'a merged adapter', adapter('v_proj', 'fc1', 'position_embedding'), 'float32', true],
  ['llama-tied', 'a whole model', {}, 'float32'],
  ['qwen2', 'a whole model', {}, 'bfloat16'],
  ['qwen3-vl', 'a whole model', {}, 'float32'],
  ['qwen3.5', 'an adapter', adapter('q_proj', 'in_proj_qkv', 'in_proj_a', 'out_proj', 'qkv'), 'float32'],
  ['qwen3.5', 'a merged adapter', adapter('v_proj', 'in_proj_z'), 'float32', true],
  ['qwen3.5-text', 'an adapter', adapter('q_proj', 'in_proj_b'), 'float32'],
  ['qwen3.5-text', 'a whole model', {}, 'float32'],
  ['qwen3-moe', 'an adapter', adapter('q_proj', 'gate', 'gate_proj', 'up_proj', 'down_proj'), 'float32'],
  ['qwen3-moe', "an adapter on the experts' first layers alone", adapter('experts.gate_proj', 'experts.up_proj'), 'float32'],
  ['qwen3-moe', 'a merged adapter', adapter('gate_proj', 'up_proj', 'down_proj'), 'float32', true],
  ['qwen3-moe', 'a whole model', {}, 'float32'],
]) {
  t.test(`${name}: ${what} in ${dtype}`, { skip }, async (t) => {
    const parts = await golden.policyParts(golden.goldenPath(name), { lora, optimizer });
    const policy = await loadPolicy(parts);
    const { sequences } = await golden.goldenCases(name, policy.chat);
    const { shape } = golden.readTensors(golden.goldenPath(name, 'expected', 'full.safetensors')).get('logits');
    const before = await distributions(policy, sequences, shape[1]);
    for (let update = 0; update < 3; update++) {
      await policy.accumulate(sequences, pass);
      await policy.update({ lrFactor: 1, maxGradNorm: 1 });
    }
    const dir = golden.temporaryFolder(t);
    const adapterDir = merged ? golden.temporaryFolder(t) : dir;
    await policy.save(adapterDir, { dtype });
    if (merged) await writeMerged(dir, { ...parts, adapterDir, dtype, shardValues: 15_000 });

    // Saving in bfloat16 rounds the weights, so both sides then read the saved ones.
    const ours = await distributions(dtype === 'float32' ? policy : await golden.openPolicy(dir), sequences, shape[1]);
    t.ok(relativeError(ours, before) > 0.05, 'training changed the model');
    const env = { ...process.env, HF_HUB_OFFLINE: '1', HF_HUB_DISABLE_PROGRESS_BARS: '1' };
    const theirs = JSON.parse(execFileSync(python, [script, name, dir], { encoding: 'utf8', env }));
    agree(t, ours, theirs.flat(), 'log-probabilities of the whole vocabulary');
  });
}
