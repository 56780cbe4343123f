import { readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from 'recipe-rl';
import t from 'tap';
import { loadRecipe } from '#core/recipe/load.js';
import { mergeRun } from '#core/run/merge.js';
import { listTensors } from '#core/tensor/safetensors.js';
import { builtins } from '#plugins/index.js';
import { agree, relativeError } from '../../support/agree.js';
import { counterPlugins, readJson, writeCounterRecipe } from '../../support/counter-recipe.js';
import { goldenCases, goldenPath, joined, openPolicy } from '../../support/golden.js';

const root = t.testdir({ taken: { 'notes.txt': 'mine' }, empty: {} });
const plugins = counterPlugins();
const load = (ref, overrides) => loadRecipe(ref, overrides, { plugins: [...builtins, ...plugins] });
const merge = (path, out, dtype = 'float32') => mergeRun(path, load, { out: join(root, out), dtype });

const [base, start] = [goldenPath('qwen3'), goldenPath('adapters', 'rslora-patterns')];
const file = writeCounterRecipe(root, {
  objective: 'sft',
  policy: { model_name: base, from_scratch: false, quantization: 'int8' },
  grpo: { val_at_start: false, val_at_end: false },
  lora: { plugin: 'standard', restore_from: start, dropout: 0.1 },
});
const { dir } = await run(file, [`run.dir='${join(root, 'run')}'`], { plugins });
const checkpoint = join(dir, 'checkpoints', 'step-2');

async function scores(model, restoreFrom) {
  const adapted = restoreFrom && { lora: { adapter: { restoreFrom } }, precision: { quantization: 'int8' } };
  const policy = await openPolicy(model, adapted);
  const { sequences } = await goldenCases('qwen3', policy.chat);
  return joined(await policy.logprobs(sequences, 'current', { temperature: 1, microBatchSize: 100 }));
}

t.test('a run that continues a PEFT adapter merges into the policy that it trained', async (t) => {
  t.hasStrict(readJson(checkpoint, 'adapter_config.json'), { use_rslora: true, lora_dropout: 0.1 });
  const trained = await scores(base, checkpoint);
  t.ok(relativeError(trained, await scores(base, start)) > 1e-3, 'it has trained');
  const { ino } = statSync(join(root, 'empty'));
  agree(t, await scores(await merge(dir, 'empty')), trained, 'log-probabilities');
  t.equal(statSync(join(root, 'empty')).ino, ino, 'the folder is filled and not replaced, as a mount point must be');
  const expected = [
    'config.json',
    'generation_config.json',
    'model.safetensors',
    'tokenizer.json',
    'tokenizer_config.json',
    'trained_on.json',
  ];
  t.same(readdirSync(join(root, 'empty')), expected);

  const half = await merge(checkpoint, 'new/half', 'bfloat16');
  t.same(new Set(listTensors(join(half, 'model.safetensors')).map(({ dtype }) => dtype)), new Set(['BF16']));
  t.equal(readJson(half, 'config.json').torch_dtype, 'bfloat16');
});

t.test('it overwrites nothing, and leaves nothing half made', async (t) => {
  const before = readdirSync(root);
  await t.rejects(merge(dir, 'taken'), /exists already\n {2}name a new or empty folder/);
  await t.rejects(merge(dir, 'taken/notes.txt/inside'), /cannot be written/);
  await t.rejects(merge(join(root, 'taken'), 'other'), /neither a run folder nor a checkpoint/);
  const signal = AbortSignal.abort(new Error('stop'));
  await t.rejects(mergeRun(dir, load, { out: join(root, 'new/other'), dtype: 'float32', signal }), /stop/);
  writeFileSync(join(checkpoint, 'adapter_model.safetensors'), 'cut');
  await t.rejects(merge(dir, 'other'), /is damaged/);
  t.same(readdirSync(root), before);
  t.same(readdirSync(join(root, 'taken')), ['notes.txt']);
});
