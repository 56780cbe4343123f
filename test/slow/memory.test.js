import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { InputError, run } from 'recipe-rl';
import t from 'tap';
import { counterPlugins, writeCounterRecipe } from '../support/counter-recipe.js';
import { agreeByName } from '../support/agree.js';
import * as golden from '../support/golden.js';
import { planFor } from '../support/memory-plan.js';
import { writeModelFiles } from '../support/published-models.js';

t.setTimeout(600_000);
const root = t.testdir();
const [WIDTH, INNER, VOCABULARY, LAYERS] = [4096, 16_384, 32_000, 4];
const sizes = { hidden_size: WIDTH, intermediate_size: INNER, vocab_size: VOCABULARY, num_hidden_layers: LAYERS, num_attention_heads: 32 };
const model = writeModelFiles(join(root, 'model'), { config: { model_type: 'llama', max_position_embeddings: 8192, ...sizes } });
const [LINEAR, TABLES] = [LAYERS * (4 * WIDTH ** 2 + 3 * WIDTH * INNER), 2 * VOCABULARY * WIDTH];
const gigabytes = (bytes) => (bytes / 1e9).toFixed(1);

const SHORT = ['policy.max_total_sequence_length=2048', 'policy.train_micro_batch_size=8'];
const plan = (overrides, capacity) => planFor(model, [...SHORT, ...overrides], capacity, 'text');
const cpu = (size) => ({ device: 'cpu', host: size * 1e9 });

t.test('with less memory, a stage takes smaller passes, and then leaner ones', async (t) => {
  const [ample, tight, lean] = [await plan([], cpu(1000)), await plan([], cpu(45)), await plan(['lora=standard'], cpu(11))];
  t.match(ample.text, `weights ${gigabytes(4 * (LINEAR + TABLES))} GB, gradient and optimizer ${gigabytes(16 * (LINEAR + TABLES))} GB`);
  t.match(ample.text, /micro-batches of 8, 32 decoded at a time; up to/);
  t.match(tight.text, /micro-batches of [2-7], \d+ decoded at a time; up to/);
  t.match(lean.text, /in chunks/);
  t.ok(tight.bytes.host <= 45e9 && lean.bytes.host <= 11e9);
  const asked = await plan(['policy.chunking=true', 'policy.activation_checkpointing=true'], cpu(1000));
  t.match(asked, { memory: { recompute: true, chunks: {} } });
});

t.test('precision', async (t) => {
  const gpu = { device: 'cuda', host: 1e12, gpu: 1e12 };
  const half = ['lora=standard', 'lora.rank=1', 'policy.precision=float16'];
  t.match((await plan(half, gpu)).text, `weights ${gigabytes(2 * (LINEAR + TABLES))} GB`);
  t.match((await plan([...half, 'policy.quantization=int4'], gpu)).text, `weights ${gigabytes((5 / 8) * LINEAR + 2 * TABLES)} GB`);
  t.match(await plan(half, cpu(1000)), { precision: { half: undefined }, text: /in float32, since the CPU has no float16/ });
  t.match(await plan(half, { ...gpu, gpu: undefined }), { fits: true, text: /unknown amount \(set backend.gpu_memory_gb\)/ });
});

t.test('each set of overrides that a refusal names does fit', async (t) => {
  const capacity = { device: 'cuda', host: 1e12, gpu: 4e9 };
  const { fits, text } = await plan(['policy.chunking=false'], capacity);
  t.equal(fits, false);
  const remedies = [...text.matchAll(/^ {4}(.*) {2}\(/gm)].map(([, overrides]) => overrides.split(' '));
  t.ok(remedies.length > 1, text);
  for (const overrides of remedies) t.ok((await plan(overrides, capacity)).fits, overrides.join(' '));
  t.match((await plan([], cpu(1))).text, /no setting makes it fit/);
});

t.test('a run that cannot fit is refused before its weights are looked for, and before any stage', async (t) => {
  const start = (keys, ...overrides) =>
    run(writeCounterRecipe(root, keys), [`run.dir='${join(root, 'run')}'`, ...overrides], { plugins: counterPlugins() });
  const large = { policy: { model_name: model, from_scratch: false }, backend: { memory_gb: 12 } };
  for (const [keys, pattern] of [
    [large, /^\S+ does not fit in memory.*\n[^]*lora=standard/],
    [{ stages: { a: {}, b: large } }, /^stage b: /],
  ]) {
    const error = await start(keys).catch((thrown) => thrown);
    t.ok(error instanceof InputError);
    t.match(error.message, pattern);
    t.notOk(existsSync(join(root, 'run')));
  }
  await t.rejects(start(large, 'lora=standard'), /has no safetensors weights/);
  await t.rejects(start({}, 'policy.quantization=int4'), /with lora=none all weights train/);
});

t.test('the limits cut passes, and change no result', async (t) => {
  const work = async (limits) => {
    const policy = await golden.openPolicy(golden.goldenPath('qwen3'), { limits });
    const { prompts, sequences } = await golden.goldenCases('qwen3', policy.chat);
    await policy.accumulate(sequences, { temperature: 1, microBatchSize: 100 });
    const trained = policy.tokens.computed;
    const replies = (await policy.generate(golden.requestsFor(prompts), golden.greedy(2))).map(({ tokens }) => tokens);
    return { trained, sampled: policy.tokens.computed - trained, replies, ...(await golden.takeGradient(t, policy)) };
  };
  const [free, cut] = [await work(), await work({ passTokens: 90, replyWeight: 1, cachedTokens: 1 })];
  t.ok(cut.trained > free.trained && cut.sampled > free.sampled, 'less is shared');
  t.strictSame(cut.replies, free.replies);
  agreeByName(t, cut.gradient, free.gradient, 'gradient');
});
