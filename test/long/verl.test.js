// Imports and exports against verl's current release: its config files from PyPI, its code in RECIPE_VERL_PYTHON, and the
// example scripts of the checkout in VERL_DIR, which the package does not hold.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import get from 'lodash/get.js';
import t from 'tap';
import { unpackWheel } from '#core/base/http/wheel.js';
import { compose } from '#core/config/index.js';
import { exportRecipe } from '#core/recipe/convert/export.js';
import { importConfig } from '#core/recipe/convert/import.js';
import { defaultsOf } from '#core/recipe/convert/table.js';
import { VERL } from '#core/recipe/convert/verl/table.js';
import { loadRecipe } from '#core/recipe/load.js';
import { FOR_VERL, loadImported, offeredOverrides, plugins, recipeWith, settingsOf, shippedStages } from '../support/convert.js';
import { askVerl, exampleLaunches, unnamedDefaults } from '../support/verl.js';

t.setTimeout(1_800_000);

const SHA256 = 'db6e6f2a8d9d5808d9ec32d357a42319fdc6967df688ff9d9810050f49bfdd14';
const GRPO = 'algorithm.adv_estimator=grpo';
const needsVerl = !process.env.RECIPE_VERL_PYTHON && 'set RECIPE_VERL_PYTHON to a Python that has test/oracle/verl.txt';
const needsCheckout = !process.env.VERL_DIR && 'set VERL_DIR to a checkout of verl';

const configs = join(t.testdir(), 'verl');
const wheel = { project: 'verl', file: `verl-${VERL.unnamed.release}-py3-none-any.whl`, sha256: SHA256 };
await unpackWheel(wheel, 'verl/trainer/config/', configs, { index: null });
const PPO = join(configs, 'ppo_trainer.yaml');

const imports = (file, overrides) => importConfig(file, overrides, { plugins });
const messagesOf = ({ problems }) => problems.map(({ message }) => message);
const linesOf = ({ text }) => text.trimEnd().split('\n');
const rounded = (numbers) => numbers.map((number) => Number(number.toPrecision(5)));

/** What verl makes of each stage's export. */
function readByVerl(stages) {
  const exports = stages.map(([recipe, stage]) => linesOf(exportRecipe(recipe, 'verl', stage?.name)));
  return askVerl('read', exports.map((lines) => lines.map((line) => line.replace(/=\?\?\?$/, '=512'))));
}

t.test("verl's default config imports, for each engine", async (t) => {
  for (const engine of ['dp', 'megatron', 'veomni']) t.same(messagesOf(imports(PPO, [GRPO, `model_engine=${engine}`])), [], engine);
  t.same(messagesOf(imports(join(configs, '_generated_ppo_trainer.yaml'), [GRPO])), []);
  t.match(messagesOf(imports(PPO, [GRPO, 'model_engine=torchtitan'])), { length: 1, 0: /strategy is "torchtitan", which is unsupported/ });
});

t.test("the table's defaults are verl's", async (t) => {
  const engines = ['dp', 'megatron'].map((engine) => compose(PPO, [`model_engine=${engine}`]).get());
  for (const [key, value] of defaultsOf(VERL)) {
    const theirs = engines.map((config) => get(config, key)).find((found) => found !== undefined);
    if (theirs !== undefined) t.strictSame(value, theirs, key);
  }
});

t.test('defaults.json is what the oracle writes', { skip: needsVerl }, async (t) => t.strictSame(VERL.unnamed, unnamedDefaults()));

t.test("an export, laid over verl's config, imports back to the same settings", async (t) => {
  for (const overrides of FOR_VERL) {
    const recipe = await recipeWith(t, overrides);
    const back = await loadImported(t, imports(PPO, linesOf(exportRecipe(recipe, 'verl'))));
    t.strictSame(settingsOf(back), settingsOf(recipe), overrides.join(' '));
  }
  for (const [name, scale] of [['mobilegym-sim2real', 'paper'], ['mobilegym-sim2real', 'laptop'], ['miniwob-grpo', 'laptop']]) {
    const exported = exportRecipe(await loadRecipe(name, [`scale=${scale}`], { plugins }), 'verl');
    const [, workers] = /gpus_per_node=(\d+)/.exec(exported.text);
    const back = await loadImported(t, imports(PPO, linesOf(exported)), [`backend.workers=${workers}`]);
    t.equal(exportRecipe(back, 'verl').text, exported.text, `${name} at ${scale} scale`);
  }
});

