import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/clipping/none.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'clipping',
  name: 'none',
  schema,
  create: () => ({ objective: ({ ratio, advantage }) => ratio.mul(advantage) }),
});
