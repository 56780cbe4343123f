import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { listTensors, readTensor } from '#core/tensor/safetensors.js';
import { readJson, readJsonLines } from './counter-recipe.js';
import { startRecipe } from './killed-run.js';
import { startServer } from './local-server.js';

export const REDIS = ['redis-server', 'valkey-server'].find((name) => spawnSync(name, ['--version']).status === 0);
/** The reason to skip a test that needs a server. */
export const needsRedis = !REDIS && 'needs redis-server or valkey-server on the PATH';

/** A server that keeps nothing on disk, so a restart loses every job. */
export function startRedis(port, more = [], wrapper = []) {
  const command = [...wrapper, REDIS, '--port', String(port), '--bind', '127.0.0.1', '--save', '', ...more];
  return startServer(command, (output) => output.includes('Ready to accept'));
}

/** Resolves once it takes jobs. */
export async function startWorker(url, args = [], options = {}) {
  const worker = startRecipe(['worker', '--url', url, ...args], options);
  await worker.prints(/^worker .* takes/m);
  return { ...worker, stop: () => (worker.child.kill('SIGTERM'), worker.ended) };
}

function weightsOf(dir) {
  const checkpoint = join(dir, readJson(dir, 'summary.json').stages.at(-1).checkpoint);
  const file = readdirSync(checkpoint).find((name) => name.endsWith('model.safetensors'));
  return listTensors(join(checkpoint, file)).flatMap((tensor) => [...readTensor(tensor).data]);
}

function episodesOf(dir) {
  const names = readdirSync(join(dir, 'episodes')).filter((name) => name.endsWith('.jsonl'));
  return Object.fromEntries(names.map((name) => [name, readJsonLines(dir, 'episodes', name)]));
}

/** The same episodes, and weights whose distance is a small share of how far `start`, a model's file, is from them. */
export function sameRun(t, dir, reference, start) {
  t.strictSame(episodesOf(dir), episodesOf(reference), 'the same episodes');
  const distance = (a, b) => Math.sqrt(a.reduce((sum, value, index) => sum + (value - b[index]) ** 2, 0));
  const [found, wanted] = [weightsOf(dir), weightsOf(reference)];
  const before = new Map(listTensors(start).map((tensor) => [tensor.name, tensor]));
  const checkpoint = join(reference, readJson(reference, 'summary.json').stages.at(-1).checkpoint, 'model.safetensors');
  const moved = distance(
    wanted,
    listTensors(checkpoint).flatMap(({ name }) => [...readTensor(before.get(name)).data]),
  );
  const error = distance(found, wanted);
  t.ok(
    moved > 0 && error < 1e-3 * moved,
    `the weights differ by ${error.toExponential(1)}, and training moved them by ${moved.toExponential(1)}`,
  );
}

/** The phone, with screenshots, a reference model and several updates a step. */
export const PHONE = [
  ...['mobilegym-sim2real', 'scale=smoke', 'grpo.num_prompts_per_step=4', 'env.test_size=8', 'run.keep_train_episodes=null'],
  ...['policy.train_global_batch_size=48', 'backend.threads=1'],
];
