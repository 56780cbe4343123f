// `npm run bench:queue`: rollout throughput on 8 workers of 8 slots each, against one such worker in the same run.
// The env only waits, and its expert plays, so that what is measured is the queue.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readJsonLines } from '../test/support/counter-recipe.js';
import { startRecipe } from '../test/support/killed-run.js';
import { freePort } from '../test/support/local-server.js';
import { needsRedis, startRedis, startWorker } from '../test/support/queue.js';

const [SLOTS, WORKERS] = [8, 8];
/** An episode of five turns at half a second each; a turn on MobileGym, with its reply, takes several seconds. */
const [TURNS, TURN_MS] = [5, 500];
const STEPS = 6;

const PLUGINS = `
import { setTimeout as sleep } from 'node:timers/promises';
const observation = { instruction: 'wait', text: 'wait' };
const tasks = Array.from({ length: 64 }, (_, id) => ({ id: String(id), template: 'wait', maxSteps: ${TURNS}, data: null }));
const session = {
  first: observation,
  step: () => sleep(${TURN_MS}, { observation, over: false }),
  verdict: async () => ({ goal: true, progress: 1, sideEffects: [] }),
  expert: async () => ({ type: 'noop' }),
};
const shape = { observes: ['text'], actions: ['noop'] };
const env = { ...shape, maxParallel: ${SLOTS}, tasks: async () => ({ train: tasks, test: [] }), reset: async () => session };
const agent = { ...shape, messages: () => [{ role: 'user', content: 'wait' }], parse: () => ({ type: 'noop' }), format: () => 'ok' };
const pluginOf = ([slot, built]) => ({ slot, name: 'waiting', schema: {}, create: () => built });
export default { plugins: Object.entries({ env, agent }).map(pluginOf) };
`;

if (needsRedis) throw new Error(`this benchmark ${needsRedis}`);
const cwd = mkdtempSync(join(tmpdir(), 'recipe-bench-'));
const options = { cwd, env: { ...process.env, RECIPE_CACHE: cwd } };
const port = await freePort();
const url = `redis://127.0.0.1:${port}`;
const running = [await startRedis(port)];

/** Episodes a second: the median over the steps after the first, in which workers load the stage. */
async function throughput(workers) {
  const recipe = {
    recipe: 1,
    ...{ env: 'waiting', agent: 'waiting', objective: 'sft', backend: { threads: 1 }, policy: { model_name: 'bundled:tiny-llama' } },
    grpo: { max_num_steps: STEPS, num_prompts_per_step: SLOTS * workers, val_at_start: false, val_at_end: false },
    executor: { plugin: 'bullmq', url, jobs: ['rollouts'], episodes_per_job: SLOTS },
  };
  writeFileSync(join(cwd, 'waiting.yaml'), JSON.stringify(recipe));
  while (running.length <= workers) running.push(await startWorker(url, ['--take', 'rollouts'], options));
  const { code, stderr } = await startRecipe(['run', 'waiting.yaml', `run.dir=on-${workers}`], options).ended;
  if (code !== 0) throw new Error(stderr);
  const lines = readJsonLines(cwd, `on-${workers}`, 'metrics.jsonl').slice(1);
  if (lines.some((line) => line.turns_mean !== TURNS || line.masked_episodes > 0)) throw new Error('some episodes were not played in full');
  const rates = lines.map((line) => line.episodes / line.env_seconds).sort((a, b) => a - b);
  return { median: rates[Math.floor(rates.length / 2)], low: rates[0], high: rates.at(-1) };
}

try {
  writeFileSync(join(cwd, 'recipe.config.mjs'), PLUGINS);
  const [one, many] = [await throughput(1), await throughput(WORKERS)];
  const ideal = (SLOTS * WORKERS) / ((TURNS * TURN_MS) / 1000);
  const text = ({ median, low, high }) => `${median.toFixed(2)} episodes/s (${low.toFixed(2)} to ${high.toFixed(2)})`;
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  console.log(`1 worker, ${SLOTS} slots:   ${text(one)}\n${WORKERS} workers, ${SLOTS * WORKERS} slots: ${text(many)}`);
  console.log(`${percent(many.median / (WORKERS * one.median))} of linear; ${percent(many.median / ideal)} of a queue that costs nothing`);
} finally {
  for (const { stop } of running.reverse()) await stop();
  rmSync(cwd, { recursive: true, force: true });
}
