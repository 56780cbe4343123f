// Whatever a plugin does in the third step, the command ends, two steps are saved, and the summary says how it ended.
import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { readJson, writeCounterRecipe } from '../support/counter-recipe.js';
import { startRecipe } from '../support/killed-run.js';
import { needsPs, survivorsInGroup } from '../support/processes.js';

const root = t.testdir();
const support = new URL('../support/counter-recipe.js', import.meta.url).href;

/** `reset`, `score`, `estimate` and `dispose` are code that runs in those methods, from the third step on. */
function start(t, { reset = '', score = '', estimate = '', dispose = '', begin = '' }, more = []) {
  const cwd = join(root, t.name.replace(/\W+/g, '-'));
  mkdirSync(cwd);
  const plugins = `import { AsyncLocalStorage } from 'node:async_hooks';
    import { execFileSync } from 'node:child_process';
    import { writeSync } from 'node:fs';
    import { counterPlugins } from '${support}';
    let steps = 0;
    const announce = () => writeSync(2, 'NOW\\n');
    const own = (slot, built) => ({ slot, name: 'own', schema: {}, create: () => built });
    export default [
      ...counterPlugins({ async hook(event) { if (steps === 2 && event === 'reset') { ${reset} } }, async start() { ${begin} },
        async dispose() { if (steps >= 2) { ${dispose} } } }),
      own('reward', { async score({ rollout }) { if (steps === 2) { ${score} } return { value: rollout, success: false }; } }),
      own('advantage', { estimate(episodes) { if (steps++ === 2) { ${estimate} } return episodes.map(({ rollout }) => rollout); } }),
    ];`;
  writeFileSync(join(cwd, 'plugins.mjs'), plugins);
  writeFileSync(join(cwd, 'recipe.config.yaml'), 'plugins: [./plugins.mjs]');
  const grpo = { max_num_steps: 3, num_generations_per_prompt: 2, val_at_start: false, val_at_end: false };
  const file = writeCounterRecipe(cwd, { grpo, reward: 'own', advantage: 'own' });
  const run = startRecipe(['run', file, 'run.dir=run', ...more], { cwd });
  t.teardown(() => run.child.kill('SIGKILL'));
  const left = () => ({ ...readJson(cwd, 'run/summary.json'), saved: readdirSync(join(cwd, 'run/checkpoints')).join() });
  return { ...run, left };
}

const LOOP = 'announce(); for (;;);';
const failed = (error) => ({ code: 1, status: 'failed', saved: 'step-2', error });
const stopped = { signal: 'SIGTERM', code: 143, status: 'interrupted', saved: 'step-2' };
const completed = { code: 0, status: 'completed', saved: 'step-3' };

const CASES = {
  'a stray rejection': [{ reset: 'Promise.reject(new Error("503"));' }, failed(/nothing caught: 503\n {2}at .*plugins.mjs/)],
  'one that comes too late to stop the step': [{ estimate: 'Promise.reject(new Error("503"));' }, { ...failed(/503/), saved: 'step-3' }],
  'an error in a timer': [{ reset: 'await new Promise(() => setTimeout(() => { throw new Error("late"); }));' }, failed(/caught: late/)],
  'process.exit': [{ reset: 'process.exit(0);' }, failed(/process.exit\(0\) was called during the run\n {2}at .*plugins.mjs/)],
  'an advantage that throws': [{ estimate: 'throw new Error("no baseline");' }, failed(/no baseline/)],
  'a loop in every episode': [{ reset: `await new Promise((go) => setTimeout(go, 5)); ${LOOP}` }, stopped],
  'a loop in a timer': [{ score: `await new Promise(() => setTimeout(() => { ${LOOP} }, 1));` }, stopped],
  'a loop in a tick': [{ score: `await new Promise(() => process.nextTick(() => { ${LOOP} }));` }, stopped],
  'a loop in an immediate': [{ score: `setImmediate(() => {}); await new Promise(() => setImmediate(() => { ${LOOP} }));` }, stopped],
  'a loop under async hooks': [{ score: `await new AsyncLocalStorage().run(1, async () => { await 0; ${LOOP} });` }, stopped],
  'a loop and Ctrl-C': [{ estimate: LOOP }, { ...stopped, signal: 'SIGINT', code: 130 }],
  'a promise that never settles': [{ score: 'announce(); await new Promise(() => {});' }, stopped],
  'a timer left open': [{ begin: 'setInterval(() => {}, 1000);' }, completed],
};

