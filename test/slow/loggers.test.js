// What a run of two stages logged is read back from TensorBoard, from an MLflow server, and from the files of the W&B client.
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { run } from 'recipe-rl';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import mlflow from '#plugins/logger/mlflow.js';
import tensorboard from '#plugins/logger/tensorboard.js';
import { interpreter } from '#plugins/shared/python/process.js';
import { counterPlugins, readJsonLines, writeCounterRecipe } from '../support/counter-recipe.js';
import { localServer } from '../support/local-server.js';

t.setTimeout(1_200_000);
Object.assign(process.env, { WANDB_ERROR_REPORTING: 'false', MLFLOW_DISABLE_TELEMETRY: 'true' });
const python = interpreter(null);
const get = async (url) => (await fetch(url)).json();

function needs(name) {
  const found = spawnSync(python, ['-c', `import importlib.util as u; assert u.find_spec("${name}")`]).status === 0;
  return { skip: (process.platform === 'win32' || !found) && `needs POSIX, and ${name} in RECIPE_PYTHON` };
}

/** Gives the run folder, and the `[step, value]` of `train/loss`. */
async function train(t, root, logger) {
  const stages = { warm: { objective: 'sft', grpo: { val_at_end: false } }, rl: { loss: { entropy_coef: 0.01 } } };
  const file = writeCounterRecipe(root, { logger, stages, grpo: { val_at_start: false } });
  const progress = { text: '', write: (text) => (progress.text += text) };
  const { dir } = await run(file, [`run.dir='${join(root, 'first')}'`], { plugins: counterPlugins(), progress });
  t.notMatch(progress.text, /logger \w+ failed/);
  const losses = readJsonLines(dir, 'metrics.jsonl').map(({ step, loss }) => [step, loss]);
  t.equal(losses.length, 4);
  return { dir, losses };
}

t.test('TensorBoard', needs('tensorboard'), async (t) => {
  const root = t.testdir();
  const { losses } = await train(t, root, { tensorboard: {} });
  for (const [done, steps] of [[0, [1, 2, 3]], [1, [2]]]) {
    const logger = tensorboard.create({});
    await logger.open({ dir: join(root, 'resumed'), step: done });
    for (const step of steps) await logger.log(step, { 'train/损失': done });
    await sleep(5);
  }

  const url = await localServer(t, python, ['-m', 'tensorboard.main', '--logdir', root], '/data/runs');
  const scalars = async (name, tag) => {
    const query = new URLSearchParams({ run: `${name}/logs/tensorboard`, tag });
    // It answers before it has read the files.
    for (let tries = 0; tries < 100 && !(await fetch(`${url}/data/plugin/scalars/scalars?${query}`)).ok; tries++) await sleep(200);
    return (await get(`${url}/data/plugin/scalars/scalars?${query}`)).map(([, step, value]) => [step, value]);
  };
  t.strictSame(await scalars('first', 'eval/episodes'), [[4, 24]]);
  t.strictSame(await scalars('first', 'train/loss'), losses.map(([step, loss]) => [step, Math.fround(loss)]));
  t.strictSame(await scalars('resumed', 'train/损失'), [[1, 0], [2, 1]], 'steps that were taken again count once');
});

t.test('MLflow', needs('mlflow'), async (t) => {
  const root = t.testdir();
  const args = ['-m', 'mlflow', 'server', '--workers', '1', '--backend-store-uri', `sqlite:///${root}/mlflow.db`, '--no-serve-artifacts'];
  const url = await localServer(t, python, args, '/health', { MLFLOW_SERVER_ENABLE_JOB_EXECUTION: 'false' });
  const api = `${url}/api/2.0/mlflow`;
  const post = async (path, body) => {
    const request = { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
    return (await fetch(`${api}/${path}`, request)).json();
  };
  const { dir, losses } = await train(t, root, { mlflow: { url } });
  const { experiment } = await get(`${api}/experiments/get-by-name?experiment_name=counter`);
  const runs = async () => (await post('runs/search', { experiment_ids: [experiment.experiment_id] })).runs;
  const [{ info, data }, ...others] = await runs();
  t.strictSame([info.run_name, info.status, others], ['first', 'FINISHED', []]);
  const { metrics } = await get(`${api}/metrics/get-history?run_id=${info.run_id}&metric_key=train/loss`);
  t.strictSame(metrics.map(({ step, value }) => [step, value]), losses);
  const byKey = (items) => Object.fromEntries(items.map(({ key, value }) => [key, value]));
  t.hasStrict(byKey(data.params), { 'warm.objective.plugin': 'sft', 'rl.optimizer.lr': '0.003' });

  const resume = async () => {
    const logger = mlflow.create({ url, experiment: null, name: null, token_env: 'UNSET' });
    await logger.open({ dir, recipe: 'counter', stage: 'rl', config: { optimizer: { lr: 1 }, long: 'x'.repeat(9000) }, step: 4 });
    await logger.log(5, { 'eval/by_tag/../a+b (微信)/': 7 });
    await logger.close('interrupted');
    return runs();
  };
  const [resumed, ...more] = await resume();
  t.strictSame([resumed.info.status, more], ['KILLED', []], 'a resumed run, with another rate, is the same run');
  t.equal(byKey(resumed.data.metrics)['eval/by_tag/_/a_b _微信_/_'], 7);
  await post('runs/delete', { run_id: info.run_id });
  t.not((await resume())[0].info.run_id, info.run_id, 'unless that was deleted');
});

t.test('Weights & Biases, offline', needs('wandb'), async (t) => {
  const root = t.testdir();
  for (const name of ['CONFIG', 'CACHE', 'DATA']) process.env[`WANDB_${name}_DIR`] = join(root, name);
  const { dir, losses } = await train(t, root, { wandb: { mode: 'offline' } });
  const folder = join(dir, 'logs/wandb/wandb');
  const files = readdirSync(folder, { recursive: true }).filter((name) => /^offline-run.*\.wandb$/.test(name)).sort();
  const script = join(packageRoot, 'test/oracle/wandb_records.py');
  const { runs, config, history, exits } = JSON.parse(execFileSync(python, [script, ...files.map((name) => join(folder, name))]));
  t.hasStrict(runs, Array(2).fill({ id: runs[0].id, project: 'counter', name: 'first' }));
  t.strictSame(history.filter((row) => 'train/loss' in row).map((row) => [row.step, row['train/loss']]), losses);
  t.hasStrict(config, { warm: { objective: { plugin: 'sft' } }, rl: { optimizer: { lr: 0.003 } } });
  t.strictSame(exits, [0, 0]);
});
