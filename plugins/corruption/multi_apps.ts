import { definePlugin } from 'recipe-rl';
import { disturbing } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import schema from 'recipe-rl/schemas/corruption/multi_apps.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'corruption',
  name: 'multi_apps',
  schema,
  create: () => disturbing('second_app', {}, () => ({ type: 'second_app' })),
});
