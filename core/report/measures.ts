// The two figures that a result can be given in, success and mean reward, and how each is written.
import type { StageEvaluations } from '../run/summary.js';
import type { Evaluation, Gain, Rate } from '../train/figures.js';
import type { Interval } from '../train/intervals.js';
import type { RunView } from './read.js';

export interface Estimate {
  readonly value: number;
  /** Over tasks. */
  readonly interval: Interval | null;
  readonly templateInterval: Interval | null;
}

export interface Measure {
  readonly field: 'success_rate' | 'mean_reward';
  readonly title: string;
  readonly unit: string;
  readonly gainTitle: string;
  estimate(figure: Rate | Gain | null | undefined): Estimate | undefined;
  digits(value: number): string;
}

export const SUCCESS: Measure = {
  field: 'success_rate',
  title: 'Success',
  unit: '%',
  gainTitle: 'Gain, in points',
  estimate: (figure) =>
    figure?.success_rate == null
      ? undefined
      : { value: figure.success_rate, interval: figure.interval, templateInterval: figure.template_interval },
  digits: (share) => (100 * share).toFixed(1),
};

export const REWARD: Measure = {
  field: 'mean_reward',
  title: 'Mean reward',
  unit: '',
  gainTitle: 'Gain in mean reward',
  estimate: (figure) =>
    figure?.mean_reward == null ? undefined : { value: figure.mean_reward, interval: figure.reward_interval, templateInterval: null },
  digits: (reward) => reward.toFixed(3),
};

export function evaluationsIn({ before, after, periodic }: StageEvaluations): Evaluation[] {
  return [...(before ? [before] : []), ...periodic, ...(after ? [after] : [])];
}

/** The one that leads comes first. Mean reward is left out where it is only success again. */
export function measuresOf(runs: readonly RunView[]): Measure[] {
  if (runs.some(({ summary }) => summary.headline === 'mean_reward')) return [REWARD, SUCCESS];
  const all = runs.flatMap(({ summary }) => summary.stages.flatMap((stage) => evaluationsIn(stage.eval)));
  const differs = all.some(({ mean_reward: reward, success_rate: rate }) => reward !== null && Math.abs(reward - rate!) > 1e-9);
  return differs ? [SUCCESS, REWARD] : [SUCCESS];
}

/** Writes a level, or with `isGain` a change, which has a sign and no unit. */
export function writer({ digits, unit }: Measure, isGain = false): { value(value: number): string; interval(interval: Interval): string } {
  const number = (value: number): string => (isGain && value > 0 ? '+' : '') + digits(value);
  return { value: (value) => number(value) + (isGain ? '' : unit), interval: (interval) => `[${interval.map(number).join(', ')}]` };
}

/** `good` or `bad` if the interval of a gain excludes 0. */
export function directionOf(interval: Interval | null): 'good' | 'bad' | '' {
  return interval && interval[0] > 0 ? 'good' : interval && interval[1] < 0 ? 'bad' : '';
}
