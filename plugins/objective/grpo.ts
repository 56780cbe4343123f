import { definePlugin } from 'recipe-rl';
import { checkPolicyGradient, policyGradient } from 'recipe-rl/plugins/objective/shared/policy-gradient.js';
import schema from 'recipe-rl/schemas/objective/grpo.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'objective',
  name: 'grpo',
  schema,
  needs: ['clipping', 'kl', 'sampler'],
  check: checkPolicyGradient,
  create: policyGradient,
});
