import { cpSync, mkdirSync, readFileSync, realpathSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { loadRecipe } from '#core/recipe/load.js';
import { LockFile } from '#core/recipe/lock-file.js';
import { inRunDirectory } from '#core/recipe/run-directory.js';
import { trainedSource } from '#core/run/checkpoints/locate.js';
import { hashOf } from '#core/run/sweep/plan.js';
import { builtins } from '#plugins/index.js';
import { writeFolder } from '../../support/config-files.js';

const start = process.cwd();
const options = { plugins: builtins };
const plugin = (owner, name = 'judge') => `export default {
  slot: 'reward', name: '${name}', owner: '${owner}', create: () => ({}),
  schema: { type: 'object', properties: { rubric: { type: 'string' }, word: { type: 'string' }, store: { type: 'string' } } },
};`;
const RECIPE = `recipe: 1
policy: {model_name: ./model}
env: {plugin: dataset, train_file: d.csv, test_file: '\${recipe.dir:}/t.csv'}
agent: chat
reward: {plugin: judge, rubric: rubric.txt, word: model}
`;

/** A project with a run in `runs/first`, and another with files of the same names, which is the working directory. */
async function projects(t) {
  const files = (owner) => ({
    [`${owner}/package.json`]: `{"recipe": {"plugins": ["./judge.mjs", "./${owner}.mjs"]}}`,
    [`${owner}/judge.mjs`]: plugin(owner),
    [`${owner}/${owner}.mjs`]: plugin(owner, owner),
    [`${owner}/r.yaml`]: RECIPE,
    ...Object.fromEntries(['d.csv', 't.csv', 'rubric.txt', 'model/config.json'].map((name) => [`${owner}/${name}`, owner])),
  });
  const root = realpathSync(writeFolder(t, { ...files('home'), ...files('other'), 'home/only.txt': 'home', 'empty/package.json': '{}' }));
  t.teardown(() => process.chdir(start));
  const at = (...path) => join(root, ...path);
  process.chdir(at('home'));
  mkdirSync('runs/first/checkpoints/step-1', { recursive: true });
  const recipe = await loadRecipe('r.yaml', [], options);
  new LockFile(at('home/runs/first'), recipe).addStage('train', { plugins: { 'reward/judge': 'sha256:0' } });
  process.chdir(at('other'));
  return { at, recipe };
}

function opened(ref, ...overrides) {
  return inRunDirectory(ref, options, async (path) => {
    const recipe = await loadRecipe(path.replace(/.checkpoints.step-1$/, ''), overrides, options);
    const { owner } = recipe.plugins.findLast(({ name }) => name === recipe.config.reward.plugin);
    return { ...recipe.config, recipe, owner, cwd: process.cwd() };
  });
}

t.test("a run folder, its lock file and its checkpoint have the run's directory, plugins and settings", async (t) => {
  const { at, recipe } = await projects(t);
  for (const ref of ['', '/recipe.lock.yaml', '/checkpoints/step-1']) {
    const run = await opened(`../home/runs/first${ref}`);
    t.same([run.cwd, run.owner, hashOf(run.recipe), process.cwd()], [at('home'), 'home', hashOf(recipe), at('other')]);
  }
  t.equal((await opened('../home/runs/first', 'reward=other')).owner, 'other', "an override may name the present project's plugin");
  t.equal((await opened('../home/r.yaml')).cwd, at('other'), 'a recipe stays');
});

t.test("an override's path starts where it is typed", async (t) => {
  const { at, recipe } = await projects(t);
  const run = '../home/runs/first';
  process.env.TEST_ROWS = 'rows.csv';
  const typed = ['env.train_file=d.csv', 'env.test_file=${env.train_file}', 'env.val_file=${oc.env:TEST_ROWS}', 'run.dir=out'];
  const more = ['reward.rubric=rubric.txt', 'reward.word=model', 'policy.model_name=model', 'agent.system_prompt=${recipe.text:t.csv}'];
  t.hasStrict(await opened(run, ...typed, ...more), {
    env: { train_file: at('other/d.csv'), test_file: at('other/d.csv'), val_file: at('other/rows.csv') },
    run: { dir: at('other/out') },
    reward: { rubric: at('other/rubric.txt'), word: 'model' },
    policy: { model_name: at('other/model') },
    agent: { system_prompt: 'other' },
  });
  t.hasStrict(await opened(run, 'reward.rubric=only.txt', 'policy.model_name=owner/hub-model-1.5', 'reward.word=../home/only.txt'), {
    reward: { rubric: at('other/only.txt'), word: 'only.txt' },
    policy: { model_name: 'owner/hub-model-1.5' },
  });
  t.hasStrict(await opened(run, 'reward.store=grocer', 'executor=bullmq', 'executor.store=blobs'), {
    reward: { store: 'grocer' },
    executor: { store: at('other/blobs') },
  });
  const own = await opened(run, 'env.train_file=../home/d.csv', 'policy.model_name=../home/model', 'env.test_file=../home/t.csv');
  t.equal(hashOf(own.recipe), hashOf(recipe), "the run's own files are no change");
});

t.test('a project that is copied or moved has its own files', async (t) => {
  const { at } = await projects(t);
  cpSync(at('home'), at('copy'), { recursive: true });
  const copied = await opened('../copy/runs/first');
  t.same([copied.cwd, copied.env.test_file], [at('copy'), at('copy/t.csv')]);
  const checkpoint = { dir: at('copy/runs/first/checkpoints/step-1'), record: { stage: 'train', base: { name: at('home/model') } } };
  t.equal(trainedSource(copied.recipe, checkpoint).name, './model');
  rmSync(at('home'), { recursive: true });
  renameSync(at('copy'), at('empty/moved'));
  t.equal((await opened('../empty/moved/runs/first')).env.test_file, at('empty/moved/t.csv'));
});

t.test('a run or a lock file that is moved alone still finds its project', async (t) => {
  const { at } = await projects(t);
  cpSync(at('home/runs/first/recipe.lock.yaml'), at('home/kept.yaml'));
  cpSync(at('home'), at('clone'), { recursive: true });
  t.equal((await opened('../clone/kept.yaml')).cwd, at('clone'));
  renameSync(at('home/runs/first'), at('empty/archived'));
  t.equal((await opened('../empty/archived')).cwd, at('home'));
  rmSync(at('home'), { recursive: true });
  t.equal((await opened('../empty/archived')).cwd, at('other'), 'with the project gone, it is the present directory');
});

t.test('a lock file that records no directory has the present one, or else one above it', async (t) => {
  const { at } = await projects(t);
  const file = at('home/runs/first/recipe.lock.yaml');
  writeFileSync(file, readFileSync(file, 'utf8').replace(/^ {2}directory:\n( {4}.*\n)+/m, ''));
  process.chdir(at('empty'));
  t.match(await opened(file), { cwd: at('home'), owner: 'home' });
  writeFileSync(file, readFileSync(file, 'utf8').replace('reward/judge', 'reward/success'));
  process.chdir(at('other'));
  t.equal((await opened(file)).cwd, at('other'));
});

t.test('runs of one process that need two directories are refused', async (t) => {
  const { at } = await projects(t);
  const inside = (outer, inner) => inRunDirectory(outer, options, () => opened(inner));
  await t.rejects(inside('r.yaml', at('home/runs/first')), /needs the working directory .*home: another run/);
  await t.rejects(inside('../home/runs/first', 'r.yaml'), /another run of this process works in/);
  t.equal(process.cwd(), at('other'));
});

t.test('runs of one process that need the same directory share it, until the last has ended', async (t) => {
  const { at } = await projects(t);
  const run = '../home/runs/first';
  const first = opened(run);
  const second = inRunDirectory(run, options, async () => {
    const { cwd } = await first;
    return [cwd, process.cwd(), (await opened(run)).owner];
  });
  t.same([await second, process.cwd()], [[at('home'), at('home'), 'home'], at('other')]);
});
