import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { writeFolder } from '../support/config-files.js';
import { readJson, writeCounterRecipe } from '../support/counter-recipe.js';

// Seed 2 never gets its tasks while HANG is set, and fails to otherwise.
const PLUGINS = `import { counterPlugins } from '${new URL('../support/counter-recipe.js', import.meta.url)}';
const [env, agent] = counterPlugins();
const tasks = async () => {
  console.error('listing the tasks');
  if (process.env.HANG) await new Promise((resolve) => setTimeout(resolve, 60_000));
  throw new Error('no env for seed 2');
};
export default [{ ...env, create: (_, { config }) => ({ ...env.create(), ...(config.seed === 2 && { tasks }) }) }, agent];
`;

t.test('Ctrl-C stops a sweep, and the same command goes on', { skip: process.platform === 'win32' && 'needs POSIX signals' }, async (t) => {
  const cwd = writeFolder(t, { 'plugins.mjs': PLUGINS, 'recipe.config.yaml': 'plugins: [./plugins.mjs]' });
  writeCounterRecipe(cwd, { grpo: { max_num_steps: 0, val_at_start: false } });
  const sweep = async (HANG) => {
    const args = [join(packageRoot, 'dist/bin/recipe.js'), 'run', 'counter.yaml', 'seed=1,2,3', '--multirun'];
    const child = spawn(process.execPath, args, { cwd, detached: true, env: { ...process.env, HANG } });
    t.teardown(() => child.kill('SIGKILL'));
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
    child.stderr.on('data', (text) => HANG && text.includes('listing the tasks') && process.kill(-child.pid, 'SIGINT'));
    const [code] = await once(child, 'close');
    const [folder, ...others] = readdirSync(join(cwd, 'runs'));
    return { code, ...output, others, statuses: readJson(cwd, 'runs', folder, 'sweep.json').points.map(({ status }) => status) };
  };

  t.hasStrict(await sweep('1'), { code: 130, stdout: '', statuses: ['completed', 'interrupted', 'pending'] });
  const second = await sweep('');
  t.same([second.code, second.others, second.statuses], [1, [], ['completed', 'failed', 'completed']]);
  t.match(second.stderr, /skipping 1 finished before/);
  t.notMatch(second.stderr, /point 1 of 3/);
  t.match(second.stdout, /2 of 3 points completed[^]*all +2 of 3 +[\d.]+ \[[^]*failed seed=2: no env for seed 2/);
});
