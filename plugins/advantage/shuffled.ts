import { definePlugin } from '../../core/plugin/define.js';
import type { Advantage } from '../../core/plugin/slots.js';
import schema from '../../schemas/advantage/shuffled.schema.json' with { type: 'json' };
import { mapGroups } from '../shared/groups.js';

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
