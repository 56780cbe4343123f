// The package as a user gets it. It is packed from a copy of the work tree, so that no build here disturbs other tests.
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { compiler, root } from '../../scripts/programs.js';
import { writeFolder } from '../support/config-files.js';
import { startRecipe } from '../support/killed-run.js';
import { freePort } from '../support/local-server.js';
import { needsRedis, PHONE, sameRun, startRedis, startWorker } from '../support/queue.js';

const NOT_SOURCE = ['.git', 'node_modules', 'dist', 'runs', '.cache', '.tap'];
const INSTALL = ['install', '--no-audit', '--no-fund', '--prefer-offline'];

const CAPPED = `import { definePlugin, minimum } from 'recipe-rl';

export default definePlugin({
  slot: 'clipping',
  name: 'capped',
  schema: { type: 'object', additionalProperties: false, properties: { cap: { type: 'number', default: 2 } } },
  create: ({ cap }) => ({ objective: ({ ratio, advantage }) => minimum(ratio, cap).mul(advantage) }),
});
`;

// An expected error that does not come is itself an error, so types that fell back to `any` fail.
const TYPED = `import { definePlugin, evaluate, run } from 'recipe-rl';
import { compose, type Provenance } from 'recipe-rl/config';
import { imageFromRgb } from 'recipe-rl/env';
import type { Policy } from 'recipe-rl/experimental';
import { chat } from 'recipe-rl/plugins/agent';
import type { PocketOptions } from 'recipe-rl/schemas';

export const origin: Provenance | undefined = compose('a.yaml').origin('key');
// @ts-expect-error a config has no such format
compose('a.yaml').format('toml');
// @ts-expect-error a run's folder is text
export const dir: number = (await run('my-recipe')).dir;
// @ts-expect-error samples are counted
await evaluate('my-recipe', [], { samples: 'all' });
// @ts-expect-error an image has pixels
imageFromRgb(1, 1, 'red');
// @ts-expect-error a policy's context has a length
export const length: Policy['contextLength'] = 'long';
// @ts-expect-error the agent has no such option
chat.create({ prompt: '' }, {} as never);
// @ts-expect-error nor has the env
export type Size = PocketOptions['no_such_size'];
// @ts-expect-error a reward must score
definePlugin({ slot: 'reward', name: 'empty', schema: {}, create: () => ({}) });
// @ts-expect-error the config has no such key
definePlugin({ slot: 'lora', name: 'typed', schema: {}, create: (_, { config }) => config.grpo.steps });
`;

// A user's shell has none of what `npm run` tells its scripts about this checkout.
const inherited = Object.entries(process.env).filter(([name]) => !/^npm_(package_|lifecycle_|command|config_local_prefix)/i.test(name));
const env = { ...Object.fromEntries(inherited), ONNXRUNTIME_NODE_INSTALL: 'skip' };
const read = (...path) => readFileSync(join(...path), 'utf8');

function attempt(cwd, program, ...args) {
  const shell = process.platform === 'win32' && program === 'npm';
  return spawnSync(program, shell ? args.map((arg) => `"${arg}"`) : args, { cwd, env, shell, encoding: 'utf8' });
}

