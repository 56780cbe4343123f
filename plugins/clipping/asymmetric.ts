import { definePlugin } from 'recipe-rl';
import { checkClipping, clippedSurrogate } from 'recipe-rl/plugins/shared/surrogate.js';
import type { AsymmetricOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/clipping/asymmetric.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'clipping',
  name: 'asymmetric',
  schema,
  check: checkClipping,
  create: (bounds: AsymmetricOptions) => ({ objective: ({ ratio, advantage }) => clippedSurrogate(ratio, advantage, bounds) }),
});
