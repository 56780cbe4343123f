import { definePlugin } from '../../core/plugin/define.js';
import { mapGroups } from '../../core/train/groups.js';
import type { GrpoAdvantageOptions } from '../../schemas/options.js';
import schema from '../../schemas/advantage/grpo.schema.json' with { type: 'json' };

/** (R − μ) / (s + ε), where s divides by G − 1. */
function groupAdvantages(rewards: readonly number[], { normalize, epsilon }: GrpoAdvantageOptions): number[] {
  // The mean of equal rewards can be off by a rounding error, which dividing by s would turn into a signal.
  if (rewards.every((reward) => reward === rewards[0])) return rewards.map(() => 0);
  const mean = rewards.reduce((sum, reward) => sum + reward, 0) / rewards.length;
  const deviation = Math.sqrt(rewards.reduce((sum, reward) => sum + (reward - mean) ** 2, 0) / (rewards.length - 1));
  return rewards.map((reward) => (reward - mean) / (normalize ? deviation + epsilon : 1));
}

export default definePlugin({
  slot: 'advantage',
  name: 'grpo',
  schema,
  create: (options: GrpoAdvantageOptions) => ({
    estimate(episodes) {
      const rewards = episodes.map((episode) => episode.score.value);
      return mapGroups(episodes, rewards, (group) => groupAdvantages(group, options));
    },
  }),
});