function run(cwd, program, ...args) {
  const { status, error, stdout, stderr } = attempt(cwd, program, ...args);
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed in ${cwd}\n${error?.message ?? stdout + stderr}`);
  return stdout;
}

const folder = writeFolder(t, {});
const source = join(folder, 'source');
cpSync(root, source, { recursive: true, filter: (path) => !NOT_SOURCE.includes(relative(root, path)) });
const git = (...args) => run(source, 'git', '-c', 'user.name=Test', '-c', 'user.email=test@example.invalid', ...args);
git('init', '--quiet');
git('add', '--all');
git('commit', '--quiet', '--no-gpg-sign', '--no-verify', '--message', 'The work tree');
// A link for each entry. `npm pack` runs `npm ci` if they are stale, which through a link to the whole folder would empty the checkout's.
mkdirSync(join(source, 'node_modules'));
for (const entry of readdirSync(join(root, 'node_modules'), { withFileTypes: true })) {
  const [from, to] = [root, source].map((dir) => join(dir, 'node_modules', entry.name));
  if (entry.isFile()) cpSync(from, to);
  else symlinkSync(from, to, 'junction');
}

function checkTypes(t, project) {
  // Of the checkout's type packages, a user has only Node's.
  const typeRoot = join(project, 'types');
  mkdirSync(typeRoot);
  symlinkSync(join(root, 'node_modules/@types/node'), join(typeRoot, 'node'), 'junction');
  writeFileSync(join(project, 'typed.mts'), TYPED);
  const strict = ['--noEmit', '--strict', '--checkJs', '--target', 'es2022', '--module', 'nodenext', '--typeRoots', typeRoot];
  const { status, stdout } = attempt(project, process.execPath, compiler, ...strict, 'typed.mts', 'plugins/step_cost.mjs');
  t.strictSame({ status, stdout }, { status: 0, stdout: '' }, 'the types of every entry point resolve');
}

function checkInstall(t, name, specifier) {
  const project = join(folder, name);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{"private": true}\n');
  run(project, 'npm', ...INSTALL, specifier);
  const recipe = (...args) => run(project, 'npm', 'exec', '--no', '--', 'recipe', ...args);

  t.match(recipe('init'), /Next:\n {2}npx recipe run my-recipe scale=smoke\n$/, 'recipe init');
  writeFileSync(join(project, 'plugins/capped.mjs'), CAPPED);
  const settings = join(project, 'recipe.config.yaml');
  writeFileSync(settings, read(settings).replace('plugins:\n', '$&  - ./plugins/capped.mjs\n'));
  t.match(recipe('schema'), '"capped"', "recipe schema has the user's plugins");

  for (const [dir, ...args] of [['built-in', 'mobilegym-sim2real'], ['own', 'my-recipe', 'clipping=capped']]) {
    recipe('run', ...args, 'scale=smoke', `run.dir=runs/${dir}`);
    const { steps, eval: results } = JSON.parse(read(project, 'runs', dir, 'summary.json'));
    t.ok(steps > 0 && results.after.episodes > 0, `recipe run ${args.join(' ')} scale=smoke`);
  }
  const episodes = join(project, 'runs/own/episodes');
  const records = readdirSync(episodes, { recursive: true }).filter((file) => file.endsWith('.jsonl'));
  t.ok(records.some((file) => /"spent":0\.\d/.test(read(episodes, file))), "the user's reward scored the episodes");
  checkTypes(t, project);
  return project;
}

/** What each built-in plugin is copied as. */
const COPIES = { 'model/qwen3_vl': 'my_model', 'env/pocket': 'my_phone', 'executor/bullmq': 'my_queue' };

/** A copy gets a new name, and no other change. The original is then emptied, so nothing of it can do the copy's work. */
function copyPlugins(project) {
  writeFileSync(join(project, 'package.json'), JSON.stringify({ ...JSON.parse(read(project, 'package.json')), type: 'module' }));
  const settings = join(project, 'recipe.config.yaml');
  for (const [path, name] of Object.entries(COPIES)) {
    const [slot, old] = path.split('/');
    const [original, copy] = [join(project, 'node_modules/recipe-rl/dist/plugins', path), join(project, 'plugins', name)];
    cpSync(original, copy, { recursive: true });
    writeFileSync(join(copy, 'index.js'), read(copy, 'index.js').replace(`name: '${old}'`, `name: '${name}'`));
    writeFileSync(settings, read(settings).replace('plugins:\n', `$&  - ./plugins/${name}/index.js\n`));
    for (const file of readdirSync(original)) rmSync(join(original, file));
    writeFileSync(join(original, 'index.js'), `export default { slot: '${slot}', name: '${old}', schema: {}, create() {} };\n`);
  }
}

async function checkCopies(t, project) {
  const recipe = (...args) => run(project, 'npm', 'exec', '--no', '--', 'recipe', ...args);
  recipe('run', ...PHONE, 'run.dir=runs/originals');
  copyPlugins(project);

  const port = await freePort();
  const [url, server] = [`redis://127.0.0.1:${port}`, await startRedis(port)];
  const script = join(project, 'node_modules/recipe-rl/dist/bin/recipe.js');
  const installed = { cwd: project, script, env: { ...env, RECIPE_CACHE: join(project, 'cache') } };
  const worker = await startWorker(url, ['--executor', 'my_queue'], installed);
  t.teardown(() => worker.stop().then(server.stop));
  const [name, scale, ...sizes] = PHONE;
  const copies = ['model=my_model', 'env=my_phone', 'env.train_size=50', 'executor=my_queue', `executor.url=${url}`];
  const { code, stderr } = await startRecipe(['run', name, scale, ...copies, ...sizes, 'run.dir=runs/copies'], installed).ended;
  t.equal(code, 0, 'the run completes', { stderr, worker: worker.output.stderr });
  t.match(worker.output.stderr, /^rollouts .* done[^]*^gradients .* done/m, 'the worker played its episodes and computed its gradients');
  sameRun(t, join(project, 'runs/copies'), join(project, 'runs/originals'), join(root, 'models/pocket-base/model.safetensors'));

  const program = "const { summary } = await (await import('recipe-rl')).evaluate('runs/copies', ['executor=local'], { samples: 2 });";
  const result = run(project, process.execPath, '--input-type=module', '-e', `${program} console.log(summary.eval.after.episodes);`);
  t.equal(result, '16\n', 'evaluate plays each of its 8 test tasks twice');
}

