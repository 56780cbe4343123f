import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import range from 'lodash/range.js';
import t from 'tap';
import { parse } from 'yaml';
import { writeFolder } from '../support/config-files.js';
import { readJson } from '../support/counter-recipe.js';

t.setTimeout(300_000);

const inPackage = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const rows = (count) => `prompt,answer\n${range(count).map((index) => `What is ${index} + 7?,${index + 7}\n`).join('')}`;
const root = writeFolder(t, {
  'home/package.json': '{"recipe": {"plugins": ["./flat.mjs"]}}',
  'home/flat.mjs': "export default { slot: 'scheduler', name: 'flat', schema: { type: 'object' }, create: () => ({ factor: () => 1 }) };",
  'home/reward.mjs': 'export default ({ episode }) => episode.rollout % 2;',
  'home/train.csv': rows(4),
  'home/test.csv': 'prompt,answer\nOne?,1\nTwo?,2\n',
  'home/r.yaml': `recipe: 1
grpo: {max_num_steps: 1, num_prompts_per_step: 2, num_generations_per_prompt: 2}
policy: {model_name: model, generation: {max_new_tokens: 2}}
env: {plugin: dataset, train_file: train.csv, test_file: test.csv}
agent: chat
reward: {plugin: function, file: reward.mjs}
scheduler: flat
lora: standard
guard: []
backend: {device: cpu, threads: 1}`,
  'other/package.json': '{}',
  'other/reward.mjs': "throw new Error('the wrong reward');",
  'other/train.csv': 'no,rows',
  'other/test.csv': 'prompt,answer\nA?,1\nB?,2\nC?,3\n',
});
cpSync(inPackage('models/tiny-llama'), join(root, 'home/model'), { recursive: true });

function recipe(t, cwd, line) {
  const command = [inPackage('dist/bin/recipe.js'), ...line.split(' ')];
  const { status, stdout, stderr } = spawnSync(process.execPath, command, { cwd: join(root, cwd), encoding: 'utf8' });
  t.equal(status, 0, line, { stderr });
  if (!line.includes('test_file')) t.notMatch(stderr, /have changed|has changed/);
  return stdout + stderr;
}

t.test('every verb takes a run of a copied project from a directory with other files of the same names', async (t) => {
  recipe(t, 'home', 'run r.yaml run.dir=runs/a');
  cpSync(join(root, 'home'), join(root, 'copy'), { recursive: true });
  rmSync(join(root, 'home/model/model.safetensors'));
  const other = (line) => recipe(t, 'other', line.replace('RUN', '../copy/runs/a'));

  t.match(other('eval RUN'), /every setting is the run's own.*2 test tasks/s);
  t.match(other('eval RUN env.test_file=test.csv run.dir=mine'), '3 test tasks');
  t.ok(existsSync(join(root, 'other/mine/summary.json')));
  other('merge RUN --out merged');
  t.ok(existsSync(join(root, 'other/merged/config.json')));
  t.match(other('explain RUN scheduler.plugin'), 'flat');
  t.match(other('diff RUN env.train_file=../copy/train.csv'), 'no differences');
  other('run --from RUN grpo.max_num_steps=2');
  other('run RUN seed=1,2 --multirun');
  t.equal(readdirSync(join(root, 'other/runs')).length, 2, 'new folders are made where the command is given');
  other('run --resume RUN grpo.max_num_steps=2');
  t.equal(readJson(root, 'copy/runs/a/summary.json').steps, 2);

  recipe(t, 'copy', 'run r.yaml run.dir=runs/b');
  other('run ../copy/runs/b run.dir=../copy/runs/c');
  t.strictSame(...['b', 'c'].map((name) => parse(readFileSync(join(root, 'copy/runs', name, 'recipe.lock.yaml'), 'utf8'))));
});
