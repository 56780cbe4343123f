// Recipes for `env=program`, and the programs of agents/.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import merge from 'lodash/merge.js';
import range from 'lodash/range.js';
import { stringify } from 'yaml';
import { Random, run } from 'recipe-rl';
import { attempt } from '#core/base/errors.js';
import { NAMES, questionOf, World } from '#plugins/env/almanac/world.js';
import { resultText } from '#plugins/env/shared/search/session.js';
import { readJsonLines } from './counter-recipe.js';
import { temporaryFolder } from './golden.js';
import { startRecipe } from './killed-run.js';
import { writeRows } from './question-recipe.js';

export const agentFile = (name) => fileURLToPath(new URL(`agents/${name}`, import.meta.url));

/** Questions of three hops, of which `bundled:almanac-base` answers some. Each row has the passages that a search gives. */
export function almanacRows(count) {
  return range(count).map((index) => {
    const world = new World(`program-${index}`);
    const chain = world.drawChain(3, new Random('program', index));
    const passages = Object.fromEntries(NAMES.map((name) => [name, resultText([[world.passage(name)]])]));
    return { question: questionOf(chain), answer: world.follow(chain).at(-1), passages };
  });
}

/** Writes a recipe that takes one step on `rows`, and gives its path. */
export function writeProgramRecipe(dir, rows, keys) {
  const recipe = {
    recipe: 1,
    env: { plugin: 'program', train_file: writeRows(dir, 'tasks.jsonl', rows), test_fraction: 0 },
    policy: { model_name: 'bundled:almanac-base', generation: { max_new_tokens: 16 } },
    grpo: { max_num_steps: 1, num_prompts_per_step: rows.length, num_generations_per_prompt: 4, val_at_start: false, val_at_end: false },
    run: { dir: join(dir, 'run'), keep_train_episodes: null },
    backend: { plugin: 'onnx', device: 'cpu', threads: 1 },
  };
  writeFileSync(join(dir, 'program.yaml'), stringify(merge(recipe, keys)));
  return join(dir, 'program.yaml');
}

/** Trains the search agent that `env` names for a step, and checks that it was trained on what was sampled. Gives the run folder. */
export async function assertTrains(t, env) {
  // With an entropy bonus, a group whose rollouts all score the same is trained on too.
  const keys = { env: { max_parallel: 4, ...env }, loss: { entropy_coef: 0.01 } };
  const { dir } = await run(writeProgramRecipe(temporaryFolder(t), almanacRows(3), keys));
  const [[metrics], episodes] = [readJsonLines(dir, 'metrics.jsonl'), readJsonLines(dir, 'episodes/step-1.jsonl')];
  t.strictSame(episodes.flatMap(({ error }) => error ?? []), [], 'no episode fails');
  t.ok(metrics.logprob_gap !== null && metrics.logprob_gap < 1e-3, `logprob_gap is ${metrics.logprob_gap}`);
  t.ok(metrics.optimizer_updates === 1 && metrics.grad_norm > 0, 'the weights are updated');
  t.ok(metrics.turns_mean > 2 && metrics.reward_mean > 0, `${metrics.turns_mean} turns and a reward of ${metrics.reward_mean} on average`);
  const pairs = episodes.flatMap(({ turns }) => turns.slice(1).map((turn, at) => [turns[at], turn]));
  t.ok(pairs.every(([before, turn]) => turn.prompt.startsWith(before.prompt + before.reply)), 'each prompt extends the turn before it');
  return dir;
}

/** Starts `recipe serve` on a free port. */
export async function startServing(t, args, options) {
  const server = startRecipe(['serve', ...args, '--port', '0'], options);
  t.teardown(() => (server.child.kill('SIGTERM'), server.ended));
  await server.prints(/^serving .* at /m);
  return { ...server, url: /http:\S+\/v1/.exec(server.output.stderr)[0] };
}

/** Of the ids in a file that scripted.mjs wrote, those of processes that are alive. It reads Linux's /proc. */
export function aliveIn(file) {
  const pids = existsSync(file) ? readFileSync(file, 'utf8').trim().split(/\s+/) : [];
  return [...new Set(pids)].filter((pid) => /\) [^ZX]/.test(attempt(() => readFileSync(`/proc/${pid}/stat`, 'utf8')) ?? ''));
}
