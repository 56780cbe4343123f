import { definePlugin } from '../../core/plugin/define.js';
import type { ExactMatchOptions } from '../../schemas/options.js';
import schema from '../../schemas/reward/exact_match.schema.json' with { type: 'json' };
import { answersOf, finalReply, matchesAny } from '../shared/data/answers.js';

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
