import { definePlugin } from 'recipe-rl';
import { disturbing } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import schema from 'recipe-rl/schemas/corruption/network_error.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'corruption',
  name: 'network_error',
  schema,
  create: () => disturbing('disconnect', {}, () => ({ type: 'disconnect' })),
});
