import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/corruption/verification.schema.json' with { type: 'json' };
import type { VerificationOptions } from '../../schemas/options.js';
import { disturbing } from './shared/wrappers.js';

export default definePlugin({
  slot: 'corruption',
  name: 'verification',
  schema,
  create: (options: VerificationOptions) => disturbing('lock', options, () => ({ type: 'lock' })),
});
