import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/corruption/network_error.schema.json' with { type: 'json' };
import { disturbing } from './shared/wrappers.js';

export default definePlugin({
  slot: 'corruption',
  name: 'network_error',
  schema,
  create: () => disturbing('disconnect', {}, () => ({ type: 'disconnect' })),
});
