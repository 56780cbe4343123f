// What the services make of these loggers' output is tested in test/slow/loggers.test.js.
import { join } from 'node:path';
import { definePlugin, run } from 'recipe-rl';
import t from 'tap';
import mlflow from '#plugins/logger/mlflow.js';
import { counterPlugins, readJsonLines, writeCounterRecipe } from '../../support/counter-recipe.js';
import { jsonServer } from '../../support/json-server.js';
import { optionsOf } from '../../support/plugin-options.js';

t.setTimeout(300_000);

t.test('loggers that fail stop neither training nor each other, and show no secret', async (t) => {
  const root = t.testdir();
  const token = (process.env.MLFLOW_TRACKING_TOKEN = 'a-secret-token');
  const server = await jsonServer(t, ({ headers }, response) => void response.writeHead(401).end(`refused: ${headers.authorization}`));
  const seen = [];
  const own = (name, log) => definePlugin({ slot: 'logger', name, schema: { type: 'object' }, create: () => ({ log }) });
  const plugins = [...counterPlugins(), own('broken', () => JSON.parse('')), own('sound', (step, values) => seen.push([step, values]))];
  const logger = { broken: {}, mlflow: { url: server.url }, wandb: { python: join(root, 'no-python') }, sound: {} };
  const progress = { text: '', write: (text) => (progress.text += text) };
  const file = writeCounterRecipe(root, { logger, grpo: { val_at_start: false } });
  const { dir, summary } = await run(file, [`run.dir='${join(root, 'run')}'`], { plugins, progress });

  t.match(summary, { status: 'completed', steps: 2 });
  t.match(progress.text, 'logger broken failed');
  t.match(progress.text, /logger mlflow failed: .*status 401/);
  t.match(progress.text, /logger wandb failed: .*cannot run .*no-python.*\n.*logger.wandb.python/);
  t.equal(server.requests[0].headers.authorization, `Bearer ${token}`);
  t.notMatch(progress.text, token);
  const trained = readJsonLines(dir, 'metrics.jsonl').map((line) => [line.step, { 'train/reward_mean': line.reward_mean }]);
  t.hasStrict(seen, [...trained, [2, { 'eval/success_rate': summary.eval.after.success_rate }]]);
});

t.test('MLflow gets a tag for each setting that a resumption changes', async (t) => {
  const [params, tags] = [[], new Map()];
  const server = await jsonServer(t, ({ body }) => {
    params.push(...(body?.params ?? []));
    for (const tag of body?.tags ?? []) tags.set(tag.key, tag);
    const info = { run_id: 'r', lifecycle_stage: 'active' };
    return { experiment: { experiment_id: '1' }, run: { info, data: { params, tags: [...tags.values()] } } };
  });
  const dir = t.testdir();
  for (const [step, lr] of [[0, 1], [2, 1], [4, 0.5], [6, 0.5], [8, 1]]) {
    const logger = mlflow.create(optionsOf(mlflow, { url: server.url }));
    await logger.open({ dir, recipe: 'r', stage: 'train', step, config: { seed: 1, optimizer: { lr } } });
    await logger.dispose();
  }
  t.same(params, [{ key: 'train.seed', value: '1' }, { key: 'train.optimizer.lr', value: '1' }]);
  t.same([...tags.values()], [{ key: 'changed.train.optimizer.lr', value: '"1" from step 9\n"0.5" from step 5' }]);
});
