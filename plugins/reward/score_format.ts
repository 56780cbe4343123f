// The env's grade, less a penalty for a reply that cannot be parsed or was cut.
import { definePlugin } from 'recipe-rl';
import type { ScoreFormatOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/reward/score_format.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'reward',
  name: 'score_format',
  schema,
  create: ({ format_weight: weight }: ScoreFormatOptions) => ({
    score({ ending }, verdict) {
      // As in OSWorld, the last state is judged whether or not the agent said that it was done, and giving up scores 0.
      const score = verdict.score ?? Number(verdict.goal && verdict.sideEffects.length === 0 && ending !== 'abort');
      const format = ending === 'unparseable' || ending === 'truncated' ? -1 : 0;
      return { value: score + weight * format, success: score >= 1, terms: { score, format }, formula: `score + ${weight} × format` };
    },
  }),
});
