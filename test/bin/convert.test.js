import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { writeFolder } from '../support/config-files.js';

function recipe(cwd, ...args) {
  return spawnSync(process.execPath, [join(packageRoot, 'dist/bin/recipe.js'), ...args], { cwd, encoding: 'utf8' });
}

t.test('import prints the recipe apart from the account, and export takes it', async (t) => {
  const cwd = writeFolder(t, { 'my run.yml': '\ufeffgrpo:\r\n  max_num_steps: 5\r\n  advantage_clip_low: -3\r\n' });
  const refused = recipe(cwd, 'import', 'my run.yml', '-o', 'new/mine.yaml');
  t.same([refused.status, refused.stdout, existsSync(join(cwd, 'new'))], [2, '', false]);
  t.match(refused.stderr, /2 keys of NeMo RL: 1 mapped, 1 unsupported\nmy run.yml:3:\d+ +grpo.advantage_clip_low is -3/);

  const args = ['import', 'my run.yml', 'grpo.advantage_clip_low=null'];
  const printed = recipe(cwd, ...args);
  t.match(printed, { status: 0, stdout: /^recipe: 1\n/, stderr: /1 mapped, 1 inert/ });
  t.equal(JSON.parse(recipe(cwd, ...args, '--json', '-o', 'new/mine.yaml').stdout).recipe, printed.stdout);
  t.equal(readFileSync(join(cwd, 'new/mine.yaml'), 'utf8'), printed.stdout);

  const again = ['export', 'new/mine.yaml', 'env=miniwob', 'agent=element_list', '--to', 'verl'];
  t.match(recipe(cwd, ...again), { status: 0, stdout: /^(\S+=\S+\n)+$/, stderr: /no counterpart in verl for:\n {2}env=miniwob/ });
  t.match(recipe(cwd, ...again, '-o', 'new/mine.yaml'), { status: 2, stderr: /exists already/ });
  t.equal(readFileSync(join(cwd, 'new/mine.yaml'), 'utf8'), printed.stdout);
});
