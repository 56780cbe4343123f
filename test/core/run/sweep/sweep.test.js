import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import omit from 'lodash/omit.js';
import { definePlugin } from 'recipe-rl';
import t from 'tap';
import { openRecipe } from '#core/recipe/load.js';
import { readRuns } from '#core/run/report/read.js';
import { planSweep } from '#core/run/sweep/plan.js';
import { groupsOf, sweepText } from '#core/run/sweep/results.js';
import { runSweep } from '#core/run/sweep/run.js';
import { meanInterval } from '#core/train/intervals.js';
import { builtins } from '#plugins/index.js';
import { writeFolder } from '../../../support/config-files.js';
import { counterPlugins, readJson, writeCounterRecipe } from '../../../support/counter-recipe.js';

const SMALL = { grpo: { max_num_steps: 1, num_prompts_per_step: 1, num_generations_per_prompt: 2, val_at_start: false }, scheduler: 'spy' };
const statuses = ({ points }) => points.map(({ status }) => status);

/** A project whose runs tell `onStep` their seed, in the middle of training. */
function projectOf(t, onStep = () => {}, schema = {}) {
  const cwd = writeFolder(t, {});
  const file = writeCounterRecipe(cwd, SMALL);
  const trained = [];
  const factorOf = ({ seed }) => () => {
    trained.push(seed);
    onStep(seed);
    return 1;
  };
  const spy = definePlugin({ slot: 'scheduler', name: 'spy', schema, create: (_, { config }) => ({ factor: factorOf(config) }) });
  const plugins = [...builtins, ...counterPlugins(), spy];
  const plan = async (overrides) => planSweep(await openRecipe(file, { plugins, cwd }), overrides, cwd);
  return { cwd, trained, plan };
}

t.test('a failed point stops no other, and the same command runs only that one again', async (t) => {
  let broken = true;
  const { cwd, trained, plan } = projectOf(t, (seed) => {
    if (seed === 1 && broken) throw new Error('out of luck');
  });
  const { dir } = await plan(['seed=1,2']);
  const first = await runSweep(await plan(['seed=1,2']));
  t.same([first.status, statuses(first)], ['failed', ['failed', 'completed']]);
  t.match(sweepText(first, dir), /1 of 2 points completed\n.*\n +all +1 of 2 [^]*\nfailed seed=1: out of luck\n/);

  broken = false;
  const second = await runSweep(await plan(['seed=1,2']));
  t.same([second.status, trained], ['completed', [1, 2, 1]]);
  t.same(second.points.map((point) => point.dir), first.points.map((point) => point.dir), 'it is resumed in its folder');
  t.strictSame(readJson(dir, 'sweep.json'), JSON.parse(JSON.stringify(second)));
  t.hasOwnProps(second, Object.keys(readJson(import.meta.dirname, 'format-1/sweep.json')));

  writeCounterRecipe(cwd, { ...SMALL, optimizer: { lr: '${mul:${max:${seed},1.5},0.002}' } });
  const third = await runSweep(await plan(['seed=1,2']));
  t.same(trained.slice(3), [2], 'of an edited recipe, only the point whose config changed runs again');
  t.ok(existsSync(join(dir, first.points[1].dir)) && third.points[1].dir !== first.points[1].dir, 'and in a new folder');
});

t.test("a sweep's run.dir is not taken for an override without effect", async (t) => {
  const { cwd, plan } = projectOf(t);
  const dir = join(cwd, 'mine');
  const warningsWith = async (...overrides) => {
    const { points } = await runSweep(await plan([...overrides, `run.dir='${dir}'`]));
    return readJson(dir, points[0].dir, 'summary.json').warnings.filter((warning) => warning.includes('undoes it'));
  };
  t.strictSame(await warningsWith(), []);
  const undone = await warningsWith('kl=k3', '++kl=none', 'seed=2');
  t.match(undone, ['kl has no effect']);
  t.equal(undone.length, 1);
});

