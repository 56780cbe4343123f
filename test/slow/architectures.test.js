// Qwen3.5 and Qwen3-MoE through all that a run does with a model. The expected values come from test/oracle/models.py.
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import range from 'lodash/range.js';
import { run } from 'recipe-rl';
import t from 'tap';
import { routed } from '#core/model/layers/experts.js';
import { writeMerged } from '#core/model/lora/merge.js';
import { loadPolicy } from '#core/model/policy/load.js';
import { Program } from '#core/model/policy/program.js';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { floats } from '#core/tensor/data.js';
import { input, topK } from '#core/tensor/index.js';
import { writeTensors } from '#core/tensor/safetensors.js';
import { agree, agreeByName, relativeError } from '../support/agree.js';
import { testArchitecture } from '../support/architecture.js';
import { counterPlugins, readJsonLines, transcript, writeCounterRecipe } from '../support/counter-recipe.js';
import { ADAMW, RoundingRuntime } from '../support/emitted.js';
import * as golden from '../support/golden.js';

t.setTimeout(600_000);
const { goldenPath, joined, openPolicy, readTensors, temporaryFolder } = golden;
const MOE = goldenPath('qwen3-moe');
const chunks = { mlp: 23, logits: 7 };
const PASS = { temperature: 0.8, microBatchSize: 100 };

const partsFor = (name, kind) => ({
  ...(kind === 'adapter' && golden.withAdapter(goldenPath(name, 'adapter'))),
  objective: golden.goldenObjective(golden.readJson(goldenPath(name, 'expected', 'cases.json')).entropyCoef),
});
const sequencesOf = async (name, { chat }) => (await golden.goldenCases(name, chat)).sequences;
const scores = async (policy, sequences) => joined(await policy.logprobs(sequences, 'current', PASS));
const expectedGradient = (name, kind) => readTensors(goldenPath(name, 'expected', `${kind}.safetensors`), 'gradient/');
const fresh = (targetModules, more) => ({ lora: { adapter: { rank: 3, alpha: 5, targetModules, ...more } } });

const weightFiles = (dir) => readdirSync(dir).filter((name) => /^(adapter_)?model.*\.safetensors$/.test(name));
const weightsIn = (dir) => new Map(weightFiles(dir).flatMap((name) => [...readTensors(join(dir, name))]));
const shapesIn = (dir) => Object.fromEntries([...weightsIn(dir)].map(([name, { shape }]) => [name, shape]));

/** A copy of a checkpoint, with these tensors in one file. */
function withWeights(t, name, tensors, edit) {
  const dir = golden.copyCheckpoint(t, name, edit);
  for (const file of [...weightFiles(dir), 'model.safetensors.index.json']) rmSync(join(dir, file), { force: true });
  writeTensors(join(dir, 'model.safetensors'), new Map(tensors));
  return dir;
}

for (const name of ['qwen3.5', 'qwen3.5-text', 'qwen3-moe']) testArchitecture(t, name);

for (const name of ['qwen3.5', 'qwen3-moe']) {
  for (const [kind, memory] of [
    ['full', { chunks, recompute: true, nested: true }],
    ['adapter', { chunks, recompute: true }],
  ]) {
    t.test(`${name}, ${kind}, with ${Object.keys(memory).join(' and ')}`, async (t) => {
      const policy = await openPolicy(goldenPath(name), { ...partsFor(name, kind), memory });
      await policy.accumulate(await sequencesOf(name, policy), { ...PASS, microBatchSize: 4 });
      agreeByName(t, (await golden.takeGradient(t, policy)).gradient, expectedGradient(name, kind), 'gradient');
    });

    t.test(`${name}, ${kind}: what is saved has transformers' names, and resumes and merges`, async (t) => {
      const given = { ...partsFor(name, kind), optimizer: { ...ADAMW, lr: 0.02 } };
      const parts = await golden.policyParts(goldenPath(name), given);
      const policy = await loadPolicy(parts);
      const [sequences, saved, merged] = [await sequencesOf(name, policy), temporaryFolder(t), temporaryFolder(t)];
      const before = await scores(policy, sequences);
      await policy.accumulate(sequences, PASS);
      await policy.update({ lrFactor: 1, maxGradNorm: 1 });
      await policy.save(saved);
      const trained = await scores(policy, sequences);
      t.ok(relativeError(trained, before) > 0.01);
      t.strictSame(shapesIn(saved), shapesIn(kind === 'full' ? goldenPath(name) : goldenPath(name, 'adapter')));
      t.strictSame(await scores(await openPolicy(goldenPath(name), { ...given, resumeDir: saved }), sequences), trained, 'resumed');

      const source = kind === 'full' ? await golden.policyParts(saved) : { ...parts, adapterDir: saved };
      await writeMerged(merged, { ...source, dtype: 'float32', shardValues: 12_000 });
      t.strictSame(shapesIn(merged), shapesIn(goldenPath(name)));
      t.same(Object.keys(golden.readJson(merged, 'model.safetensors.index.json').weight_map), Object.keys(shapesIn(merged)));
      agree(t, await scores(await openPolicy(merged), sequences), trained, 'merged');
    });
  }

  t.test(`${name}: a run trains it from scratch, and with LoRA`, async (t) => {
    for (const [lora, from_scratch] of [['none', true], ['standard', false]]) {
      const dir = temporaryFolder(t);
      // A random model earns no reward, so the entropy gives the gradient.
      const file = writeCounterRecipe(dir, { lora, loss: { entropy_coef: 0.1 }, policy: { model_name: goldenPath(name), from_scratch } });
      await run(file, [`run.dir='${join(dir, 'run')}'`], { plugins: counterPlugins(), progress: transcript() });
      const norms = readJsonLines(dir, 'run', 'metrics.jsonl').flatMap(({ grad_norm }) => grad_norm ?? []);
      t.ok(norms.length === 2 && norms.every((norm) => norm > 0 && norm < Infinity), norms.join());
    }
  });
}

