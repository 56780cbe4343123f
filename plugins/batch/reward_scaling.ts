import clamp from 'lodash/clamp.js';
import { definePlugin } from 'recipe-rl';
import { adjusted } from 'recipe-rl/plugins/batch/shared/adjusted.js';
import type { RewardScalingOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/batch/reward_scaling.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'batch',
  name: 'reward_scaling',
  schema,
  check(options: RewardScalingOptions, { key, error }) {
    for (const range of ['source', 'target'] as const) {
      const [low, high] = [`${key}.${range}_min`, `${key}.${range}_max`];
      if (options[`${range}_min`] >= options[`${range}_max`]) error([low, high], `${low} is not below ${high}`, 'swap or widen them');
    }
  },
  create: ({ source_min, source_max, target_min, target_max }: RewardScalingOptions) => ({
    revise: (episodes) =>
      episodes.map((episode) => {
        const share = (clamp(episode.score.value, source_min, source_max) - source_min) / (source_max - source_min);
        return adjusted(episode, 'reward_scaling', target_min + share * (target_max - target_min));
      }),
  }),
});
