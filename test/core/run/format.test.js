// format-1/ was written by the first version of the run folder. It must stay as it is: later versions have to read it.
import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import isPlainObject from 'lodash/isPlainObject.js';
import mapValues from 'lodash/mapValues.js';
import omit from 'lodash/omit.js';
import pick from 'lodash/pick.js';
import { definePlugin, run } from 'recipe-rl';
import t from 'tap';
import { parse } from 'yaml';
import { filesUnder } from '#core/base/disk.js';
import { loadRecipe } from '#core/recipe/load.js';
import { lockedRevision } from '#core/recipe/lock-file.js';
import { evaluateRecipe } from '#core/run/evaluate.js';
import { keptTasks } from '#core/run/folder/generated-tasks.js';
import { readSummary } from '#core/run/folder/summary.js';
import { reportOf } from '#core/run/report/page.js';
import { readRuns } from '#core/run/report/read.js';
import { summaryText } from '#core/run/result-text.js';
import { resumeRun } from '#core/run/resume.js';
import { builtins } from '#plugins/index.js';
import { counterPlugins, readJson, readJsonLines } from '../../support/counter-recipe.js';
import { counterEnv, taskOf } from '../../support/fake-trainer.js';

const old = join(import.meta.dirname, 'format-1');
const load = (ref, overrides) => loadRecipe(ref, overrides, { plugins: [...builtins, ...counterPlugins()] });

/** Its keys and the types of their values. Which endings occur is chance. */
function shapeOf(value, key) {
  if (Array.isArray(value) && key !== 'warnings') return value.map((item) => shapeOf(item));
  return isPlainObject(value) && key !== 'endings' ? mapValues(value, shapeOf) : typeof value;
}

t.test('a lock file of format 1 still runs, and the run keeps every field of that format', async (t) => {
  const { dir } = await run(join(old, 'recipe.lock.yaml'), [`run.dir='${t.testdir()}'`], { plugins: counterPlugins() });
  t.has(shapeOf(readJson(dir, 'summary.json')), shapeOf(readJson(old, 'summary.json')));
  t.has(shapeOf(readJsonLines(dir, 'metrics.jsonl')), shapeOf(readJsonLines(old, 'metrics.jsonl')));
});

t.test('it gives each key the value that it has there, and takes no guard that it does not name', async (t) => {
  for (const dir of [old, join(old, 'checkpointed'), join(old, 'evaluation')]) {
    const written = omit(parse(readFileSync(join(dir, 'recipe.lock.yaml'), 'utf8')), 'lock', 'recipe');
    const { config } = await load(dir, []);
    t.hasStrict(config, written);
    t.same(Object.keys(config.guard), Object.keys(written.guard ?? {}));
  }
});

t.test('an evaluation and generated tasks of format 1 are read', async (t) => {
  t.match(await reportOf(readRuns([join(old, 'evaluation')])), /Success after[^]*"label":"After training"[^]*Each task/);
  const tasks = await keptTasks(join(old, 'tasks.jsonl'), t.fail);
  t.strictSame(tasks, [{ id: 'proposed/0', template: 'count', maxSteps: 4, data: { target: 2 } }]);
});

t.test('generated tasks may have been saved by an editor, and a line that is no task is named', async (t) => {
  const line = readFileSync(join(old, 'tasks.jsonl'), 'utf8').trim();
  const dir = t.testdir({ saved: `\ufeff${line}\r\n\r\n`, cut: `${line}\n${line.slice(0, -5)}\n` });
  t.strictSame(await keptTasks(join(dir, 'saved'), t.fail), await keptTasks(join(old, 'tasks.jsonl'), t.fail));
  await t.rejects(keptTasks(join(dir, 'cut'), t.fail), { exitCode: 2, message: /cut:2 {2}is not a task.*\n {2}restore the file/ });
});

t.test('what its stages learnt from is told by their objective', async (t) => {
  const lock = readFileSync(join(old, 'recipe.lock.yaml'), 'utf8').replace('objective:\n  plugin: grpo', 'objective:\n  plugin: sft');
  const supervised = t.testdir({ 'recipe.lock.yaml': lock, 'summary.json': readFileSync(join(old, 'summary.json')) });
  t.same([old, supervised].map((dir) => readSummary(dir).stages[0].learns_from), ['rollouts', 'demonstrations']);
});

t.test('its summary still makes the closing lines', async (t) => {
  const lines = summaryText(readSummary(old), 'there', ['odd']).split('\n');
  t.match(lines[0], /^counter: 1 step and 1 optimizer update in /);
  t.same(lines.slice(2, 5).map((line) => line.trim().split(/ {2,}/).slice(0, 2)), [
    ['success', '0.0% [0.0, 13.8]'],
    ['odd: 0, 12 episodes', '0.0% [0.0, 24.2]'],
    ['odd: 1, 12 episodes', '0.0% [0.0, 24.2]'],
  ]);
});

t.test('its figures are converted: masked episodes count, and no best is named that test tasks chose', async (t) => {
  const dir = join(t.testdir(), 'run');
  cpSync(join(old, 'masked'), dir, { recursive: true });
  const stored = readJson(dir, 'summary.json');
  t.hasStrict(stored, { best: { metric: 'val:success_rate' }, eval: { after: { success_rate: 1, episodes: 3, masked: 2 } } });
  const after = { success_rate: 0.6, mean_reward: 0.6, episodes: 5, masked: 2, by_template: { row: { success_rate: 0.6 } } };
  const converted = { format: 2, best: null, eval: { after, periodic: [{ step: 1, split: 'test', success_rate: 0.6 }] } };
  t.hasStrict(readSummary(dir), converted);
  t.hasStrict(readSummary(dir).eval.gain, { pairs: 5, masked: 2 });
  rmSync(join(dir, 'episodes'), { recursive: true });
  t.hasStrict(readSummary(dir), converted, 'also without the outcomes');
  t.equal(readSummary(dir).eval.gain, null);
});

