import { definePlugin } from 'recipe-rl';
import { standardise } from 'recipe-rl/plugins/shared/groups.js';
import type { GrpoAdvantageOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/advantage/grpo.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'advantage',
  name: 'grpo',
  schema,
  check({ normalize, group_of_one }: GrpoAdvantageOptions, { config, key, error, warn, noEffect }) {
    const divisor = ['epsilon', 'std', 'std_over'].map((name) => `${key}.${name}`);
    if (!normalize) noEffect(divisor, [`${key}.normalize`], `${key}.normalize is false, so nothing is divided`);
    if (config.grpo.num_generations_per_prompt === 1 && group_of_one === 'zero') {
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
  create: (options: GrpoAdvantageOptions) => ({ estimate: (episodes) => standardise(episodes, options) }),
});
