import { definePlugin } from '../../core/plugin/define.js';
import type { PatternOptions } from '../../schemas/options.js';
import schema from '../../schemas/reward/pattern.schema.json' with { type: 'json' };
import { answersOf, extract, finalReply, matchesAny, patternOf } from '../shared/data/answers.js';
import { checkPattern } from '../shared/option-checks.js';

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
