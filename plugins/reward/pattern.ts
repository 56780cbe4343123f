import { definePlugin } from 'recipe-rl';
import { answersOf, checkPattern, finalReply } from 'recipe-rl/env';
import { extract, matchesAny, patternOf } from 'recipe-rl/plugins/shared/data/answers.js';
import type { PatternOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/reward/pattern.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'reward',
  name: 'pattern',
  schema,
  check: ({ pattern }: PatternOptions, context) => checkPattern(pattern, 'pattern', context),
  create: ({ pattern, compare, format_reward }: PatternOptions) => ({
    score(episode, verdict) {
      const [reply, answers] = [finalReply(episode), answersOf(verdict)];
      const found = reply?.trim() ? extract(reply, patternOf(pattern)) : undefined;
      const matched = found !== undefined;
      const success = matched && (answers.length === 0 || matchesAny(found, answers, compare));
      const terms = { matched: Number(matched), correct: Number(success) };
      const formula = format_reward === 0 ? 'correct' : `correct + ${format_reward} × (matched − correct)`;
      return { value: success ? 1 : matched ? format_reward : 0, success, terms, formula };
    },
  }),
});
