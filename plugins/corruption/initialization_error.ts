import { definePlugin } from 'recipe-rl';
import { disturbing } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import type { InitializationErrorOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/corruption/initialization_error.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'corruption',
  name: 'initialization_error',
  schema,
  create: ({ steps }: InitializationErrorOptions) => disturbing('skip_setup', {}, () => ({ type: 'skip_setup', steps })),
});
