import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/clipping/asymmetric.schema.json' with { type: 'json' };
import type { AsymmetricOptions } from '../../schemas/options.js';
import { checkClipping, clippedSurrogate } from '../shared/surrogate.js';

export default definePlugin({
  slot: 'clipping',
  name: 'asymmetric',
  schema,
  check: checkClipping,
  create: (bounds: AsymmetricOptions) => ({ objective: ({ ratio, advantage }) => clippedSurrogate(ratio, advantage, bounds) }),
});
