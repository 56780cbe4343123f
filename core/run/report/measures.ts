// The two figures that a result can be given in, success and mean reward, and how each is written.
import compact from 'lodash/compact.js';
import type { Evaluation, Gain, Rate } from '../../train/figures.js';
import type { Interval } from '../../train/intervals.js';
import type { StageEvaluations } from '../folder/summary.js';
import { intervalPlot } from './charts.js';
import { html, type Content } from './html.js';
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

// The columns that every table of evaluations has: episodes, before, after, gain, and a plot of the intervals.
export const BEFORE_COLOUR = '#98a1ab';

export interface Row {
  readonly before?: Rate | null;
  readonly after?: Rate | null;
  readonly gain?: Gain | null;
  /** The stage from whose start `before` is, if that is another. */
  readonly origin?: string;
  readonly colour: string;
}

/** What the plots of one table span. */
export function plotScale(measure: Measure, values: readonly number[]): Interval {
  if (measure === SUCCESS) return [0, 1];
  return values.reduce<Interval>(([low, high], value) => [Math.min(low, Math.floor(value)), Math.max(high, Math.ceil(value))], [0, 1]);
}

export function valuesIn(measure: Measure, rows: readonly Row[]): number[] {
  const estimates = rows.flatMap(({ before, after }) => [before, after].flatMap((rate) => measure.estimate(rate) ?? []));
  return estimates.flatMap(({ value, interval }) => interval ?? value);
}

export function plotHeading(measure: Measure, [low, high]: Interval): string {
  return measure === SUCCESS ? '0 to 100%' : `${low} to ${high}`;
}

export function figureHeadings(measure: Measure): string[] {
  return ['episodes', 'before', 'after', measure.gainTitle.toLowerCase()];
}

export function smallPrint(text: Content): Content {
  return text && html`<small>${text}</small>`;
}

/** Under `figureHeadings`. */
export function figureCells(measure: Measure, { before, after, gain, origin }: Row): Content[] {
  const cell = (figure: Rate | Gain | null | undefined, isGain: boolean): Content => {
    const estimate = measure.estimate(figure);
    if (!estimate) return '–';
    const { value, interval, templateInterval } = estimate;
    const write = writer(measure, isGain);
    const text = write.value(value) + (interval ? ` ${write.interval(interval)}` : '');
    return [
      html`<span class="figure ${isGain && directionOf(interval)}">${text}</span>`,
      smallPrint(templateInterval && `${write.interval(templateInterval)} over templates`),
      smallPrint(figure!.masked > 0 && `${figure!.masked} masked`),
      smallPrint(origin !== undefined && figure !== after && `from the start of stage ${origin}`),
    ];
  };
  return [(after ?? before)?.episodes, cell(before, false), cell(after, false), cell(gain, true)];
}

export function plotCell(measure: Measure, { before, after, colour }: Row, scale: Interval): Content {
  const [first, second] = [measure.estimate(before), measure.estimate(after)];
  return intervalPlot(compact([first && { ...first, colour: BEFORE_COLOUR }, second && { ...second, colour }]), scale);
}
