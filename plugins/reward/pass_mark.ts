import { definePlugin } from 'recipe-rl';
import type { PassMarkOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/reward/pass_mark.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'reward',
  name: 'pass_mark',
  schema,
  create: ({ mark }: PassMarkOptions) => ({
    score(_episode, verdict) {
      const score = verdict.score ?? Number(verdict.goal && verdict.sideEffects.length === 0);
      return { value: Number(score >= mark), success: score >= 1, terms: { score }, formula: `score ≥ ${mark}` };
    },
  }),
});
