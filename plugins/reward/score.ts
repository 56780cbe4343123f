// Adopts the env's own grade as the reward.
import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/reward/score.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'reward',
  name: 'score',
  schema,
  create: (_, { config }) => ({
    score(_episode, { score, goal }) {
      if (score === undefined) throw new Error(`env ${config.env.plugin} gives no grade of its own; choose reward=success`);
      return { value: score, success: goal, terms: { score }, formula: 'score' };
    },
  }),
});
