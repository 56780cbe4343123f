// The recipes that are a method in YAML alone, and every recipe's named ablations.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { checkRecipe } from '#core/recipe/check/index.js';
import { differencesBetween, differencesFromPaper } from '#core/recipe/differences.js';
import { readJson, readJsonLines } from '../support/counter-recipe.js';
import { recipe, summaryOf } from '../support/pocket-runs.js';
import { load } from '../support/question-recipe.js';

t.setTimeout(600_000);
const root = t.testdir();
const test = (name, body) => t.test(name, { timeout: 300_000 }, body);

test('paper scale has the published values', async (t) => {
  for (const name of ['dapo', 'dr-grpo']) t.strictSame(differencesFromPaper((await load(name, ['scale=paper'])).config), [], name);
});

test('each ablation is valid, and changes what it names', async (t) => {
  const CHANGES = {
    'da-grpo no_corruptions': ['data.corruption.clean_share'],
    'da-grpo no_replay': ['batch.replay'],
    'dapo grpo': ['batch.dynamic_sampling', 'batch.overlong_shaping', 'clipping.high', 'loss.aggregation'],
    'dapo no_clip_higher': ['clipping.high'],
    'dapo no_dynamic_sampling': ['batch.dynamic_sampling'],
    'dapo no_overlong_shaping': ['batch.overlong_shaping'],
    'dapo no_token_mean': ['loss.aggregation'],
    'dr-grpo grpo': ['advantage.epsilon', 'advantage.normalize', 'loss.aggregation'],
    'dr-zero frozen_proposer': ['grpo.max_num_steps', 'grpo.max_num_steps', 'grpo.max_num_steps'],
    'mobilegym-sim2real one_update': ['policy.train_global_batch_size'],
  };
  const found = {};
  for (const name of readdirSync(join(packageRoot, 'recipes'))) {
    const folder = join(packageRoot, 'recipes', name, 'ablation');
    if (!existsSync(folder)) continue;
    const whole = await load(name, []);
    for (const ablation of readdirSync(folder).map((file) => basename(file, '.yaml')).filter((each) => each !== 'none')) {
      const ablated = await load(name, [`ablation=${ablation}`]);
      t.strictSame((await checkRecipe(ablated)).errors, [], `${name} ${ablation}`);
      const changed = ablated.stages.map(({ config }, index) => differencesBetween(config, whole.stages[index].config));
      const keys = changed.flatMap((stage) => [...new Set(stage.map(({ key }) => key.replace(/^(batch\.\w+)\..*/, '$1')))]);
      found[`${name} ${ablation}`] = keys.sort();
    }
  }
  t.strictSame(found, CHANGES);
});

test('dapo trains only on groups whose answers differ, in several updates a step', async (t) => {
  const dir = join(root, 'dapo');
  await summaryOf(dir, 'run', 'dapo', 'scale=smoke', 'backend.threads=1');
  const steps = readJsonLines(dir, 'metrics.jsonl');
  t.strictSame(steps.map((step) => [step.computed_samples, step.optimizer_updates, step.grad_norm > 0]), [[32, 2, true], [32, 2, true]]);
});

test('a sweep of dr-grpo prints the claim against its control', async (t) => {
  const dir = join(root, 'sweep');
  const points = ['ablation=grpo,none', 'seed=1,2', '--multirun'];
  const { stdout } = await recipe('run', 'dr-grpo', 'scale=smoke', 'backend.threads=1', ...points, `run.dir='${dir}'`);
  t.match(stdout, /\nagainst ablation=grpo, seed by seed: reward after training\n +ablation=none +2 seeds +[+-]?\d.\d+ \[/);
  const [control, claim] = readJson(dir, 'sweep.json').groups;
  t.ok(Math.abs(claim.difference.mean_reward.mean - (claim.mean_reward.mean - control.mean_reward.mean)) < 1e-12);
  await recipe('report', dir);
  t.match(readFileSync(join(dir, 'report.html'), 'utf8'), /after, less the first row[^]*2 seeds, paired/);
});

test('a distillation that is resumed equals an unbroken one', async (t) => {
  const [whole, parts] = [join(root, 'whole'), join(root, 'parts')];
  const settings = ['run', 'distill', 'scale=smoke', 'backend.threads=1', 'scheduler=constant'];
  const { eval: unbroken } = await summaryOf(whole, ...settings);
  await summaryOf(parts, ...settings, 'stages.student.grpo.max_num_steps=1');
  await recipe('run', '--resume', parts, 'stages.student.grpo.max_num_steps=2');
  t.ok(unbroken.after.teacher_kl > 0);
  t.equal(readJson(parts, 'summary.json').eval.after.teacher_kl, unbroken.after.teacher_kl);
});
