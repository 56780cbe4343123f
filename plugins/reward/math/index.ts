import { definePlugin } from 'recipe-rl';
import { answersOf, finalReply } from 'recipe-rl/env';
import schema from 'recipe-rl/schemas/reward/math.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'reward',
  name: 'math',
  schema,
  create: (_, { config }) => ({
    async score(episode, verdict) {
      const [reply, answers] = [finalReply(episode), answersOf(verdict)];
      if (answers.length === 0) throw new Error(`env ${config.env.plugin} gives no answer to compare with; choose reward=success`);
      const { isCorrect } = await import('./compare.js');
      const success = reply !== undefined && answers.some((answer) => isCorrect(reply, answer));
      return { value: Number(success), success, terms: { correct: Number(success) }, formula: 'correct' };
    },
  }),
});
