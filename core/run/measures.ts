// The measures that a result is given in, and how each is written: alike in the terminal and the report.
import type { Breakdown, Evaluation, Gain, Rate } from '../train/figures.js';
import type { Interval } from '../train/intervals.js';
import type { StageEvaluations } from './folder/summary.js';

export interface Estimate {
  readonly value: number;
  /** Over tasks. */
  readonly interval: Interval | null;
  readonly templateInterval: Interval | null;
}

export interface Measure {
  readonly field: 'success_rate' | 'mean_reward' | 'teacher_kl';
  readonly isCost?: boolean;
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

export const TEACHER_KL: Measure = {
  field: 'teacher_kl',
  isCost: true,
  title: 'KL to the teacher',
  unit: '',
  gainTitle: 'Change in KL',
  estimate: (figure) =>
    figure?.teacher_kl == null ? undefined : { value: figure.teacher_kl, interval: figure.teacher_kl_interval!, templateInterval: null },
  digits: (kl) => kl.toFixed(3),
};

/** True where nothing else was measured: no reward had a term, and all were 0. */
export function hasOnlyTeacher({ teacher_kl: kl, terms, reward_range: range }: Evaluation): boolean {
  return kl !== undefined && Object.keys(terms).length === 0 && !range?.some(Boolean);
}

export interface Writer {
  value(value: number): string;
  interval(interval: Interval | null): string;
  /** The value, and its interval if it has one. */
  estimate(estimate: Pick<Estimate, 'value' | 'interval'>): string;
}

/** Writes a level, or with `isGain` a change, which has a sign and no unit. */
export function writer({ digits, unit }: Measure, isGain = false): Writer {
  const number = (value: number): string => (isGain && value > 0 ? '+' : '') + digits(value);
  const value = (of: number): string => number(of) + (isGain ? '' : unit);
  const interval = (of: Interval | null): string => (of ? `[${of.map(number).join(', ')}]` : '');
  return { value, interval, estimate: (of) => `${value(of.value)} ${interval(of.interval)}`.trimEnd() };
}

/** `good` or `bad` if the interval of a gain excludes 0. */
export function directionOf(interval: Interval | null, measure?: Measure): 'good' | 'bad' | '' {
  const [up, down] = measure?.isCost ? (['bad', 'good'] as const) : (['good', 'bad'] as const);
  return interval && interval[0] > 0 ? up : interval && interval[1] < 0 ? down : '';
}

/** False where the mean reward is only the success rate again. */
export function rewardSaysMore({ mean_reward: reward, success_rate: success }: Rate): boolean {
  return reward !== null && Math.abs(reward - success!) > 1e-9;
}

/** A row of a table of results. */
export interface Figures {
  readonly before?: Rate | null;
  readonly after?: Rate | null;
  readonly gain?: Gain | null;
}

/** Picks one breakdown, such as that by template. */
export type Part = <T>(figures: Breakdown<T>) => Readonly<Record<string, T>> | undefined;

/** The figures for each name in a breakdown. */
export function breakdownOf({ before, after, gain }: StageEvaluations, part: Part): Map<string, Figures> {
  const entries = <T>(figures: Breakdown<T> | null): Map<string, T> => new Map(Object.entries((figures && part(figures)) ?? {}));
  const [first, second, gains] = [entries<Rate>(before), entries<Rate>(after), entries<Gain>(gain)];
  const names = [...second.keys(), ...first.keys()];
  return new Map(names.map((name) => [name, { before: first.get(name), after: second.get(name), gain: gains.get(name) }]));
}
