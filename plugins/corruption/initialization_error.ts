import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/corruption/initialization_error.schema.json' with { type: 'json' };
import type { InitializationErrorOptions } from '../../schemas/options.js';
import { disturbing } from './shared/wrappers.js';

export default definePlugin({
  slot: 'corruption',
  name: 'initialization_error',
  schema,
  create: ({ steps }: InitializationErrorOptions) => disturbing('skip_setup', {}, () => ({ type: 'skip_setup', steps })),
});
