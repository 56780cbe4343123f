// On-policy distillation: the policy gradient, with each token's advantage being how much likelier the teacher finds it.
// The gap is held constant. Differentiating l − l_teacher itself would give a gradient in which the teacher does not appear.
import { definePlugin, type Objective } from 'recipe-rl';
import { checkPolicyGradient, policyGradient } from 'recipe-rl/plugins/objective/shared/policy-gradient.js';
import type { DistillOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/objective/distill.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'objective',
  name: 'distill',
  schema,
  needs: ['clipping', 'kl', 'sampler'],
  check(options: DistillOptions, context) {
    const { config, key, error } = context;
    checkPolicyGradient(options, context);
    if (options.reward_coef === 0 || !config.loss.drop_zero_advantage) return;
    const message = 'loss.drop_zero_advantage would keep the teacher from every episode whose reward gives it no advantage';
    error(['loss.drop_zero_advantage', key], message, 'set it to false');
  },
  create(options: DistillOptions, context): Objective {
    const { teacher, teacher_revision: revision, teacher_coef: teacherCoef, reward_coef: rewardCoef } = options;
    const base = policyGradient(options, context);
    return {
      ...base,
      teacher: { name: teacher, revision: revision ?? undefined },
      usesAdvantage: rewardCoef !== 0,
      learnsAtZeroAdvantage: true,
      /** A′ = reward_coef·A + teacher_coef·(l_teacher − l_old) */
      loss(tokens) {
        const gap = tokens.teacherLogprobs.sub(tokens.oldLogprobs);
        const { loss, metrics } = base.loss({ ...tokens, advantage: tokens.advantage.mul(rewardCoef).add(gap.mul(teacherCoef)) });
        return { loss, metrics: { ...metrics, teacher_kl: gap.neg() } };
      },
    };
  },
});
