import { definePlugin } from '../../core/plugin/define.js';
import { mapGroups } from '../../core/train/groups.js';
import type { GrpoAdvantageOptions } from '../../schemas/options.js';
import schema from '../../schemas/advantage/grpo.schema.json' with { type: 'json' };

/** The mean of equal rewards can be off by a rounding error, which dividing by s would turn into a signal. */
function areEqual(rewards: readonly number[]): boolean {
  return rewards.every((reward) => reward === rewards[0]);
}

/** (R − μ) / (s + ε), with μ and s those of `peers`; s has Bessel's correction. */
function standardise(reward: number, peers: readonly number[], { normalize, epsilon }: GrpoAdvantageOptions): number {
  if (areEqual(peers)) return reward - (peers[0] ?? reward);
  const mean = peers.reduce((sum, peer) => sum + peer, 0) / peers.length;
  const deviation = Math.sqrt(peers.reduce((sum, peer) => sum + (peer - mean) ** 2, 0) / (peers.length - 1));
  return (reward - mean) / (normalize ? deviation + epsilon : 1);
}

function groupAdvantages(rewards: readonly number[], options: GrpoAdvantageOptions): number[] {
  return rewards.map((reward, index) => standardise(reward, options.leave_one_out ? rewards.toSpliced(index, 1) : rewards, options));
}

export default definePlugin({
  slot: 'advantage',
  name: 'grpo',
  schema,
  check({ normalize }: GrpoAdvantageOptions, { config, key, error, warn, noEffect }) {
    if (!normalize) noEffect([`${key}.epsilon`], [`${key}.normalize`], `${key}.normalize is false, so nothing is divided`);
    if (config.grpo.num_generations_per_prompt === 1) {
      error(
        ['grpo.num_generations_per_prompt'],
        'grpo.num_generations_per_prompt is 1: in a group of one, a rollout has no other to be compared with, so every advantage is 0',
        'set it to at least 2; 8 is usual',
      );
    }
    if (config.policy.generation.top_k === 1) {
      const message = "policy.generation.top_k is 1, so a group's rollouts are all greedy, and differ only if the env does";
      warn(['policy.generation.top_k'], message, 'for greedy evaluation alone, set policy.generation.val_temperature=0');
    }
  },
  create: (options: GrpoAdvantageOptions) => ({
    estimate(episodes) {
      const rewards = episodes.map((episode) => episode.score.value);
      return mapGroups(episodes, rewards, (group) => groupAdvantages(group, options));
    },
  }),
});
