// A control: another estimator's advantages, shuffled within each group, so that they say nothing of which episode was better.
import { definePlugin, type Advantage } from 'recipe-rl';
import { mapGroups } from 'recipe-rl/plugins/shared/groups.js';
import schema from 'recipe-rl/schemas/advantage/shuffled.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'advantage',
  name: 'shuffled',
  schema,
  wraps: 'estimator',
  create(_options, { wrapped }): Advantage {
    const groupOf = wrapped!.groupOf?.bind(wrapped);
    return {
      groupOf,
      estimate: (episodes, random) => mapGroups(episodes, wrapped!.estimate(episodes, random), (group) => random.shuffled(group), groupOf),
    };
  },
});