await t.test('from npm pack', async (t) => {
  const [{ filename, files }] = JSON.parse(run(source, 'npm', 'pack', '--json', '--pack-destination', folder));
  const strays = files.filter(({ path }) => /^(test|bench)\/|^core\/(?!.*\.gz$)|tsbuildinfo$/.test(path));
  t.strictSame(strays, [], 'it holds only the product');
  const project = checkInstall(t, 'from-tarball', join(folder, filename));

  const linked = join(folder, 'linked');
  const installed = join(project, 'node_modules/recipe-rl');
  const advice = run(folder, process.execPath, join(installed, 'dist/bin/recipe.js'), 'init', 'linked');
  t.match(advice, installed, 'elsewhere, init names the copy');
  run(linked, 'npm', ...INSTALL, installed);
  t.match(run(linked, 'npm', 'exec', '--no', '--', 'recipe', 'compose', 'my-recipe'), 'step_cost', 'a project can link to that copy');

  await t.test('copies of a model, an env and an executor train alike', { skip: needsRedis }, (t) => checkCopies(t, project));
});

await t.test('from a git URL', async (t) => {
  checkInstall(t, 'from-git', `git+${pathToFileURL(source).href}`);
});

await t.test('generated files, in a clone with no build', async (t) => {
  const generate = (...flags) => attempt(source, process.execPath, 'scripts/generate.js', ...flags);
  const generated = ['schemas/options.ts', 'schemas/recipe.schema.json', 'docs/reference/keys.md'];
  const schema = join(source, 'schemas/kl/k3.schema.json');
  writeFileSync(schema, read(schema).replace('"coef"', '"renamed_coef"'));
  rmSync(join(source, 'dist'), { recursive: true, force: true });
  rmSync(join(source, generated[0]));

  const { status, stderr } = generate('--check');
  t.strictSame([status, stderr.match(/^\S+(?= does not match)/gm)], [1, generated], '--check names each stale file');
  t.notOk(existsSync(join(source, generated[0])), 'and writes none');
  t.equal(generate().status, 0, 'they are made even though the code no longer compiles');
  for (const path of generated) t.match(read(source, path), 'renamed_coef', path);
});