async function gradientOf(t, dir, name, parts) {
  const policy = await openPolicy(dir, { ...parts, backend: new RoundingRuntime({ threads: 1 }) });
  await policy.accumulate(await sequencesOf(name, policy), PASS);
  return (await golden.takeGradient(t, policy)).gradient;
}

for (const kind of ['full', 'adapter']) {
  t.test(`experts in bfloat16, ${kind}: near float32, and not float32`, async (t) => {
    // With every expert chosen, rounding cannot change the choice.
    const dir = golden.copyCheckpoint(t, 'qwen3-moe', (config) => (config.num_experts_per_tok = config.num_experts));
    const exact = await gradientOf(t, dir, 'qwen3-moe', partsFor('qwen3-moe', kind));
    const rounded = await gradientOf(t, dir, 'qwen3-moe', { ...partsFor('qwen3-moe', kind), precision: { half: 'bfloat16' } });
    agreeByName(t, rounded, exact, 'gradient', 0.15);
    t.ok([...exact].every(([key, { data }]) => relativeError(rounded.get(key).data, data) > 1e-5));
  });
}

for (const quantization of ['int8', 'int4']) {
  t.test(`an adapter over experts in ${quantization} has the gradient that it has over their rounded values`, async (t) => {
    // A new adapter adds nothing, so merging it only rounds.
    const [adapterDir, rounded, parts] = [temporaryFolder(t), temporaryFolder(t), partsFor('qwen3-moe', 'adapter')];
    await (await openPolicy(MOE, fresh(['down_proj']))).save(adapterDir);
    await writeMerged(rounded, { ...(await golden.policyParts(MOE)), adapterDir, quantization, dtype: 'float32' });
    const name = 'model.layers.0.mlp.experts.4.up_proj.weight';
    t.ok(relativeError(weightsIn(rounded).get(name).data, weightsIn(MOE).get(name).data) > 1e-3);
    const found = await gradientOf(t, MOE, 'qwen3-moe', { ...parts, precision: { quantization } });
    agreeByName(t, found, await gradientOf(t, rounded, 'qwen3-moe', parts), 'gradient');
  });
}

t.test('routing computes each chosen expert once, however the rows choose', async (t) => {
  const [count, k] = [7, 3];
  const [x, affinity] = [input('x', ['rows', 1]), input('affinity', ['rows', count])];
  const chosen = topK(affinity, k);
  // Expert e multiplies by e + 1.
  const experts = { count, layers: [(blocks, owners) => blocks.mul(owners.toFloat().add(1).reshape([-1, 1, 1]))] };
  let computed;
  const y = routed(experts, x, { chosen, shares: affinity.pick(chosen) }, (rows, layer) => (computed = layer(rows)));
  const program = new Program(new Runtime({ threads: 1 }), () => ({ y, computed }));
  for (const rows of [1, 2, 3, 5, 64, 65, 500]) {
    for (const [what, score] of [
      ['all alike', () => 1],
      ['with scores that are not finite', (row, expert) => (row % 2 === 0 ? NaN : 1 + expert)],
      ['evenly', (row, expert) => 1 + ((row + expert) % count)],
      ['a few apart', (row, expert) => (row < count && expert === row ? 9 : 1 + expert)],
    ]) {
      const table = range(rows).map((row) => range(count).map((expert) => score(row, expert)));
      const feeds = { x: floats(range(1, rows + 1), [rows, 1]), affinity: floats(table.flat(), [rows, count]) };
      const found = await program.run({ feeds, fetch: ['y', 'computed'] });
      const best = (values) => range(count).sort((a, b) => values[b] - values[a]).slice(0, k);
      const expected = table.map((values, row) => best(values).reduce((sum, expert) => sum + values[expert] * (expert + 1) * (row + 1), 0));
      t.strictSame([...found.y.data], expected, `${rows} rows, ${what}`);
      t.ok(found.computed.shape[0] <= (2 + 1 / count) * k * rows + 1);
    }
  }
});

