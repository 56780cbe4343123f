import sumBy from 'lodash/sumBy.js';
import takeRightWhile from 'lodash/takeRightWhile.js';
import { definePlugin } from 'recipe-rl';
import { whyNoSignal } from 'recipe-rl/experimental';
import type { NoSignalOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/guard/no_signal.schema.json' with { type: 'json' };

/** Where the cause is in plain sight, this many episodes show it. */
const ENOUGH = 100;
/** A drought this many times the run's own mean gap between steps with signal has a chance of e^−20. */
const GAPS = 20;

export default definePlugin({
  slot: 'guard',
  name: 'no_signal',
  schema,
  needs: ['objective'],
  create: ({ steps, episodes: patience }: NoSignalOptions, { config, objective }) => ({
    watch({ history, episodes }) {
      const drought = takeRightWhile(history, (step) => step.zero_advantage_fraction === 1);
      const played = sumBy(drought, 'episodes');
      if (drought.length < steps || played < Math.min(ENOUGH, patience)) return undefined;
      const earlier = history.slice(0, -drought.length);
      const withSignal = earlier.filter((step) => step.zero_advantage_fraction < 1).length;
      if (withSignal > 0 && drought.length < (GAPS * earlier.length) / withSignal) return undefined;

      const { cause, text } = whyNoSignal(config, episodes);
      if (cause === 'hard' && played < patience) return undefined;
      const outcome = objective.teacher ? 'only the teacher is being learned from' : 'nothing is being learned';
      const finding = `no group has had an advantage for ${drought.length} steps (${played} episodes), so ${outcome}`;
      // A policy that has mastered its tasks is no fault, and is owed its last evaluation.
      return { stops: !objective.teacher && (cause !== 'solved' || withSignal === 0), message: `${finding}\n  ${text}` };
    },
  }),
});