t.test('a point is resumed with the secret that its lock file lacks', async (t) => {
  let failures = 1;
  const { plan } = projectOf(t, () => {
    if (failures-- > 0) throw new Error('out of luck');
  });
  const sweep = async () => (await runSweep(await plan(['++scheduler.api_key=spelt-out-1']))).status;
  t.strictSame([await sweep(), await sweep()], ['failed', 'completed']);
});

t.test('finished points are still found once a later release has added a key', async (t) => {
  const dir = writeFolder(t, {});
  const overrides = ['seed=1,2', `run.dir='${dir}'`, 'grpo.max_num_steps=0', 'grpo.val_at_end=false'];
  const first = await runSweep(await projectOf(t).plan(overrides));
  const later = projectOf(t, undefined, { properties: { added: { type: 'number', default: 0 } } });
  const second = await runSweep(await later.plan(overrides));
  t.not(second.points[0].config_hash, first.points[0].config_hash);
  t.same(second.points.map((point) => point.dir), first.points.map((point) => point.dir));
  t.has(await later.plan(['batch=[replay,dynamic_sampling],[dynamic_sampling,replay]']), { repeats: 0 }, 'another order is another point');
});

t.test('an abort ends the sweep, and leaves the rest pending', async (t) => {
  const controller = new AbortController();
  let rival;
  const { trained, plan } = projectOf(t, () => {
    rival ??= runSweep(planned).catch((error) => error);
    controller.abort(new Error('enough'));
  });
  const planned = await plan(['seed=1,2']);
  await t.rejects(runSweep(planned, { signal: controller.signal }), /enough/);
  t.match(await rival, { exitCode: 2, message: /is in use by process/ }, 'the same command could not join it');
  const record = readJson(planned.dir, 'sweep.json');
  t.same([record.status, statuses(record), trained], ['interrupted', ['interrupted', 'pending'], [1]]);
  t.equal(readJson(planned.dir, record.points[0].dir, 'summary.json').status, 'interrupted');
});

t.test('every point is checked before the first runs', async (t) => {
  const { cwd, plan } = projectOf(t);
  await t.rejects(plan(['seed=1,2', 'optimizer.lr=0.1,-1']), /optimizer.lr must be .*\(in the point seed=1 optimizer.lr=-1 and 1 other\)/);
  await t.rejects(plan(['grpo.num_generations_per_prompt=2,1']), /in the point grpo.num_generations_per_prompt=1\)/);
  await t.rejects(plan(['seed=1,2', 'run.dir=out/${seed}']), /run.dir differs/);
  await t.rejects(plan(['seed=range(0)']), /no points/);
  t.same(readdirSync(cwd), ['counter.yaml']);
  t.has(await plan(['seed=1,1,2']), { repeats: 1, points: { length: 2 } });
});

t.test('a value cannot name a path', async (t) => {
  const { cwd, plan } = projectOf(t);
  const values = ['"../../up"', `"C:\\a*?${'é/'.repeat(300)}"`];
  const overrides = [`vars.note=${values}`, 'grpo.max_num_steps=0', 'grpo.val_at_end=false', "run.dir='it\\'s \\${here}'"];
  const { points } = await runSweep(await plan(overrides));
  t.same(readdirSync(join(cwd, "it's ${here}")).sort(), [...points.map(({ dir }) => dir), 'sweep.json'].sort());
  for (const { dir } of points) t.match(dir, /^vars\.note=[\w.-]{1,100}$/);
  t.same(readdirSync(cwd).sort(), ['counter.yaml', "it's ${here}"]);
});

t.test('a folder that is not this kind of sweep is left alone', async (t) => {
  const { plan } = projectOf(t);
  for (const [name, text, message] of [['sweep.json', '{"format": 2}', /format 1/], ['recipe.lock.yaml', '', /a single run/]]) {
    const dir = writeFolder(t, { [name]: text });
    await t.rejects(runSweep({ ...(await plan(['seed=1,2'])), dir }), message);
    t.same([readdirSync(dir), readFileSync(join(dir, name), 'utf8')], [[name], text]);
  }
});

