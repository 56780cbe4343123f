import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/objective/grpo.schema.json' with { type: 'json' };
import { checkPolicyGradient, policyGradient } from './shared/policy-gradient.js';

export default definePlugin({
  slot: 'objective',
  name: 'grpo',
  schema,
  needs: ['clipping', 'kl', 'sampler'],
  check: checkPolicyGradient,
  create: policyGradient,
});