t.test('experts are read as transformers holds them too', async (t) => {
  const stored = weightsIn(MOE);
  const stacks = [0, 2].flatMap((layer) =>
    [['gate_up_proj', ['gate_proj', 'up_proj'], [5, 14, 32]], ['down_proj', ['down_proj'], [5, 32, 7]]].map(([name, parts, shape]) => {
      const experts = `model.layers.${layer}.mlp.experts`;
      const pieces = range(5).flatMap((expert) => parts.map((part) => stored.get(`${experts}.${expert}.${part}.weight`).data));
      return [`${experts}.${name}`, floats(joined(pieces), shape)];
    }),
  );
  const policy = await openPolicy(MOE);
  const sequences = await sequencesOf('qwen3-moe', policy);
  const dir = withWeights(t, 'qwen3-moe', [...[...stored].filter(([name]) => !name.includes('.experts.')), ...stacks]);
  t.strictSame(await scores(await openPolicy(dir), sequences), await scores(policy, sequences));
});

t.test("Qwen3.5's weights for predicting several tokens are passed over, and its text model is read under either name", async (t) => {
  const [policy, stored] = [await openPolicy(goldenPath('qwen3.5-text')), [...weightsIn(goldenPath('qwen3.5-text'))]];
  const sequences = await sequencesOf('qwen3.5-text', policy);
  const extra = ['mtp.fc.weight', 'model.visual.merger.norm.weight'].map((name) => [name, floats([1])]);
  for (const prefix of ['model.', 'model.language_model.']) {
    const renamed = stored.map(([name, tensor]) => [name.replace(/^model\.(language_model\.)?/, prefix), tensor]);
    const dir = withWeights(t, 'qwen3.5-text', [...renamed, ...extra]);
    t.strictSame(await scores(await openPolicy(dir), sequences), await scores(policy, sequences), prefix);
  }
});

t.test("a new adapter has PEFT's tensors for the same settings", async (t) => {
  const dir = temporaryFolder(t);
  await (await openPolicy(MOE, fresh(['q_proj', 'k_proj', 'v_proj', 'o_proj', 'gate_proj', 'up_proj', 'down_proj', 'gate']))).save(dir);
  t.strictSame(shapesIn(dir), shapesIn(join(MOE, 'adapter')));
  t.match(golden.readJson(dir, 'adapter_config.json'), { r: 3, alpha_pattern: { 'model.layers.0.mlp.experts.gate_up_proj': 10 } });
});

t.test('what cannot be followed is refused by name', async (t) => {
  await t.rejects(openPolicy(MOE, fresh(['up_proj'])), /experts\.up_proj cannot be adapted without \S+experts\.gate_proj/);
  await t.rejects(openPolicy(MOE, fresh(['down_proj'], { dropout: 0.1 })), /cannot be adapted with dropout[^]*\*experts\*/);
  await t.resolves(openPolicy(MOE, fresh(['gate_proj', 'up_proj', 'down_proj'], { dropout: 0.1, excludeModules: ['*experts*'] })));

  const lacking = [...weightsIn(MOE)].filter(([name]) => !name.includes('layers.2.mlp.experts.3.up'));
  await t.rejects(openPolicy(withWeights(t, 'qwen3-moe', lacking)), /lacks the tensor model\.layers\.2\.mlp\.experts\.3\.up_proj\.weight/);
  const older = join(golden.copyCheckpoint(t, 'qwen3-moe'), 'adapter');
  const matrix = ['base_model.model.model.layers.0.mlp.experts.0.down_proj.lora_A.weight', floats(range(21), [3, 7])];
  writeTensors(join(older, 'adapter_model.safetensors'), new Map([matrix]));
  await t.rejects(openPolicy(MOE, fresh([], { restoreFrom: older })), /matrices for each expert[^]*save it again/);

  for (const [name, changes, pattern] of [
    ['qwen3-moe', { num_experts_per_tok: 6 }, /num_experts_per_tok = 6/],
    ['qwen3-moe', { decoder_sparse_step: 3 }, /lacks the tensor model\.layers\.0\.mlp\.\w+_proj/],
    ['qwen3.5-text', { layer_types: ['linear_attention', 'sliding_attention', 'full_attention'] }, /layer_types = /],
    ['qwen3.5-text', { linear_num_value_heads: 3 }, /linear_num_value_heads = 3/],
    ['qwen3.5-text', { partial_rotary_factor: 0.2 }, /partial_rotary_factor = 0.2/],
  ]) {
    await t.rejects(openPolicy(golden.copyCheckpoint(t, name, (config) => Object.assign(config, changes))), pattern);
  }
});
