// Episodes to score, and rewards as a stage would hold them.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { packageRoot } from '#core/base/paths.js';
import { scoreEpisodes } from '#core/train/rewards.js';
import { configOf } from './fake-trainer.js';
import { optionsOf } from './plugin-options.js';

/** One reply to a row of a data set. */
export function episodeOf(text, { row = { prompt: 'Why?' }, round = 'rl/step-1', group = 0, rollout = 0, tokens = [1], facts } = {}) {
  const messages = typeof row.prompt === 'string' ? [{ role: 'user', content: row.prompt }] : row.prompt;
  const turn = { observation: { instruction: '', messages }, reply: { text, tokens }, action: { type: 'done', text } };
  const task = { id: `task-${group}`, template: 'row', maxSteps: 1, data: { ...row, $example: {} } };
  const verdict = { goal: false, progress: 0, sideEffects: [], facts };
  return { id: `${round}/group-${group}/rollout-${rollout}`, task, group, rollout, turns: [turn], ending: 'done', verdict };
}

export const groupOf = (texts, fields) => texts.map((text, rollout) => episodeOf(text, { ...fields, rollout }));

/** Gives a function that has the trainer score episodes. Its `warnings` grow. */
export async function startedReward(t, plugin, options, grpo = {}) {
  const config = { ...configOf({ grpo: { max_masked_fraction: 1, ...grpo } }), reward: { plugin: plugin.name } };
  const reward = plugin.create(optionsOf(plugin, options), { config, key: 'reward' });
  t.teardown(() => reward.dispose());
  await reward.start();
  const warnings = [];
  const trainer = { config, slots: { reward }, signal: new AbortController().signal, warn: (_, message) => warnings.push(message) };
  return Object.assign((episodes) => scoreEpisodes(trainer, episodes), { warnings });
}

/** Holds `reward=python` to what TRL gave in one case of test/oracle/trl_rewards.py. TRL computes in float32. */
export async function agreesWithTrl(t, plugin, name) {
  const oracle = join(packageRoot, 'test/oracle');
  const { file, functions, weights, steps } = JSON.parse(readFileSync(join(oracle, 'golden/trl-rewards.json'), 'utf8'))[name];
  const score = await startedReward(t, plugin, { file: join(oracle, file), functions, weights }, { max_num_steps: steps.length });
  const differences = [];
  for (const [step, { row, episodes, logged }] of steps.entries()) {
    const round = `rl/step-${step + 1}`;
    const scored = await score(episodes.map(({ text, ids }, rollout) => episodeOf(text, { row, round, rollout, tokens: ids })));
    for (const [index, { text, total, terms }] of episodes.entries()) {
      const { score: found, error } = scored[index];
      if (total === null) t.match(error, /every function of .* returned None/, `${text}: masked`);
      if (total === null) continue;
      const expected = { ...terms, ...logged };
      t.strictSame(Object.keys(found?.terms ?? {}).sort(), Object.keys(expected).sort(), `${text}: its terms`, { error });
      differences.push(found.value - total, ...Object.keys(expected).map((term) => found.terms[term] - expected[term]));
    }
  }
  const largest = Math.max(...differences.map(Math.abs));
  t.ok(differences.length > 0 && largest < 1e-6, `totals and terms differ from TRL's by at most ${largest}`);
}