t.test("verl accepts every export, and builds the recipe's optimizer from it", { skip: needsVerl }, async (t) => {
  // verl resolves its config twice, so no text in it can hold `${`.
  const plain = FOR_VERL.filter((overrides) => !overrides.join().includes('${'));
  const own = await Promise.all(plain.map((overrides) => recipeWith(t, overrides)));
  const stages = [...own.map((recipe) => [recipe, recipe.stages[0]]), ...(await shippedStages())];
  for (const [index, read] of readByVerl(stages).entries()) {
    const [{ name }, { name: stage, config }] = stages[index];
    const { lr, betas, eps, weight_decay } = config.optimizer;
    const expected = { error: undefined, optimizer: { lr, betas, eps, weight_decay }, clip: config.policy.max_grad_norm || 1e9 };
    t.strictSame({ error: read.error, optimizer: read.optimizer, clip: read.clip }, expected, `${name} ${stage}`);
    t.strictSame(read.templateArguments, config.policy.tokenizer.chat_template_kwargs);
    t.equal(read.model, config.policy.model_name);
  }
});

t.test("verl's own code then does what the recipe says", { skip: needsVerl }, async (t) => {
  const shaping = 'batch.overlong_shaping={max_length:100,buffer:10,penalty:2}';
  const weights = (aggregation, ...more) => [`loss.aggregation=${aggregation}`, 'policy.generation.max_new_tokens=50', ...more];
  // A reply of 95 tokens is halfway through the buffer. The weights are those of two replies, of 1 and 3 tokens.
  const cases = [
    [['batch=[overlong_shaping]', shaping], { rewards: [{ reward: 1 }, { reward: 0 }], filterMetric: null }],
    [['batch=[dynamic_sampling,overlong_shaping]', shaping], { rewards: [{ acc: 1 }, { reward: 0, acc: 1 }], filterMetric: 'acc' }],
    [['batch=[dynamic_sampling]'], { rewards: [{ reward: 1 }, { reward: 1 }], filterMetric: 'reward' }],
    [['backend.workers=2', 'policy.train_micro_batch_size=5'], { gpus: 2, microBatches: 8 }],
    [['backend.workers=4', 'grpo={num_prompts_per_step:3,num_generations_per_prompt:2}'], { gpus: 3, microBatches: 1 }],
    [['grpo.max_rollout_turns=3'], { agent: 'tool_agent', turns: 3 }],
    [['grpo.max_rollout_turns=1'], { agent: 'single_turn_agent' }],
    [weights('token-mean'), { tokenWeights: [1 / 4, 1 / 4] }],
    [weights('token-mean', 'clipping=gspo'), { tokenWeights: [1 / 4, 1 / 4] }],
    [weights('seq-mean-token-mean'), { tokenWeights: rounded([1 / 2, 1 / 6]) }],
    [weights('seq-mean-token-sum'), { tokenWeights: [1 / 2, 1 / 2] }],
    [weights('constant-normalized'), { tokenWeights: [1 / 100, 1 / 100] }],
  ];
  const scheduled = ['scheduler={plugin:cosine,warmup_steps:2,warmup_start:0,min_factor:0.1}', 'grpo.max_num_steps=8', 'optimizer.lr=1'];
  const recipes = await Promise.all([...cases.map(([overrides]) => overrides), scheduled].map((overrides) => recipeWith(t, overrides)));
  const results = readByVerl(recipes.map((recipe) => [recipe]));
  for (const [index, [overrides, expected]] of cases.entries()) {
    t.hasStrict({ ...results[index], tokenWeights: rounded(results[index].tokenWeights ?? []) }, expected, overrides.join(' '));
  }
  const { factor } = plugins.find(({ slot, name }) => slot === 'scheduler' && name === 'cosine').create(recipes.at(-1).config.scheduler);
  t.same(rounded(results.at(-1).rates), rounded(Array.from({ length: 8 }, (_, step) => factor(step, 8))));
});

t.test('each example script imports, or says what to override', { skip: needsCheckout || needsVerl }, async (t) => {
  const checkout = resolve(process.env.VERL_DIR);
  const hasCurrentEngine = ({ args }) => {
    return args.every((arg) => !arg.startsWith('model_engine=') || existsSync(join(configs, `${arg.replace('=', '/')}.yaml`)));
  };
  const launches = exampleLaunches(checkout, t.testdir()).filter(hasCurrentEngine).map(({ name, args }) => {
    const config = args.map((arg) => /^--config-name=(\w+)/.exec(arg)?.[1]).find(Boolean) ?? 'ppo_trainer';
    return { name, file: join(checkout, 'verl/trainer/config', `${config}.yaml`), overrides: args.filter((arg) => !arg.startsWith('--')) };
  });
  const composes = askVerl('composes', launches.map(({ file, overrides }) => [file, overrides]));
  let asTheyAre = 0;
  for (const [index, { name, file, overrides }] of launches.entries()) {
    if (!composes[index]) {
      t.throws(() => imports(file, overrides), { exitCode: 2 }, `${name}, which Hydra refuses`);
      continue;
    }
    const first = imports(file, overrides);
    t.same(first.account.filter(({ fate }) => fate === 'unknown'), [], name);
    if (first.recipe === undefined) t.same(messagesOf(imports(file, [...overrides, ...offeredOverrides(first)])), [], name);
    else asTheyAre++;
  }
  t.ok(asTheyAre >= 41, `${asTheyAre} of the ${composes.filter(Boolean).length} scripts that Hydra accepts import as they are`);
});
