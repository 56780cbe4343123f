import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import get from 'lodash/get.js';
import isPlainObject from 'lodash/isPlainObject.js';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { compose, ConfigError } from '#core/config/index.js';
import { checkRecipe } from '#core/recipe/check/index.js';
import { exportRecipe } from '#core/recipe/convert/export.js';
import { FRAMEWORKS } from '#core/recipe/convert/frameworks.js';
import { importConfig } from '#core/recipe/convert/import.js';
import { defaultsOf } from '#core/recipe/convert/table.js';
import cosine from '#plugins/scheduler/cosine.js';
import { fatesOf, importText, loadImported, offeredOverrides, plugins, settingsOf } from '../support/convert.js';
import { readJsonLines } from '../support/counter-recipe.js';
import { summaryOf } from '../support/pocket-runs.js';

t.setTimeout(600_000);

const folder = resolve(packageRoot, process.env.RECIPE_CONFORMANCE ?? '../shared/conformance');
const skip = !existsSync(join(folder, 'real')) && `no conformance suite in ${folder}: set RECIPE_CONFORMANCE to its folder`;
const NEMO = join(folder, 'real/nemo-rl');
const EXAMPLE = join(NEMO, 'examples/configs/grpo_math_1B.yaml');

const imports = (file, overrides = []) => importConfig(file, overrides, { plugins });

function keysOf(value, key) {
  if (!isPlainObject(value) || Object.keys(value).length === 0) return [key];
  return Object.entries(value).flatMap(([name, child]) => keysOf(child, key ? `${key}.${name}` : name));
}

t.test('grpo_gridsim.yaml imports with every key accounted for', { skip }, async (t) => {
  const file = join(NEMO, 'grpo_gridsim.yaml');
  const imported = imports(file);
  t.same([imported.problems, imported.missing], [[], ['env']]);
  t.same(Object.keys(fatesOf(imported)), keysOf(compose(file, [], { dialect: 'nemo-rl' }).get()));
  const recipe = await loadImported(t, imported);
  t.same((await checkRecipe(recipe)).errors, []);
  t.hasStrict(recipe.config, {
    grpo: { max_num_steps: 40, num_prompts_per_step: 4, num_generations_per_prompt: 8, max_rollout_turns: 4, val_period: 20 },
    policy: { train_global_batch_size: 32, max_total_sequence_length: 3072, generation: { temperature: 1.1, max_new_tokens: 1024 } },
    advantage: { normalize: false, leave_one_out: false },
    clipping: { low: 0.2, high: 0.28, dual: null },
    kl: { plugin: 'none' },
    checkpointing: { keep_top_k: 2, metric_name: 'val:mean_reward' },
    lora: { rank: 32, alpha: 64, init: 'xavier' },
    optimizer: { lr: 2e-5, weight_decay: 0 },
  });
  const { factor } = cosine.create(recipe.config.scheduler);
  t.same([0, 1, 2, 3, 39].map((step) => Number((2e-5 * factor(step, 40)).toPrecision(5))), [2e-7, 6.8e-6, 1.34e-5, 2e-5, 3.6025e-8]);
});

t.test('it trains with only its model and its environment overridden', { skip }, async (t) => {
  const dir = t.testdir({ 'imported.yaml': imports(join(NEMO, 'grpo_gridsim.yaml')).recipe });
  const overrides = ['policy.model_name=bundled:gridsim-base', 'env={plugin:gridsim,size:small}'];
  const summary = await summaryOf(join(dir, 'run'), 'run', join(dir, 'imported.yaml'), ...overrides);
  t.hasStrict(summary, { status: 'completed', steps: 40, best: { metric: 'val:mean_reward' } });
  t.ok(readJsonLines(dir, 'run', 'metrics.jsonl').every((step) => step.grad_norm > 0));
  t.same(summary.eval.periodic.map(({ step }) => step), [20, 40]);
  t.ok(readdirSync(join(dir, 'run', 'checkpoints')).length <= 3);
});

t.test("the table's defaults are those of NeMo RL's example", { skip }, async (t) => {
  const example = compose(EXAMPLE, [], { dialect: 'nemo-rl' }).get();
  // The example sets these; NeMo RL's code does without them, or has no limit.
  const own = /\.val_(temperature|top_p)$|lr_decay_iters$/;
  for (const [key, value] of defaultsOf(FRAMEWORKS['nemo-rl'])) {
    const theirs = get(example, key);
    if (theirs !== undefined && typeof value !== 'function' && !own.test(key)) t.strictSame(value, theirs, key);
  }
});

t.test("a NeMo RL export means the same over NeMo RL's example", { skip }, async (t) => {
  const recipe = await loadImported(t, imports(join(NEMO, 'grpo_gridsim.yaml')));
  const { text } = exportRecipe(recipe, 'nemo-rl');
  const imported = importText(t, `defaults: [${JSON.stringify(EXAMPLE)}, own.yaml]`, [], { 'own.yaml': text });
  t.strictSame(settingsOf(await loadImported(t, imported, ['reward=score'])), settingsOf(recipe));
});

/** Whether it imports as it is. If not, the overrides that its errors offer must make it. */
async function importsAtLast(t, file, args) {
  const first = imports(file, args);
  const imported = first.recipe === undefined ? imports(file, [...args, ...offeredOverrides(first)]) : first;
  const filled = imported.missing.filter((key) => key.includes('.')).map((key) => `${key}=${key.endsWith('name') ? 'org/model' : 100}`);
  const errors = await loadImported(t, imported, filled).then(checkRecipe).then((report) => report.errors, (error) => [error]);
  // Some name a folder on their cluster, have groups of one, or train a model with no architecture here.
  t.same(errors.map(({ message }) => message).filter((message) => !/model_name|folder|num_generations_per_prompt/.test(message)), [], file);
  return first.recipe !== undefined;
}

t.test("each of NeMo RL's GRPO examples imports, or says what to override", { skip }, async (t) => {
  const results = [];
  for (const name of readdirSync(NEMO, { recursive: true }).filter((each) => each.endsWith('.yaml'))) {
    try {
      results.push(await importsAtLast(t, join(NEMO, name), []));
    } catch (error) {
      if (!(error instanceof ConfigError) || !/GRPO/.test(error.message)) throw error;
    }
  }
  t.ok(results.filter(Boolean).length >= 110, `${results.filter(Boolean).length} of ${results.length} import as they are`);
});

t.test("launch scripts of verl 0.7 have no unknown key", { skip }, async (t) => {
  const cases = readFileSync(join(folder, 'real.jsonl'), 'utf8').trim().split('\n').map((line) => JSON.parse(line));
  for (const { id, root, config, args } of cases.filter((each) => each.topic === 'verl' && /ppo|grpo/.test(each.config))) {
    t.notOk(Object.values(fatesOf(imports(join(folder, root, config), args))).includes('unknown'), id);
    await importsAtLast(t, join(folder, root, config), args);
  }
});
