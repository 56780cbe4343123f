// Adopts the env's own grade as the reward: its verdict's score, or else the sum of its turns' rewards.
import sum from 'lodash/sum.js';
import { definePlugin, type Episode } from 'recipe-rl';
import schema from 'recipe-rl/schemas/reward/score.schema.json' with { type: 'json' };

/** An episode of a longer task that its first reply ended. The env had no step to reward, so its sum is 0. */
function tookNoStep({ task, turns }: Episode): boolean {
  return turns.every(({ action }) => !action || action.type === 'done' || action.type === 'abort') && task.maxSteps > 1;
}

export default definePlugin({
  slot: 'reward',
  name: 'score',
  schema,
  create: (_, { config }) => ({
    score(episode, { score: grade, goal }) {
      const turns = episode.turns.map(({ reward = 0 }) => reward);
      const rewardsTurns = episode.turns.some(({ reward }) => reward !== undefined);
      const score = grade ?? (rewardsTurns || tookNoStep(episode) ? sum(turns) : undefined);
      if (score === undefined) throw new Error(`env ${config.env.plugin} gives no grade of its own; choose reward=success`);
      return { value: score, success: goal, terms: { score }, formula: 'score', ...(rewardsTurns && { turns }) };
    },
  }),
});
