import { definePlugin } from 'recipe-rl';
import { checkClipping } from 'recipe-rl/plugins/shared/surrogate.js';
import schema from 'recipe-rl/schemas/clipping/none.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'clipping',
  name: 'none',
  schema,
  check: checkClipping,
  create: () => ({ objective: ({ ratio, advantage }) => ratio.mul(advantage) }),
});
