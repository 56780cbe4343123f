import { definePlugin } from 'recipe-rl';
import schema from 'recipe-rl/schemas/reward/success.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'reward',
  name: 'success',
  schema,
  create: () => ({
    score({ ending }, { goal, sideEffects }) {
      const success = ending === 'done' && goal && sideEffects.length === 0;
      const terms = { done: Number(ending === 'done'), goal: Number(goal), side_effects: sideEffects.length };
      return { value: Number(success), success, terms, formula: 'done and goal and not side_effects' };
    },
  }),
});
