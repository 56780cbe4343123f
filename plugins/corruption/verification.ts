import { definePlugin } from 'recipe-rl';
import { disturbing } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import type { VerificationOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/corruption/verification.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'corruption',
  name: 'verification',
  schema,
  create: (options: VerificationOptions) => disturbing('lock', options, () => ({ type: 'lock' })),
});
