// The reports of the shipped recipes, and of a run that is stopped from outside.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { run } from 'recipe-rl';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { readJson } from '../support/counter-recipe.js';
import { startRecipe } from '../support/killed-run.js';
import { reportPage } from '../support/report-page.js';

t.setTimeout(600_000);
const root = t.testdir();
const { page, open, show, texts, rows, reasons, trouble } = await reportPage(t);
const SMOKE = ['scale=smoke', 'backend.threads=1'];

async function smoke(name, recipe, ...overrides) {
  const result = await run(recipe, [...SMOKE, `run.dir='${join(root, name)}'`, ...overrides]);
  await open(join(result.dir, 'report.html'));
  return result;
}

t.test("dr-zero: a solver stands beside the base, and one stage's override is one difference", async (t) => {
  const shorter = ['proposer_2', 'solver_2', 'proposer_3', 'solver_3'].map((stage) => `~stages.${stage}`);
  const plain = await smoke('plain', 'dr-zero', ...shorter);
  const { dir } = await smoke('fast', 'dr-zero', ...shorter, 'stages.solver_1.optimizer.lr=2e-2');
  const measured = (await rows('#result')).map(([stage, , before, after]) => [stage, before !== '–', after !== '–']);
  t.same(measured, [
    ['stage base', true, false],
    ['stage solver_1', false, true],
  ]);
  t.same(await texts('.stage h3'), ['Stage proposer_1', 'Stage solver_1']);
  t.match((await texts('[aria-label=Success] circle')).join(), /^test tasks, step 4: [\d.]+$/);
  t.match(await texts('article h3'), [/At the start of stage base/, /✗ After training/]);
  const why = /goal: not reached.*\nexpected answer: \w+\n[^]*reward: done and goal and not side_effects = \d and 0/;
  t.match((await reasons()).join('\n'), why);
  await show(plain.dir, dir);
  t.same((await rows('#configs')).map(([key]) => key), ['stages.solver_1.optimizer.lr']);
});

t.test('da-grpo: every corruption has an episode before and after, though few are kept', async (t) => {
  const { summary } = await smoke('corrupted', 'da-grpo', 'env.test_size=3', 'grpo.max_num_steps=1', 'run.keep_eval_episodes=14');
  const options = (await texts('#filter option')).filter((text) => /^(corruption|template):/.test(text));
  const { by_corruption: corruptions, by_template: templates } = summary.eval.after;
  t.same([options.length, options.filter((text) => text.includes('(0 of'))], [Object.keys({ ...corruptions, ...templates }).length, []]);
  t.match(await texts('#extent'), [/^Here: 14 of 36 episodes, .* Not kept: 22/]);
  t.equal((await page.$$('.screen img')).length, 2);
});

t.test('nemo-gridsim: mean reward leads, and the warm start has no success', async (t) => {
  const { summary } = await smoke('grid', 'nemo-gridsim');
  t.same((await texts('.card .caption')).slice(0, 2), ['Mean reward before', 'Mean reward after']);
  t.equal((await texts('.card b'))[1], summary.eval.after.mean_reward.toFixed(3));
  const [warm, trained] = await page.$$eval('.stage', (stages) => stages.map((stage) => stage.querySelector('figcaption').textContent));
  t.same([warm, trained], ['Loss', 'Reward']);
});

t.test('a run has a page in its first evaluation, which goes stale once the run is killed', async (t) => {
  const dir = join(root, 'killed');
  const file = join(dir, 'report.html');
  const { child, ended } = startRecipe(['run', 'mobilegym-sim2real', ...SMOKE, `run.dir='${dir}'`, 'env.test_size=2000']);
  t.teardown(() => child.kill('SIGKILL'));
  while (child.exitCode === null && !existsSync(file)) await sleep(20);
  child.kill('SIGKILL');
  t.equal((await ended).signal, 'SIGKILL');
  await open(file);
  t.match(await texts('.run p'), [/^running .* 0 of 2 steps/, /^In stage \w+: evaluation before training, \d+ of \d+$/]);

  const later = Date.parse(readJson(dir, 'summary.json').written_at) + 10.5 * 60_000;
  const { identifier } = await page.evaluateOnNewDocument((now) => (Date.now = () => now), later);
  await page.reload();
  await page.removeScriptToEvaluateOnNewDocument(identifier);
  t.match(await texts('.status, .stale'), ['stale', /as it was 10 minutes ago/]);

  t.match(await startRecipe(['report', dir]).ended, { code: 0, stderr: /has died/ });
  t.match(readFileSync(file, 'utf8'), 'This run has died');
  t.same(trouble, []);
});

t.test('a process that exits at once, as at a second Ctrl-C, leaves a page that says how the run ended', async (t) => {
  const dir = join(root, 'exited');
  const script = `
    import { existsSync } from 'node:fs';
    import { run } from 'recipe-rl';
    const [dir, ...overrides] = process.argv.slice(1);
    const controller = new AbortController();
    setInterval(() => existsSync(dir + '/report.html') && (controller.abort(new Error('interrupted by SIGINT')), process.exit(130)), 20);
    await run('mobilegym-sim2real', [...overrides, "run.dir='" + dir + "'"], { signal: controller.signal });`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script, dir, ...SMOKE, 'env.test_size=2000'], { cwd: packageRoot });
  t.same(await once(child, 'exit'), [130, null]);
  await open(join(dir, 'report.html'));
  t.same(await texts('.status, .run pre'), ['interrupted', 'interrupted by SIGINT']);
});
