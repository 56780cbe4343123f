import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/scheduler/constant.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'scheduler',
  name: 'constant',
  schema,
  create: () => ({ factor: () => 1 }),
});
