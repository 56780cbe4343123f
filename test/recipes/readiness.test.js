// What a paper's recipe lacks is said before any weights are read.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { checkRecipe } from '#core/recipe/check/index.js';
import { loadRecipe } from '#core/recipe/load.js';
import { examine } from '#core/run/doctor/doctor.js';
import { allFindings } from '#core/run/doctor/findings.js';
import { runRecipe } from '#core/run/run.js';
import { builtins } from '#plugins/index.js';
import { jsonServer } from '../support/json-server.js';

const load = (name, ...overrides) => loadRecipe(name, overrides, { plugins: builtins });
const ROW = '{"responses_create_params": {"input": "Hello"}}\n';

/** nemo-gridsim on a Gym server, with no test_file. */
async function untestable(t, dir, ...overrides) {
  const { url } = await jsonServer(t, () => ({ reward: 0 }));
  const env = `env={plugin:nemo_gym,url:"${url}",train_file:${JSON.stringify(join(dir, 'rows.jsonl'))}}`;
  return load('nemo-gridsim', 'scale=smoke', '~stages.warm_start', 'backend.threads=1', env, ...overrides);
}

t.test('paper scale does not fall back to the CPU', async (t) => {
  for (const name of ['da-grpo', 'dr-zero', 'openadapt-grpo', 'nemo-gridsim']) {
    const { stages } = await load(name, 'scale=paper');
    t.same([...new Set(stages.map(({ config }) => config.backend.device))], ['cuda'], name);
  }
});

t.test('a file of tasks that is not there is an obstacle', async (t) => {
  const { url } = await jsonServer(t, () => ({}));
  for (const [key, name, ...overrides] of [
    ['env.test_file', 'nemo-gridsim', 'scale=smoke'],
    ['env.train_file', 'nemo-gridsim', 'scale=smoke', `env={plugin:nemo_gym,url:"${url}"}`],
    ['env.train_tasks', 'openadapt-grpo', 'scale=paper', `env.url="${url}"`, `env.evaluate_url="${url}"`],
  ]) {
    const { obstacles } = await checkRecipe(await load(name, ...overrides, `${key}=absent.json`));
    t.match(obstacles, [{ message: `${key} names absent.json, which does not exist` }], key);
  }
});

t.test('a supervised stage on an env with no demonstrations is refused by the checks', async (t) => {
  const refusals = async (...overrides) => {
    const { errors } = await checkRecipe(await load('nemo-gridsim', 'scale=smoke', ...overrides));
    return errors.map(({ message }) => message).filter((message) => message.includes('demonstrations'));
  };
  const { url } = await jsonServer(t, () => ({}));
  const envs = { nemo_gym: `,url:"${url}"`, waa: `,url:"${url}",evaluate_url:"${url}"`, osworld: '', mobilegym: '', search: '' };
  for (const [name, options] of Object.entries(envs)) {
    const env = `env={plugin:${name}${options}}`;
    t.match(await refusals(env), { length: 1, 0: `env ${name} gives none` }, name);
    t.same([await refusals(env, '~stages.warm_start'), await refusals(`stages.grpo.${env}`)], [[], []], 'both remedies work');
  }
});

t.test('an empty split is refused before the weights are looked for', async (t) => {
  const dir = t.testdir({ 'rows.jsonl': ROW });
  const model = join(dir, 'model');
  cpSync(join(packageRoot, 'models/gridsim-base'), model, { recursive: true, filter: (path) => !path.endsWith('.safetensors') });
  const recipe = await untestable(t, dir, `policy.model_name=${JSON.stringify(model)}`, `run.dir=${JSON.stringify(join(dir, 'run'))}`);
  await t.rejects(runRecipe(recipe), { exitCode: 2, message: /gives no test task/ });
});

t.test('and the doctor finds it, though its dry run has no evaluation', async (t) => {
  const exam = await examine(await untestable(t, t.testdir({ 'rows.jsonl': ROW })));
  t.match(allFindings(exam).filter(({ grade }) => grade === 'fatal'), [{ text: /gives no test task/ }]);
});

t.test('a device that is not there is a finding of the doctor', async (t) => {
  const device = process.platform === 'win32' ? 'coreml' : 'dml';
  const { findings } = await examine(await load('nemo-gridsim', 'scale=smoke', `backend.device=${device}`));
  const fatal = findings.filter(({ grade }) => grade === 'fatal');
  t.match(fatal, { length: 1, 0: { topic: 'machine', text: `backend.device is ${device}` } });
});
