import { definePlugin } from 'recipe-rl';
import { checkClipping, differs } from 'recipe-rl/plugins/shared/surrogate.js';
import type { CispoOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/clipping/cispo.schema.json' with { type: 'json' };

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
