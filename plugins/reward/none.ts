// For prompts that have no answers, under an objective that learns from something else than a reward.
import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/reward/none.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'reward',
  name: 'none',
  schema,
  check(_options, { config, key, error }) {
    const { plugin, reward_coef: weight } = config.objective;
    if (config.grpo.max_num_steps === 0 || !(plugin === 'grpo' || (plugin === 'distill' && weight !== 0))) return;
    error([key, 'objective'], `objective ${plugin} learns from a reward, but reward none gives every episode 0`, 'choose another reward');
  },
  create: () => ({ score: () => ({ value: 0, success: false, terms: {} }) }),
});
