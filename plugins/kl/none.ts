import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/kl/none.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'kl',
  name: 'none',
  schema,
  create: () => ({ coef: 0, estimate: ({ logprobs }) => logprobs.detach().mul(0) }),
});
