import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { packageRoot } from '#core/base/paths.js';
import { Random } from '#core/base/random.js';
import { readJson, untimedMetrics } from './counter-recipe.js';

/** Starts the command, within `wrapper` if there is one. `prints` also resolves when it ends. */
export function startRecipe(args, { wrapper = [], script = join(packageRoot, 'dist/bin/recipe.js'), ...options } = {}) {
  const [command, ...rest] = [...wrapper, process.execPath, script, ...args];
  const child = spawn(command, rest, options);
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const ended = once(child, 'close').then(([code, signal]) => ({ code, signal, ...output }));
  const prints = (pattern) => {
    const printed = new Promise((resolve) => child.stderr.on('data', () => pattern.test(output.stderr) && resolve()));
    return pattern.test(output.stderr) ? Promise.resolve() : Promise.race([printed, ended]);
  };
  return { child, output, ended, prints };
}

function outcomeOf(dir) {
  const { eval: evaluations, stages, status } = readJson(dir, 'summary.json');
  return { status, evaluations, metrics: untimedMetrics(dir), files: readJson(dir, stages.at(-1).checkpoint, 'checkpoint.json').files };
}

function stepsIn(dir) {
  try {
    return untimedMetrics(dir).length;
  } catch {
    return 0;
  }
}

/**
 * Kills a run of `steps` steps `kills` times, resumes it each time, and compares the hashes of its last checkpoint's files, its metrics
 * and its evaluations with an unbroken run's. A kill falls in the start-up, or within one step's time after a step that is drawn.
 */
export async function survivesKills(t, { kills, steps }) {
  const root = t.testdir();
  const command = (dir) => [
    ...['run', 'mobilegym-sim2real', 'scale=smoke', `run.dir='${dir}'`, `grpo.max_num_steps=${steps}`, 'grpo.num_prompts_per_step=4'],
    ...['backend.threads=1', 'env.test_size=8'],
    ...['batch=[replay]', 'scheduler=cosine', 'checkpointing.save_period=2', 'checkpointing.keep_top_k=2', 'grpo.val_period=5'],
  ];
  const [whole, broken] = [join(root, 'whole'), join(root, 'broken')];
  const began = performance.now();
  const first = startRecipe(command(whole));
  await first.prints(/batch plan/);
  const startUp = performance.now() - began;
  t.equal((await first.ended).code, 0, 'the unbroken run', first.output);
  const stepTime = (performance.now() - began - startUp) / steps;

  const goOn = () => startRecipe(existsSync(join(broken, 'recipe.lock.yaml')) ? ['run', '--resume', broken] : command(broken));
  const random = new Random('kills', kills);
  const endings = [];
  for (let kill = 0; kill < kills; kill++) {
    const [inStartUp, after, fraction] = [random.next() < 0.25, Math.floor(((kill + random.next()) * (steps - 3)) / kills), random.next()];
    const { child, ended, prints } = goOn();
    if (!inStartUp) await prints(/batch plan/);
    while (!inStartUp && child.exitCode === null && stepsIn(broken) < after) await sleep(20);
    await sleep(fraction * (inStartUp ? startUp : stepTime));
    child.kill('SIGKILL');
    const { signal, stderr } = await ended;
    endings.push(signal ?? stderr);
  }
  t.same(endings, Array(kills).fill('SIGKILL'), 'every kill met a run that was going');
  const last = await goOn().ended;
  t.match(last, { code: 0, stderr: /resuming from checkpoints/ });
  t.strictSame(outcomeOf(broken), outcomeOf(whole));
}
