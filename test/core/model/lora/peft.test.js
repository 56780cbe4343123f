// Adapters with PEFT's other options. The expected values are PEFT's, from test/oracle/adapters.py.
import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { writeMerged } from '#core/model/lora/merge.js';
import { readAdapter } from '#core/model/lora/peft.js';
import { loadPolicy } from '#core/model/policy/load.js';
import { writeTensors } from '#core/tensor/safetensors.js';
import { agree, agreeByName, relativeError } from '../../../support/agree.js';
import * as golden from '../../../support/golden.js';

const { goldenPath, joined, openPolicy, readJson, readTensors } = golden;
const WEIGHTS = 'adapter_model.safetensors';

/** With settings that fit no adapter here, and must not count. */
const restoring = (restoreFrom) => ({ lora: { adapter: { rank: 9, alpha: 1, targetModules: ['nothing'], restoreFrom } } });
const scores = async (policy, sequences, temperature = 1) =>
  joined(await policy.logprobs(sequences, 'current', { temperature, microBatchSize: 100 }));

function copyOf(t, ...path) {
  const dir = golden.temporaryFolder(t);
  cpSync(goldenPath(...path), dir, { recursive: true });
  return dir;
}

function editTensors(dir, edit) {
  writeTensors(join(dir, WEIGHTS), new Map([...readTensors(join(dir, WEIGHTS))].map(edit)));
}

for (const name of readdirSync(goldenPath('adapters'))) {
  t.test(name, async (t) => {
    const dir = goldenPath('adapters', name);
    const base = readJson(dir, 'adapter_config.json').base_model_name_or_path;
    const { entropyCoef, temperature } = readJson(goldenPath(base, 'expected', 'cases.json'));
    const parts = await golden.policyParts(goldenPath(base), { ...restoring(dir), objective: golden.goldenObjective(entropyCoef) });
    const policy = await loadPolicy(parts);
    const { sequences } = await golden.goldenCases(base, policy.chat);
    const { shape, data } = readTensors(join(dir, 'expected.safetensors')).get('logits');
    const chosen = (token, row) => golden.logSoftmax(data.subarray(row * shape[1], (row + 1) * shape[1]), temperature)[token];
    const expected = sequences.flatMap(({ reply }) => reply).map(chosen);

    const result = await policy.accumulate(sequences, { temperature, microBatchSize: 100 });
    agree(t, joined(result.sequences.map(({ logprobs }) => logprobs)), expected, 'log-probabilities');
    const { gradient } = await golden.takeGradient(t, policy);
    agreeByName(t, gradient, readTensors(join(dir, 'expected.safetensors'), 'gradient/'), 'gradient');

    const [saved, merged] = [golden.temporaryFolder(t), golden.temporaryFolder(t)];
    await policy.save(saved);
    await writeMerged(merged, { ...parts, adapterDir: saved, dtype: 'float32' });
    agree(t, await scores(await openPolicy(merged), sequences, temperature), expected, 'saved, and then merged');
  });
}

t.test('an adapter for Qwen2.5-VL under its earlier names', async (t) => {
  const dir = copyOf(t, 'qwen2.5-vl', 'adapter');
  editTensors(dir, ([name, tensor]) => [name.replace('model.language_model.', 'model.').replace('model.visual.', 'visual.'), tensor]);
  t.ok(readTensors(join(dir, WEIGHTS)).has('base_model.model.visual.blocks.0.attn.qkv.lora_A.weight'));
  const policy = await openPolicy(goldenPath('qwen2.5-vl'), restoring(dir));
  agreeByName(t, await golden.savedTensors(t, policy, WEIGHTS), readTensors(goldenPath('qwen2.5-vl', 'adapter', WEIGHTS)), 'as saved', 0);
});

t.test('an adapter over rounded weights is merged into those, in shards', async (t) => {
  const adapter = golden.withAdapter(goldenPath('qwen3', 'adapter'));
  const parts = await golden.policyParts(goldenPath('qwen3'), { ...adapter, precision: { quantization: 'int4' } });
  const policy = await loadPolicy(parts);
  const { sequences } = await golden.goldenCases('qwen3', policy.chat);
  const dir = golden.temporaryFolder(t);
  await writeMerged(dir, { ...parts, quantization: 'int4', dtype: 'float32', shardValues: 12_000 });
  t.equal(readdirSync(dir).filter((name) => name.endsWith('.safetensors')).length, 2);
  const [merged, trained] = [await scores(await openPolicy(dir), sequences), await scores(policy, sequences)];
  agree(t, merged, trained, 'log-probabilities');
  t.ok(relativeError(trained, await scores(await openPolicy(goldenPath('qwen3'), adapter), sequences)) > 1e-2, 'the rounding shows');
});

t.test('what cannot be continued is refused by name', async (t) => {
  for (const [changes, pattern] of [
    [{ peft_type: 'IA3' }, /peft_type = "IA3", which is not supported\n.*merge_and_unload/],
    [{ init_lora_weights: 'pissa' }, /init_lora_weights = "pissa"/],
    [{ layer_replication: [[0, 2]] }, /layer_replication/],
    [{ an_option_to_come: true }, /an_option_to_come/],
    [{ lora_alpha: '5' }, /must give lora_alpha as a number/],
    [{ use_rslora: 'true' }, /use_rslora = "true"/],
    [{ alpha_pattern: { 'q_proj(': 2 } }, /q_proj\( of alpha_pattern/],
  ]) {
    const dir = copyOf(t, 'qwen3', 'adapter');
    golden.editJson(join(dir, 'adapter_config.json'), (config) => Object.assign(config, changes));
    t.throws(() => readAdapter(dir), pattern);
  }
  const dir = copyOf(t, 'adapters', 'tied-layers');
  editTensors(dir, ([name, { shape, data }]) => [name, { shape, data: data.map((value) => value * 1.1) }]);
  await t.rejects(openPolicy(goldenPath('llama-tied'), restoring(dir)), /holds another .*weight than/);
  await t.rejects(openPolicy(goldenPath('qwen3'), restoring(goldenPath('qwen3-vl', 'adapter'))), /no place\n.*another model/);
  rmSync(join(dir, WEIGHTS));
  t.throws(() => readAdapter(dir), /has no adapter_model.safetensors\n.*safe_serialization/);
});
