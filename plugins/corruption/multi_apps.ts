import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/corruption/multi_apps.schema.json' with { type: 'json' };
import { disturbing } from './shared/wrappers.js';

export default definePlugin({
  slot: 'corruption',
  name: 'multi_apps',
  schema,
  create: () => disturbing('second_app', {}, () => ({ type: 'second_app' })),
});
