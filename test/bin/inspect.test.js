import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { writeFolder } from '../support/config-files.js';

const LOCK = 'recipe: 1\nlock: {format: 1}\nenv: miniwob\nagent: element_list\npolicy: {model_name: org/model}\n';

const cwd = writeFolder(t, {
  'package.json': '{}',
  'plain.yaml': 'a: 1\n',
  'seed=1/recipe.lock.yaml': `${LOCK}seed: 1\n`,
  'seed=2/recipe.lock.yaml': `${LOCK}seed: 2\nreward: theirs\n`,
  'hooks.mjs': `export function resolve(specifier, context, next) {
    if (/^(onnxruntime|puppeteer|sharp|undici|@huggingface)/.test(specifier)) throw new Error('loaded ' + specifier);
    return next(specifier, context);
  }`,
  'guard.mjs': `import child from 'node:child_process';
    import { register, syncBuiltinESMExports } from 'node:module';
    register('./hooks.mjs', import.meta.url);
    const forbid = (what) => () => { console.error(what); process.exit(99); };
    Object.assign(child, { spawn: forbid('spawn'), fork: forbid('fork'), execFile: forbid('execFile') });
    syncBuiltinESMExports();
    process.chdir = forbid('chdir');
    globalThis.fetch = forbid('fetch');`,
});
const files = readdirSync(cwd, { recursive: true });

function guarded(...args) {
  const env = { PATH: process.env.PATH, HOME: cwd, TMPDIR: cwd };
  const guard = pathToFileURL(join(cwd, 'guard.mjs')).href;
  const { status, stdout, stderr } = spawnSync(process.execPath, ['--import', guard, ...args], { cwd, env, encoding: 'utf8' });
  return { status, stdout, stderr };
}

const CASES = [
  ['validate miniwob-grpo clipping.high=0.3', 0, /^miniwob-grpo is valid, with 1 warning\n.*not on this machine/, /^warning: override/],
  ['validate mobilegym-sim2real sed=1 grpo.num_generations_per_prompt=1', 2, /^$/, /did you mean seed[^]*group of one/],
  ['validate plain.yaml', 0, /plain config/, /^$/],
  ['explain mobilegym-sim2real kl.coef sed=1', 2, /^kl.coef = 0.001\n[^]*the paper: 0.01/, /did you mean seed/],
  ['diff seed=1 seed=2 --json', 0, /^\[\{"key":"seed","a":1,"b":2\},\{"key":"reward.plugin","a":"success","b":"theirs"\}\]\n$/, /^$/],
  ['diff plain.yaml a=2', 0, /\n {2}a +1 +2\n/, /^$/],
  ['diff plain.yaml', 2, /^$/, /nothing to compare/],
  ['diff mobilegym-sim2real scale=paper clipping.high=0.2 --paper', 0, /in 1 of \d+ published[^]*override clipping.high=0.2/, /^$/],
  ['graph mobilegym-sim2real --mermaid', 0, /^flowchart LR\n[^]*"model: auto: qwen3_vl"/, /^$/],
];

t.test('these verbs load no runtime, start no process, download nothing, write nothing and stay in their directory', async (t) => {
  t.match(guarded('--eval', "process.chdir('..')"), { status: 99 }, 'the guard works');
  for (const [line, status, stdout, stderr] of CASES) {
    t.match(guarded(join(packageRoot, 'dist/bin/recipe.js'), ...line.split(' ')), { status, stdout, stderr }, line);
  }
  t.strictSame(readdirSync(cwd, { recursive: true }), files);
});