t.test('a gain of format 1 is dropped if the reward changed on the way', async (t) => {
  const warning = "since the run's lock file was written, the code of the plugin reward.file has changed";
  const dir = edited(t, 'summary.json', (text) => JSON.stringify({ ...JSON.parse(text), warnings: [warning] }));
  t.same([readSummary(join(old, 'checkpointed')).eval.gain.pairs, readSummary(dir).eval.gain], [24, null]);
});

t.test('a lock file of format 1 keeps its splits, and names no best', async (t) => {
  const overrides = [`run.dir='${t.testdir()}'`, 'grpo.val_period=1', 'grpo.max_num_steps=2'];
  const { summary } = await run(join(old, 'recipe.lock.yaml'), overrides, { plugins: counterPlugins() });
  t.hasStrict(summary, { best: null, eval: { periodic: [{ step: 1, split: 'test', episodes: 24 }] } });
});

t.test("a checkpoint of format 1 is not tested on its run's training tasks", async (t) => {
  const dir = t.testdir();
  cpSync(join(old, 'checkpointed'), dir, { recursive: true });
  const create = ({ mixed }) => {
    const tasks = async () => ({ train: mixed ? [] : [taskOf('train0')], test: [taskOf(mixed ? 'train0' : 'test0'), taskOf('test1')] });
    return { ...counterEnv(), tasks };
  };
  const env = definePlugin({
    slot: 'env',
    name: 'counter',
    schema: { properties: { mixed: { type: 'boolean', default: false } } },
    create,
  });
  const loadMixed = (ref, overrides) => loadRecipe(ref, overrides, { plugins: [...builtins, env, counterPlugins()[1]] });
  const left = { episodes: 1, left_out: 1 };
  t.hasStrict((await evaluateRecipe(dir, ['env.mixed=true'], loadMixed)).summary.eval.after, left);
  const restoring = ['env.mixed=true', `lora.restore_from='${dir}/checkpoints/step-1'`, `run.dir='${dir}/evals/restored'`];
  const { before } = (await evaluateRecipe(join(dir, 'recipe.lock.yaml'), [...restoring, 'data.test_on_train=false'], loadMixed)).summary
    .eval;
  t.hasStrict(before, { ...left, unchecked: true }, "as another run's adapter; and these are not the tasks that its lock file has");
  await resumeRun(dir, ['grpo.max_num_steps=2'], loadMixed);
  t.hasStrict((await evaluateRecipe(dir, ['env.mixed=true'], loadMixed)).summary.eval.after, left, 'nor once it has gone on');
});

t.test('a run with a checkpoint of format 1 is reported, evaluated and resumed', async (t) => {
  const dir = t.testdir();
  cpSync(join(old, 'checkpointed'), dir, { recursive: true });
  t.match(await reportOf(readRuns([dir])), /Success after[^]*"label":"Before training"/);
  const { summary: evaluated } = await evaluateRecipe(dir, [], load);
  t.hasStrict(evaluated.eval.after, omit(readSummary(dir).eval.after, 'terms'));
  t.hasStrict(evaluated.eval.after, pick(readJson(dir, 'summary.json').eval.after, 'success_rate', 'interval', 'episodes', 'endings'));

  const { summary } = await resumeRun(dir, ['grpo.max_num_steps=2'], load);
  t.same([summary.status, readJsonLines(dir, 'metrics.jsonl').map(({ step }) => step)], ['completed', [1, 2]]);
  t.notMatch(summary.warnings.join(), /damaged|starts afresh/);
});

/** A copy of the checkpointed run, with one file edited. */
function edited(t, name, edit) {
  const dir = t.testdir();
  cpSync(join(old, 'checkpointed'), dir, { recursive: true });
  writeFileSync(join(dir, name), edit(readFileSync(join(dir, name), 'utf8')));
  return dir;
}

for (const name of ['recipe.lock.yaml', 'summary.json', 'metrics.jsonl', 'checkpoints/step-1/checkpoint.json']) {
  t.test(`a ${name} of a later format is refused, and nothing is written`, async (t) => {
    const dir = edited(t, name, (text) => text.replace(/(format"?: ?)1/, '$19'));
    const contents = () => filesUnder(dir).map((file) => [file, readFileSync(join(dir, file), 'latin1')]);
    const [before, refusal] = [
      contents(),
      { exitCode: 2, message: /is in format 9, but this version reads format [12]\n {2}update recipe/ },
    ];
    await t.rejects(resumeRun(dir, ['grpo.max_num_steps=2'], load), refusal);
    if (!name.startsWith('checkpoints')) t.throws(() => readRuns([dir]), refusal);
    t.ok(isDeepStrictEqual(contents(), before));
  });
}

t.test('a lock file keeps its facts when it is saved as JSON or UTF-16', async (t) => {
  for (const edit of [(text) => JSON.stringify(parse(text)), (text) => Buffer.from(`\ufeff${text}`, 'utf16le')]) {
    const dir = edited(t, 'recipe.lock.yaml', (text) => edit(text.replace('sha256: ', 'revision: abc\n        sha256: ')));
    t.equal(lockedRevision(join(dir, 'recipe.lock.yaml'), 'bundled:tiny-llama'), 'abc');
    t.equal(readRuns([dir])[0].config.optimizer.eps, 1e-8);
  }
});
