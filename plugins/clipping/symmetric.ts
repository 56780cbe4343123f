import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/clipping/symmetric.schema.json' with { type: 'json' };
import type { SymmetricOptions } from '../../schemas/options.js';
import { checkClipping, clippedSurrogate } from '../shared/surrogate.js';

export default definePlugin({
  slot: 'clipping',
  name: 'symmetric',
  schema,
  check: checkClipping,
  create: ({ epsilon, dual }: SymmetricOptions) => ({
    objective: ({ ratio, advantage }) => clippedSurrogate(ratio, advantage, { low: epsilon, high: epsilon, dual }),
  }),
});
