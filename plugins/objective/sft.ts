import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/objective/sft.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'objective',
  name: 'sft',
  schema,
  check: (_options, { key, noEffect }) => noEffect(['loss.entropy_coef'], [key], 'objective sft has no entropy bonus'),
  create: () => ({
    learnsFrom: 'demonstrations',
    usesReference: false,
    learnsAtZeroAdvantage: true,
    loss: ({ logprobs }) => ({ loss: logprobs.neg(), metrics: {} }),
  }),
});
