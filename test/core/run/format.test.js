// format-1/ was written by the first version of the run folder. It must stay as it is: later versions have to read it.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import isPlainObject from 'lodash/isPlainObject.js';
import mapValues from 'lodash/mapValues.js';
import omit from 'lodash/omit.js';
import { run } from 'recipe-rl';
import t from 'tap';
import { parse } from 'yaml';
import { loadRecipe } from '#core/recipe/load.js';
import { reportOf } from '#core/report/index.js';
import { readRuns } from '#core/report/read.js';
import { filesUnder } from '#core/run/disk.js';
import { evaluateRecipe } from '#core/run/evaluate.js';
import { keptTasks } from '#core/run/generated.js';
import { lockedRevision } from '#core/run/lock.js';
import { resumeRun } from '#core/run/resume.js';
import { summaryText } from '#core/run/result-text.js';
import { builtins } from '#plugins/index.js';
import { counterPlugins, readJson, readJsonLines } from '../../support/counter-recipe.js';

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

t.test('its summary still makes a closing table', async (t) => {
  const lines = summaryText(readJson(old, 'summary.json'), 'there').split('\n');
  t.match(lines[0], /^counter: 1 step and 1 optimizer update in /);
  t.same(lines.slice(1, 6).map((line) => line.trim().split(/ {2,}/)).map((cells) => cells.slice(0, 3)), [
    ['success', 'episodes', 'before'],
    ['count', '24', '0.0% [0.0, 13.8]'],
    ['odd: 0', '12', '0.0% [0.0, 24.2]'],
    ['odd: 1', '12', '0.0% [0.0, 24.2]'],
    ['all tasks', '24', '0.0% [0.0, 13.8]'],
  ]);
});

t.test('a run with a checkpoint of format 1 is reported, evaluated and resumed', async (t) => {
  const dir = t.testdir();
  cpSync(join(old, 'checkpointed'), dir, { recursive: true });
  t.match(await reportOf(readRuns([dir])), /Success after[^]*"label":"Before training"/);
  const { summary: evaluated } = await evaluateRecipe(dir, [], load);
  t.hasStrict(evaluated.eval.after, readJson(dir, 'summary.json').eval.after);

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
    const dir = edited(t, name, (text) => text.replace(/(format"?: ?)1/, '$12'));
    const contents = () => filesUnder(dir).map((file) => [file, readFileSync(join(dir, file), 'latin1')]);
    const [before, refusal] = [contents(), { exitCode: 2, message: /is in format 2, but this version reads format 1\n {2}update recipe/ }];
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