t.jobs = 3;
t.setTimeout(600_000);

for (const [name, [code, { signal, ...expected }]] of Object.entries(CASES)) {
  t.test(name, { skip: signal && process.platform === 'win32' }, async (t) => {
    const run = start(t, code);
    if (signal) await run.prints(/NOW/).then(() => run.child.kill(signal));
    const ended = await run.ended;
    t.match({ code: ended.code, ...run.left() }, expected, 'how it ended', { stderr: ended.stderr });
  });
}

t.test('a promise that nothing is left to settle', async (t) => {
  const run = start(t, { dispose: 'await new Promise(() => {});' });
  t.match(await run.ended, { stderr: /a promise that nothing is left to settle/ });
  t.match(run.left(), { status: /completed|failed/, saved: 'step-3' });
});

t.test('a reward function in a loop does not outlive a run that is killed', { skip: needsPs }, async (t) => {
  const file = join(root, 'loop.mjs');
  writeFileSync(file, 'export default () => { console.error(`NOW ${process.pid}.`); for (;;); };');
  const run = start(t, {}, ['reward=function', `reward.file='${file}'`]);
  await run.prints(/NOW \d+\./);
  run.child.kill('SIGKILL');
  t.same(await survivorsInGroup(Number(/NOW (\d+)/.exec(run.output.stderr)[1])), []);
});

t.test('what a reward function prints is shown, without secrets', async (t) => {
  const file = join(root, 'prints.mjs');
  writeFileSync(
    file,
    `import { writeSync } from 'node:fs';
    process.env.JUDGE_API_KEY = 'sk-loaded-9f8e7d6c';
    let calls = 0;
    export default async () => {
      process.env.LATER_API_KEY = 'sk-later-9f8e7d6c';
      console.log(++calls, 'https://me:hunter22@judge.example', process.env.LATER_API_KEY);
      const parts = calls === 12 ? ['raw sk-loaded', '-9f8e7d6c\\n'] : [];
      for (const part of parts) await new Promise((go) => setTimeout(go, 50, writeSync(2, part)));
      return 1;
    };`,
  );
  const { stdout, stderr } = await start(t, {}, ['reward=function', `reward.file='${file}'`]).ended;
  t.match(stdout, /^12 https:\/\/me:\*{3}@judge.example \*{3}$/m);
  t.match(stderr, /^raw \*{3}$/m);
});

t.test("Node's --import reaches a reward function, also when the run is opened from elsewhere", async (t) => {
  const cwd = join(root, 'preloaded');
  mkdirSync(join(cwd, 'project'), { recursive: true });
  writeFileSync(join(cwd, 'pre.mjs'), 'globalThis.preloaded = 0.25;');
  writeFileSync(join(cwd, 'project/reward.mjs'), 'export default () => (console.log(`given ${globalThis.preloaded}`), 1);');
  writeFileSync(join(cwd, 'project/plugins.mjs'), `import { counterPlugins } from '${support}'; export default counterPlugins();`);
  writeFileSync(join(cwd, 'project/recipe.config.yaml'), 'plugins: [./plugins.mjs]');
  const grpo = { max_num_steps: 1, num_generations_per_prompt: 2, val_at_start: false, val_at_end: false };
  const file = writeCounterRecipe(join(cwd, 'project'), { grpo, reward: { plugin: 'function', file: 'reward.mjs' } });
  await startRecipe(['run', file, 'run.dir=run'], { cwd: join(cwd, 'project') }).ended;
  const args = ['--import', './pre.mjs', join(packageRoot, 'dist/bin/recipe.js'), 'eval', 'project/run'];
  t.match((await promisify(execFile)(process.execPath, args, { cwd })).stdout, /^given 0.25$/m);
});

t.test('a system call that does not return, and Ctrl-C again', { skip: process.platform === 'win32' }, async (t) => {
  const waitForParent = 'const { ppid } = process; setInterval(() => process.ppid === ppid || process.exit(), 100)';
  const run = start(t, { score: `announce(); execFileSync(process.execPath, ['-e', '${waitForParent}']);` }, [
    'checkpointing.save_period=1',
  ]);
  await run.prints(/NOW/);
  const pressing = setInterval(() => run.child.kill('SIGINT'), 300);
  await run.ended;
  clearInterval(pressing);
  t.match(run.left(), { status: 'interrupted', error: /blocked in a system call/, saved: 'step-1,step-2' });
});
