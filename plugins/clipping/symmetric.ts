import { definePlugin } from 'recipe-rl';
import { checkClipping, clippedSurrogate } from 'recipe-rl/plugins/shared/surrogate.js';
import type { SymmetricOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/clipping/symmetric.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'clipping',
  name: 'symmetric',
  schema,
  check: checkClipping,
  create: ({ epsilon, dual }: SymmetricOptions) => ({
    objective: ({ ratio, advantage }) => clippedSurrogate(ratio, advantage, { low: epsilon, high: epsilon, dual }),
  }),
});
