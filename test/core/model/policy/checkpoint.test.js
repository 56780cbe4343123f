import { mkdirSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { InputError } from '#core/base/errors.js';
import { writeTensors } from '#core/tensor/safetensors.js';
import { agree, agreeByName } from '../../../support/agree.js';
import * as golden from '../../../support/golden.js';

const { editJson, goldenPath, joined, openPolicy, readTensors, withAdapter } = golden;

const pass = { temperature: 1, microBatchSize: 4 };

async function refused(t, work, pattern, name) {
  const error = await work.then(() => new Error('it was accepted'), (thrown) => thrown);
  t.ok(error instanceof InputError && pattern.test(error.message), name, { message: error.message, pattern });
}

const weightsFile = (dir) => join(dir, 'model.safetensors');
const config = (changes) => (dir) => editJson(join(dir, 'config.json'), (value) => Object.assign(value, changes));
const adapterConfig = (changes) => (dir) => editJson(join(dir, 'adapter', 'adapter_config.json'), (value) => Object.assign(value, changes));

const tensors = (edit) => (dir) => {
  const all = readTensors(weightsFile(dir));
  edit(all);
  writeTensors(weightsFile(dir), all);
};

const dropLastByte = (dir) => truncateSync(weightsFile(dir), statSync(weightsFile(dir)).size - 1);
const header = (from, to) => (dir) => writeFileSync(weightsFile(dir), readFileSync(weightsFile(dir), 'latin1').replace(from, to), 'latin1');

t.test('a damaged or mismatched model is refused by name', async (t) => {
  for (const [name, checkpoint, damage, pattern] of [
    ['a cut file', 'qwen3', dropLastByte, /model\.safetensors is not a whole/],
    ['an empty file', 'qwen3', (dir) => truncateSync(weightsFile(dir), 0), /model\.safetensors is not a whole/],
    ['a Git LFS pointer', 'qwen3', (dir) => writeFileSync(weightsFile(dir), 'version 1\noid sha256:0\nsize 9\n'), /Git LFS/],
    ['a broken header', 'qwen3', header('"shape":', '"shape"!'), /model\.safetensors is not a whole/],
    ['integer weights', 'qwen3', header('"F32"', '"I32"'), /stored as I32/],
    ['a type that does not fit the bytes', 'qwen3', header('"F32"', '"F16"'), /does not match its shape/],
    ['no weights', 'qwen3', (dir) => rmSync(weightsFile(dir)), /no safetensors weights/],
    ['a missing shard', 'qwen3-vl', (dir) => rmSync(join(dir, 'model-00002-of-00003.safetensors')), /model-00002-of-00003/],
    ['a missing tensor', 'qwen3', tensors((all) => all.delete('model.norm.weight')), /lacks the tensor model\.norm\.weight/],
    ['another width', 'qwen3', config({ intermediate_size: 41 }), /gate_proj\.weight in the shape \[40, 32\].*\[41, 32\]/],
    ['more layers than it has', 'qwen3', config({ num_hidden_layers: 3 }), /lacks the tensor model\.layers\.2\./],
    ['fewer layers than it has', 'qwen3', config({ num_hidden_layers: 1 }), /model\.layers\.1\./],
    ['biases that the config denies', 'llama3', config({ attention_bias: false }), /_proj\.bias/],
    ['another architecture', 'qwen3', config({ model_type: 'llama' }), /[qk]_norm/],
    ['no output layer', 'qwen3', config({ tie_word_embeddings: false }), /lacks the tensor lm_head\.weight/],
    ['a missing size', 'qwen3', config({ hidden_size: undefined }), /config\.json must give hidden_size as a number/],
    ['heads that form no groups', 'qwen3', config({ num_key_value_heads: 3 }), /num_key_value_heads/],
    ['another rope', 'qwen3', config({ rope_scaling: { rope_type: 'longrope' } }), /rope_type = "longrope".*not supported/],
    ['a sliding window', 'qwen2', config({ use_sliding_window: true }), /use_sliding_window.*not supported/],
    ['another activation', 'llama3', config({ hidden_act: 'gelu' }), /hidden_act.*not supported/],
    ['quantised weights', 'qwen3', config({ quantization_config: { bits: 4 } }), /quantization_config.*not supported/],
  ]) {
    const dir = golden.copyCheckpoint(t, checkpoint);
    damage(dir);
    await refused(t, openPolicy(dir), pattern, name);
  }
});

t.test('tensors that published checkpoints carry needlessly are no error', async (t) => {
  const dir = golden.copyCheckpoint(t, 'qwen3');
  tensors((all) => {
    all.set('lm_head.weight', all.get('model.embed_tokens.weight'));
    all.set('model.layers.0.self_attn.rotary_emb.inv_freq', { shape: [8], data: new Float32Array(8) });
  })(dir);
  await t.resolves(openPolicy(dir));
});

t.test('an adapter that does not fit is refused by name', async (t) => {
  const { adapter } = withAdapter(goldenPath('qwen3', 'adapter')).lora;
  const leave = () => undefined;
  for (const [name, damage, changes, pattern] of [
    ['another rank', leave, { rank: 4 }, /lora\.rank=3 lora\.alpha=5/],
    ['another alpha', leave, { alpha: 6 }, /lora\.rank=3 lora\.alpha=5/],
    ['fewer targets', leave, { targetModules: ['q_proj'] }, /target_modules leaves out/],
    ['a target that names nothing', leave, { targetModules: ['query'] }, /has query.*\n.*q_proj/],
    ['no target', leave, { targetModules: [] }, /nothing would train/],
    ['an exclusion', leave, { excludeModules: ['layers.0.*'] }, /adapts model\.layers\.0\..*less lora\.exclude_modules, leaves out/],
    ['an exclusion that names nothing', leave, { excludeModules: ['visual'] }, /has visual.*\n.*start with .*model\.layers/],
    ["an exclusion of a name's middle", leave, { excludeModules: ['mlp'] }, /has mlp.*\n.*write '\*mlp\*'/],
    ['every layer excluded', leave, { excludeModules: ['*_proj'] }, /leaves out every layer/],
    ['rsLoRA', adapterConfig({ use_rslora: true }), {}, /lora\.rslora=true/],
    ['no config', (dir) => rmSync(join(dir, 'adapter', 'adapter_config.json')), {}, /cannot read .*adapter_config\.json/],
    ['cut weights', (dir) => truncateSync(join(dir, 'adapter', 'adapter_model.safetensors'), 9000), {}, /safetensors is not a whole/],
  ]) {
    const dir = golden.copyCheckpoint(t, 'qwen3');
    damage(dir);
    await refused(t, openPolicy(dir, { adapterDir: join(dir, 'adapter'), lora: { adapter: { ...adapter, ...changes } } }), pattern, name);
  }
  await refused(t, openPolicy(goldenPath('qwen2'), withAdapter(goldenPath('qwen3', 'adapter'))), /in the shape/, 'another model’s');
});

t.test('damage that shows only in use', async (t) => {
  const dir = golden.copyCheckpoint(t, 'qwen3');
  tensors((all) => (all.get('model.layers.0.mlp.up_proj.weight').data[5] = NaN))(dir);
  const policy = await openPolicy(dir);
  const prompt = { tokens: [1, 9, 10], images: [] };
  for (const changes of [{}, { temperature: 1 }, { temperature: 1, topK: 5, topP: 0.9 }]) {
    await t.rejects(policy.generate(golden.requestsFor([prompt]), { ...golden.greedy(2), ...changes }), /not finite/, 'a NaN weight');
  }
  const beyond = /id 47.*vocabulary has 47/;
  await refused(t, policy.logprobs([{ prompt: { tokens: [47], images: [] }, reply: [1] }], 'current', pass), beyond, 'a prompt’s token');
  const sequences = [{ prompt, reply: [47] }, { prompt, reply: [8, 9] }];
  await refused(t, policy.logprobs(sequences, 'current', pass), beyond, 'a reply’s last token, which never enters the model');
});

t.test('a new adapter starts as PEFT’s does', async (t) => {
  const lora = { adapter: { rank: 8, alpha: 16, targetModules: ['q_proj', 'down_proj'] } };
  const start = async (seed) => golden.savedTensors(t, await openPolicy(goldenPath('qwen3'), { lora, seed }), 'adapter_model.safetensors');
  const weights = await start(1);
  t.equal(weights.size, 8);
  for (const [name, { shape, data }] of weights) {
    const bound = name.includes('lora_A') ? 1 / Math.sqrt(shape[1]) : 0;
    const reaches = (extreme) => extreme <= bound && extreme >= 0.9 * bound;
    t.ok(reaches(Math.max(...data)) && reaches(-Math.min(...data)), `${name} fills ±${bound.toFixed(3)}`);
  }
  t.strictSame(await start(1), weights, 'the seed decides it');
  t.notSame(await start(2), weights);
});

t.test('with init xavier, A is normal with the variance 2 / (inputs + rank)', async (t) => {
  const lora = { adapter: { rank: 32, alpha: 16, targetModules: ['q_proj', 'down_proj'], init: 'xavier' } };
  const weights = await golden.savedTensors(t, await openPolicy(goldenPath('qwen3'), { lora, seed: 1 }), 'adapter_model.safetensors');
  const matrices = [...weights].filter(([name]) => name.includes('lora_A'));
  const scaled = matrices.flatMap(([, { shape, data }]) => [...data].map((value) => value / Math.sqrt(2 / (shape[0] + shape[1]))));
  const moment = (power) => scaled.reduce((sum, value) => sum + value ** power, 0) / scaled.length;
  // A uniform draw of the same variance has a fourth moment of 1.8.
  t.ok(Math.abs(moment(2) - 1) < 0.1 && Math.abs(moment(4) - 3) < 0.6, `moments ${moment(2)} and ${moment(4)} of ${scaled.length}`);
});

t.test("an embedding's adapter starts as PEFT's does: A at 0, and B standard normal", async (t) => {
  const lora = { adapter: { rank: 32, alpha: 16, targetModules: ['embed_tokens'] } };
  const weights = await golden.savedTensors(t, await openPolicy(goldenPath('qwen3'), { lora, seed: 1 }), 'adapter_model.safetensors');
  const [a, b] = ['A', 'B'].map((letter) => [...weights].find(([name]) => name.endsWith(`lora_embedding_${letter}`))[1].data);
  t.notOk(a.some(Boolean));
  t.ok(Math.abs(b.reduce((sum, value) => sum + value ** 2, 0) / b.length - 1) < 0.2);
});

t.test('a saved model keeps a separate template for tools', async (t) => {
  const [source, dir] = [golden.copyCheckpoint(t, 'qwen2', () => undefined), golden.temporaryFolder(t)];
  mkdirSync(join(source, 'additional_chat_templates'));
  writeFileSync(join(source, 'additional_chat_templates/tool_use.jinja'), 'tools');
  await (await openPolicy(source)).save(dir);
  t.equal(readFileSync(join(dir, 'additional_chat_templates/tool_use.jinja'), 'utf8'), 'tools');
});

t.test('what is saved is what was loaded', async (t) => {
  const original = await openPolicy(goldenPath('qwen3-vl'));
  const { sequences } = await golden.goldenCases('qwen3-vl', original.chat);
  const dir = golden.temporaryFolder(t);
  // Its weights are bfloat16 already, so nothing is rounded.
  await original.save(dir, { dtype: 'bfloat16' });
  const shards = [1, 2, 3].flatMap((shard) => [...readTensors(goldenPath('qwen3-vl', `model-0000${shard}-of-00003.safetensors`))]);
  agreeByName(t, readTensors(weightsFile(dir)), new Map(shards), 'a whole model', 0);
  const reopened = await openPolicy(dir);
  const again = await golden.goldenCases('qwen3-vl', reopened.chat);
  t.same(reopened.chat.endTokens, original.chat.endTokens);
  const scores = joined(await original.logprobs(sequences, 'current', pass));
  agree(t, joined(await reopened.logprobs(again.sequences, 'current', pass)), scores, 'with its tokenizer and image settings', 0);

  const adapted = await openPolicy(goldenPath('qwen3-vl'), withAdapter(goldenPath('qwen3-vl', 'adapter')));
  const peft = readTensors(goldenPath('qwen3-vl', 'adapter', 'adapter_model.safetensors'));
  agreeByName(t, await golden.savedTensors(t, adapted, 'adapter_model.safetensors'), peft, 'an adapter', 0);
});
