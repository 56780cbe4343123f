// Compares the latest window of steps with the best one. A fallen reward with a symptom stops the run; either alone is a warning.
import maxBy from 'lodash/maxBy.js';
import mean from 'lodash/mean.js';
import { definePlugin, type StepMetrics } from 'recipe-rl';
import { variance } from 'recipe-rl/plugins/shared/groups.js';
import type { CollapseOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/guard/collapse.schema.json' with { type: 'json' };

type Window = readonly StepMetrics[];

/** In standard errors. The best of many windows is lucky, so this is wide. */
const CLEARLY = 6;

function valuesOf(window: Window, name: string): number[] {
  return window.map((step) => step[name]).filter((value) => typeof value === 'number');
}

function level(window: Window, name: string): number {
  return mean(valuesOf(window, name));
}

/** By over half, and by far more than it varies from step to step. */
function hasFallen(best: Window, now: Window): boolean {
  const [then, present] = [valuesOf(best, 'reward_mean'), valuesOf(now, 'reward_mean')];
  const fall = mean(then) - mean(present);
  const error = Math.sqrt(variance(then, 1) / then.length + variance(present, 1) / present.length);
  return fall > Math.abs(mean(then)) / 2 && fall > CLEARLY * error;
}

function change(label: string, name: string, best: Window, now: Window): string {
  return `${label} went from ${level(best, name).toPrecision(3)} to ${level(now, name).toPrecision(3)}`;
}

export default definePlugin({
  slot: 'guard',
  name: 'collapse',
  schema,
  create: ({ window: size, kl, factor }: CollapseOptions) => ({
    watch({ history }) {
      if (history.length < 2 * size) return undefined;
      const now = history.slice(-size);
      const earlier = history.slice(0, 1 - 2 * size).map((_, start) => history.slice(start, start + size));
      const best = maxBy(earlier, (window) => level(window, 'reward_mean')) ?? earlier[0]!;
      const ratio = (name: string): number => level(now, name) / level(best, name);
      const fallen = hasFallen(best, now);
      // A policy that learns grows surer, and one that finds signal gets a gradient: neither is a symptom while the reward holds.
      const symptoms = [
        level(now, 'kl') > kl && change('the KL', 'kl', best, now),
        (ratio('sampled_entropy') > factor || (fallen && ratio('sampled_entropy') < 1 / factor)) &&
          change('the entropy', 'sampled_entropy', best, now),
        fallen && ratio('grad_norm') > factor && change("the gradient's norm", 'grad_norm', best, now),
      ].filter((symptom) => symptom !== false);
      if (!fallen && symptoms.length === 0) return undefined;

      const stops = fallen && symptoms.length > 0;
      const evidence = [change('the mean reward', 'reward_mean', best, now), ...symptoms].join('; ');
      const remedy = 'lower optimizer.lr or add a KL term (kl=k3), and go on from a good checkpoint with `recipe run --from`';
      return { stops, message: `the policy ${stops ? 'has collapsed' : 'may be collapsing'}\n  ${evidence}\n  ${remedy}` };
    },
  }),
});
