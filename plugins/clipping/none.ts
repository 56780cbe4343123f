import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/clipping/none.schema.json' with { type: 'json' };
import { checkClipping } from '../shared/surrogate.js';

export default definePlugin({
  slot: 'clipping',
  name: 'none',
  schema,
  check: checkClipping,
  create: () => ({ objective: ({ ratio, advantage }) => ratio.mul(advantage) }),
});
