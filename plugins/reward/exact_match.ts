import { definePlugin } from 'recipe-rl';
import { answersOf, finalReply } from 'recipe-rl/env';
import { matchesAny } from 'recipe-rl/plugins/shared/data/answers.js';
import type { ExactMatchOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/reward/exact_match.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'reward',
  name: 'exact_match',
  schema,
  create: ({ compare }: ExactMatchOptions, { config }) => ({
    score(episode, verdict) {
      const [reply, answers] = [finalReply(episode), answersOf(verdict)];
      if (answers.length === 0) throw new Error(`env ${config.env.plugin} gives no answer to compare with; choose reward=success`);
      const success = reply !== undefined && matchesAny(reply, answers, compare);
      return { value: Number(success), success, terms: { correct: Number(success) }, formula: 'correct' };
    },
  }),
});
