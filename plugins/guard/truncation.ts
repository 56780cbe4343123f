import sumBy from 'lodash/sumBy.js';
import { definePlugin, type StepMetrics } from 'recipe-rl';
import { cutReplies, wilson } from 'recipe-rl/experimental';
import type { TruncationOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/guard/truncation.schema.json' with { type: 'json' };

/** One large step is evidence enough. Small ones are pooled, up to this many. */
const MOST_STEPS = 10;
/** In standard deviations: the test is made at every step, so 95% would raise false alarms. */
const Z = 4;

function isClearlyAbove(steps: readonly StepMetrics[], share: number): boolean {
  const cut = sumBy(steps, (step) => step.endings.truncated ?? 0);
  return wilson(cut, sumBy(steps, 'episodes'), Z)[0] > share;
}

export default definePlugin({
  slot: 'guard',
  name: 'truncation',
  schema,
  needs: ['objective'],
  create: ({ share }: TruncationOptions, { config, objective }) => ({
    limits: { truncated_fraction: share },
    watch({ history, episodes }) {
      // Without a reward, a cut reply teaches as much as a whole one.
      if (objective.usesAdvantage === false || history.at(-1)!.truncated_fraction <= share) return undefined;
      const windows = history.slice(-MOST_STEPS).map((_, index) => history.slice(-1 - index));
      if (!windows.some((steps) => isClearlyAbove(steps, share))) return undefined;
      return { stops: true, message: cutReplies(config, episodes, 'training')!.message };
    },
  }),
});
