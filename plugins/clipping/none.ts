import { definePlugin } from '../../core/plugin/define.js';
import { ONE_UPDATE, UPDATE_KEYS, updatesOncePerRollout } from '../../core/train/updates.js';
import schema from '../../schemas/clipping/none.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'clipping',
  name: 'none',
  schema,
  check(_options, { config, key, noEffect }) {
    if (updatesOncePerRollout(config)) noEffect([key], UPDATE_KEYS, ONE_UPDATE);
  },
  create: () => ({ objective: ({ ratio, advantage }) => ratio.mul(advantage) }),
});
