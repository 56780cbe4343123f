// Every verb is given secrets, and neither its output nor a file that it writes may hold one.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { parse, parseAllDocuments } from 'yaml';
import { packageRoot } from '#core/base/paths.js';
import { program } from '../../dist/bin/program.js';
import { writeFolder } from '../support/config-files.js';

const SECRET = /SEK|RET\d/;
const given = {
  'd.csv': `question,answer\n${Array.from({ length: 8 }, (_, n) => `What is ${n} + 1?,${n + 1}\n`).join('')}`,
  'reward.mjs': `export default ({ episode }) => {
    console.log('asking with', process.env.JUDGE_API_KEY);
    if (episode.rollout === 3) throw new Error('401 for ' + process.env.JUDGE_API_KEY + ' at https://judge/?sig=SEKRET2');
    return episode.rollout % 2;
  };`,
  'r.yaml': `recipe: 1
grpo: {max_num_steps: 1, num_prompts_per_step: 2, num_generations_per_prompt: 4, max_masked_fraction: 0.5, val_at_start: false}
policy: {model_name: 'bundled:tiny-llama', generation: {max_new_tokens: 2}}
env: {plugin: dataset, train_file: d.csv, prompt_field: question, test_fraction: 0.3}
agent: {plugin: chat, system_prompt: 'The key is \${oc.env:JUDGE_API_KEY}.'}
reward: {plugin: function, file: reward.mjs}
lora: standard
guard: []
vars: {db: 'postgres://me:SEK/RET3@db/x', api_key: SEKRET4}
`,
  'plain.yaml': 'a: ${oc.env:JUDGE_API_KEY}\nb: "amqp://me:SEK RET5@host"\npassword: secret\n',
  'nemo.yaml': 'grpo: {num_prompts_per_step: 2}\npolicy: {model_name: "${oc.env:JUDGE_API_KEY}"}\nlogger: {api_key: SEKRET6}\n',
  'stray/recipe.config.mjs': 'setImmediate(() => { throw new Error(process.env.JUDGE_API_KEY); });\nexport default {};',
};
const cwd = writeFolder(t, given);
const tried = new Set();

function recipe(status, args, folder = '') {
  tried.add(args[0]);
  const options = { cwd: join(cwd, folder), encoding: 'utf8', env: { ...process.env, JUDGE_API_KEY: 'SEKRET1', RECIPE_CACHE: cwd } };
  const result = spawnSync(process.execPath, [join(packageRoot, 'dist/bin/recipe.js'), ...args], options);
  const all = result.stdout + result.stderr;
  t.ok([status].flat().includes(result.status), `${args.join(' ')} exits with ${status}`, { all });
  t.notMatch(all, SECRET);
  return { ...result, all };
}

const QUEUE = ['executor=bullmq', "executor.url='redis://:SEK#RET7@127.0.0.1:1'"];
const REFERENCE = '${oc.env:JUDGE_API_KEY}';

t.match(recipe(0, ['explain', 'r.yaml', 'executor.url', ...QUEUE]).all, 'redis://:***@127.0.0.1:1');
t.match(recipe(0, ['explain', 'r.yaml', 'vars.api_key', 'vars.api_key=SEKRET8']).all, '***');
t.match(JSON.parse(recipe(0, ['diff', 'r.yaml', ...QUEUE, '--json']).stdout).find(({ key }) => key === 'executor.url'), { b: ':***@' });
t.equal(parseAllDocuments(recipe(0, ['compose', 'r.yaml', ...QUEUE, 'seed=1,2', '-m']).stdout)[1].toJS().vars.api_key, '<secret>');
t.strictSame(parse(recipe(0, ['compose', 'plain.yaml']).stdout), { a: REFERENCE, b: 'amqp://me:***@host', password: 'secret' });
t.match(recipe(0, ['validate', 'r.yaml', `env.train_file=${REFERENCE}`]).all, 'env.train_file names ***');
recipe(2, ['graph', 'r.yaml', 'executor.url=redis://:SEK#RET9@host']);
t.match(parse(JSON.parse(recipe(0, ['import', 'nemo.yaml', '--json', '-o', 'in.yaml']).stdout).recipe).policy, { model_name: REFERENCE });
t.match(recipe(0, ['export', 'r.yaml', '--to', 'verl', `policy.model_name=${REFERENCE}`]).stdout, REFERENCE);
recipe(2, ['worker', '--url', 'redis://host', '--redis=redis://:SEKRET9@host']);
recipe(2, ['install', 'https://SEKRET9@host/simple']);
recipe(0, ['completion', 'bash', '--line', 'recipe run r.yaml vars.db=']);
recipe(2, ['schema', '--output', 'd.csv/SEKRET1']);
recipe(2, ['init', 'd.csv/SEKRET1']);
t.match(recipe(1, ['list'], 'stray').stderr, /Error: \*\*\*\n +at /, 'a stack trace');
t.match(recipe([0, 3], ['doctor', 'r.yaml']).all, 'The key is ***');

const sweep = recipe(0, ['run', 'r.yaml', '-m', "vars.db='x://:SEKRET9@a','x://:SEKRET9@b'", 'run.dir=sweep', 'logger=[tensorboard]']);
t.match(sweep.all, 'asking with ***');
t.notMatch(sweep.all, 'run.dir has no effect');
const run = join('sweep', readdirSync(join(cwd, 'sweep')).find((name) => name.startsWith('vars.db')));
t.match(readFileSync(join(cwd, run, 'episodes/step-1.jsonl'), 'utf8'), '401 for *** at https://judge/?sig=***');
recipe(0, ['run', '--resume', run, 'grpo.max_num_steps=2']);
recipe(0, ['eval', run]);
recipe(0, ['report', 'sweep']);
recipe(0, ['merge', run, '--out', 'merged']);
recipe(2, ['serve', run, 'executor.url=redis://:SEK#RET9@host']);

t.strictSame([...tried].sort(), program.commands.map((command) => command.name()).sort(), 'every verb was tried');
const written = readdirSync(cwd, { recursive: true }).filter((name) => !(name.replaceAll('\\', '/') in given));
const holdsSecret = (name) => statSync(join(cwd, name)).isFile() && /SEK.?RET\d/.test(readFileSync(join(cwd, name), 'latin1'));
t.strictSame(written.filter((name) => SECRET.test(name) || holdsSecret(name)), [], 'no file has a secret, or one in its name');
