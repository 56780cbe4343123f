import { definePlugin, run } from 'recipe-rl';
import t from 'tap';
import { counterPlugins, readJsonLines, writeCounterRecipe } from '../../../support/counter-recipe.js';

const loggerOf = (name, logger) => definePlugin({ slot: 'logger', name, schema: {}, create: () => logger });

t.test('loggers get every step and evaluation, no secret, and cannot stop a run', async (t) => {
  process.env.LOGGER_TOKEN = 'hunter2';
  const [calls, late] = [[], []];
  let attempts = 0;
  const record = (name) => (...args) => void calls.push([name, ...args]);
  const plugins = [
    ...counterPlugins(),
    loggerOf('good', { open: record('open'), log: record('log'), close: record('close') }),
    loggerOf('bad', { log: () => Promise.reject(new Error('no route')), close: () => JSON.parse('') }),
    loggerOf('late', { open: async () => ++attempts > 2 || Promise.reject(new Error('not yet')), log: (step) => void late.push(step) }),
  ];
  const root = t.testdir();
  const file = writeCounterRecipe(root, { logger: ['good', 'bad', 'late'], vars: { login: '${oc.env:LOGGER_TOKEN}' } });
  const { dir, summary } = await run(file, [`run.dir='${root}/run'`], { plugins });

  t.same(calls.map(([name, step]) => (name === 'log' ? step : name)), ['open', 0, 1, 2, 2, 'close']);
  t.match(calls[0][1], { dir, recipe: 'counter', stage: 'train', step: 0, config: { vars: { login: /oc\.env/ } } });
  t.equal(calls[3][2]['train/sampled_entropy'], readJsonLines(dir, 'metrics.jsonl')[1].sampled_entropy);
  t.equal(calls[4][2]['eval/by_tag/odd/1/episodes'], 12);
  t.same([summary.status, calls.at(-1)[1], late], ['completed', 'completed', [1, 2, 2]]);
  t.match(summary.warnings.join('\n'), /logger bad failed: no route/);
});
