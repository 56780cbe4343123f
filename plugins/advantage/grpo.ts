import { definePlugin } from 'recipe-rl';
import { checkGroups } from 'recipe-rl/plugins/advantage/shared/check-groups.js';
import { standardise } from 'recipe-rl/plugins/shared/groups.js';
import type { GrpoAdvantageOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/advantage/grpo.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'advantage',
  name: 'grpo',
  schema,
  check({ normalize, group_of_one }: GrpoAdvantageOptions, context) {
    const { key, noEffect } = context;
    const divisor = ['epsilon', 'std', 'std_over'].map((name) => `${key}.${name}`);
    if (!normalize) noEffect(divisor, [`${key}.normalize`], `${key}.normalize is false, so nothing is divided`);
    checkGroups(context, group_of_one !== 'zero');
  },
  create: (options: GrpoAdvantageOptions) => ({ estimate: (episodes) => standardise(episodes, options) }),
});