// format-1/ was written by the first version of sweeps. It must stay as it is: later versions have to read it.
t.test('a sweep of format 1 is still printed and reported, and its finished points are still found', async (t) => {
  const dir = writeFolder(t, {});
  cpSync(join(import.meta.dirname, 'format-1'), dir, { recursive: true });
  const old = readJson(dir, 'sweep.json');
  t.match(sweepText(old, dir), /^counter: 2 of 2 points completed\n.*\n +all +2 +[\d.]+ \[/);
  t.same(readRuns([dir]).map(({ summary }) => summary.steps), [1, 1]);
  const { trained, plan: planOf } = projectOf(t);
  const plan = { ...(await planOf(old.overrides)), dir };
  t.hasStrict(await runSweep(plan), { ...old, points: old.points.map((point) => omit(point, 'config_hash')) });
  t.same(trained, []);
  writeFileSync(join(dir, old.points[0].dir, 'summary.json'), '{"format": 1, "sta');
  const { points } = await runSweep(plan);
  t.same([trained, points[0].dir], [[1], old.points[0].dir], 'a damaged summary is no result');
});

t.test("the interval is Student's", async (t) => {
  // The 97.5th percentiles for 1, 2, 3, 4, 9 and 30 degrees of freedom, from tables.
  for (const [count, quantile] of [[2, 12.706], [3, 4.303], [4, 3.182], [5, 2.776], [10, 2.262], [31, 2.042]]) {
    // One value of `count` among zeros has the mean 1 and the standard error 1.
    const { mean, interval } = meanInterval([count, ...Array(count - 1).fill(0)]);
    t.same([mean, ...interval.map((end) => Number(Math.abs(end - 1).toFixed(3)))], [1, quantile, quantile]);
  }
  t.strictSame(meanInterval([0.5]), { mean: 0.5, interval: null });
});

t.test('points that differ only in their seed share a row', async (t) => {
  const point = (overrides, after) => {
    return { overrides, status: 'completed', figures: { before: 0.25, after, gain: after - 0.25, mean_reward: null } };
  };
  const points = [0.5, 0.6, 0.7].flatMap((after, seed) => {
    return [point([`seed=${seed}`, 'a=1'], after), point([`seed=${seed}`, 'a=2'], after + 0.3)];
  });
  const rows = sweepText({ recipe: 'r', points, groups: groupsOf(points) }, 'there').split('\n').slice(2, 4);
  // 4.303 × 10 / √3 = 24.8 points
  t.same(rows.map((row) => row.trim().split(/ {2,}/)), [
    ['a=1', '3', '25.0 [25.0, 25.0]', '60.0 [35.2, 84.8]', '+35.0 [+10.2, +59.8]'],
    ['a=2', '3', '25.0 [25.0, 25.0]', '90.0 [65.2, 100.0]', '+65.0 [+40.2, +89.8]'],
  ]);
});

t.test('a setting has no mean after training if a check stopped one of its seeds, and masked episodes widen its gain', async (t) => {
  const point = (seed, gain, down = 0) => {
    const figures = { before: 0.2, after: 0.2 + gain, gain, masked_spread: { gain: [down, 0], reward_gain: [0, 0] } };
    return { overrides: [`seed=${seed}`], status: 'completed', figures };
  };
  const gains = [0.3, 0.31, 0.32];
  const [clear, masked] = [0, 0.3].map((down) => groupsOf(gains.map((gain, seed) => point(seed, gain, down)))[0].gain);
  t.ok(clear.interval[0] > 0.28 && masked.interval[0] < 0 && masked.mean === clear.mean);
  const [group] = groupsOf([point(0, 0.3), point(1, 0.3), { overrides: ['seed=2'], status: 'stopped' }]);
  t.hasStrict(group, { completed: 2, seeds: 3, before: { mean: 0.2 }, after: null, gain: null });
});
