import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/clipping/cispo.schema.json' with { type: 'json' };
import type { CispoOptions } from '../../schemas/options.js';
import { checkClipping, differs } from '../shared/surrogate.js';

export default definePlugin({
  slot: 'clipping',
  name: 'cispo',
  schema,
  check: checkClipping,
  create: ({ low, high }: CispoOptions) => ({
    /** sg(clip(ρ, 1 − low, 1 + high))·A·l */
    objective: ({ ratio, advantage, logprobs }) => ratio.clip(1 - low, 1 + high).detach().mul(advantage).mul(logprobs),
    clipped: ({ ratio }) => differs(ratio, ratio.clip(1 - low, 1 + high)),
  }),
});
