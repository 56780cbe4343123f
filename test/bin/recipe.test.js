import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { writeFolder } from '../support/config-files.js';

const BIN = join(packageRoot, 'dist/bin/recipe.js');

const cwd = writeFolder(t, {
  'package.json': '{}',
  'plain.yaml': 'a: 1.0\nb: [no, "no"]\nenv: {c: "${a}"}\n',
  'quoted.yaml': 'recipe: "1"\n',
  'recipes/broken.yaml': 'recipe: 1\n\ta: 1\n',
  'hooks.mjs': `export function resolve(specifier, context, next) {
    if (/^(onnxruntime|puppeteer|sharp|@huggingface)/.test(specifier)) throw new Error('loaded ' + specifier);
    return next(specifier, context);
  }`,
  'guard.mjs': "import { register } from 'node:module'; register('./hooks.mjs', import.meta.url);",
});
const GUARD = ['--import', pathToFileURL(join(cwd, 'guard.mjs')).href];

function node(...args) {
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd, encoding: 'utf8' });
  return { status, stdout, stderr };
}

t.test('a plain file composes as YAML, JSON or a sweep', async (t) => {
  t.strictSame(node(BIN, 'compose', 'plain.yaml'), { status: 0, stdout: 'a: 1.0\nb:\n  - false\n  - "no"\nenv:\n  c: 1.0\n', stderr: '' });
  const { stdout } = node(BIN, 'compose', '--json', 'plain.yaml', 'a=1,2', '--multirun', '~b');
  t.strictSame(
    JSON.parse(stdout),
    [1, 2].map((a) => ({ a, env: { c: a } })),
  );
});

t.test('a quoted recipe marker is pointed out', async (t) => {
  t.match(node(BIN, 'compose', 'quoted.yaml'), { status: 0, stderr: /^warning: quoted\.yaml:1:1 .*plain Hydra/ });
});

t.test('compose and list load neither ONNX Runtime nor a browser', async (t) => {
  t.match(node(...GUARD, '--eval', "import('sharp')").stderr, 'loaded sharp', 'the guard works');
  const composed = node(...GUARD, BIN, 'compose', 'miniwob-grpo', 'scale=smoke', 'seed=1,2', '--json', '--multirun');
  t.match(JSON.parse(composed.stdout), [{ seed: 1, env: { plugin: 'miniwob' } }, { seed: 2 }]);
  const listed = node(...GUARD, BIN, 'list');
  t.equal(listed.status, 0);
  t.match(listed.stdout, /broken +cannot be read[^]*miniwob-grpo .*smoke[^]*clipping +asymmetric +\S/);
});

t.test('bad input exits with 2 and a message alone', async (t) => {
  const rows = [
    [['compose', 'miniwob-grp'], /^miniwob-grp is not a known recipe\n {2}did you mean miniwob-grpo\?\n$/],
    [['compose', 'plain.yaml', 'a=1,${nope}', '--json', '--multirun'], /no key nope/],
    [['compose', 'plain.yaml', '--dialect', 'verl'], /hydra, nemo-rl/],
    [['run'], /name a recipe, or a run to go on with/],
    [['eval'], /missing required argument/],
    [['compse'], /Did you mean compose/],
    [[], /^Usage: recipe/],
  ];
  for (const [args, stderr] of rows) t.match(node(BIN, ...args), { status: 2, stdout: /^$/, stderr }, args.join(' '));
});

t.test('--version', async (t) => {
  const { version } = JSON.parse(readFileSync(join(packageRoot, 'package.json'), 'utf8'));
  t.strictSame(node(BIN, '--version'), { status: 0, stdout: `${version}\n`, stderr: '' });
});

t.test('a reader that stops early is no error', async (t) => {
  const child = spawn(process.execPath, [BIN, 'compose', 'plain.yaml', 'a=range(5000)', '--multirun'], { cwd });
  child.stdout.once('data', () => child.stdout.destroy());
  let stderr = '';
  child.stderr.on('data', (chunk) => (stderr += chunk));
  const [status] = await once(child, 'close');
  t.strictSame({ status, stderr }, { status: 0, stderr: '' });
});
