// Which measures a report shows, and the columns that each of its tables of evaluations has: episodes, before, after, gain, and a plot of
// the intervals.
import compact from 'lodash/compact.js';
import lowerFirst from 'lodash/lowerFirst.js';
import type { Evaluation, Gain, Rate } from '../../train/figures.js';
import type { Interval } from '../../train/intervals.js';
import type { StageEvaluations } from '../folder/summary.js';
import {
  directionOf, hasOnlyTeacher, REWARD, rewardSaysMore, SUCCESS, TEACHER_KL, writer, type Figures, type Measure,
} from '../measures.js';
import { intervalPlot } from './charts.js';
import { html, type Content } from './html.js';
import type { RunView } from './read.js';

export function evaluationsIn({ before, after, periodic }: StageEvaluations): Evaluation[] {
  return [...(before ? [before] : []), ...periodic, ...(after ? [after] : [])];
}

/** The one that leads comes first. Mean reward is left out where it is only success again. */
export function measuresOf(runs: readonly RunView[]): Measure[] {
  const all = runs.flatMap(({ summary }) => summary.stages.flatMap((stage) => evaluationsIn(stage.eval)));
  const teacher = all.some((evaluation) => TEACHER_KL.estimate(evaluation)) ? [TEACHER_KL] : [];
  if (all.length > 0 && all.every(hasOnlyTeacher)) return teacher;
  if (runs.some(({ summary }) => summary.headline === 'mean_reward')) return [REWARD, SUCCESS, ...teacher];
  return all.some(rewardSaysMore) ? [SUCCESS, REWARD, ...teacher] : [SUCCESS, ...teacher];
}

export const BEFORE_COLOUR = '#98a1ab';

export interface Row extends Figures {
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
  return ['episodes', 'before', 'after', lowerFirst(measure.gainTitle)];
}

export function smallPrint(text: Content): Content {
  return text && html`<small>${text}</small>`;
}

/** Under `figureHeadings`. */
export function figureCells(measure: Measure, { before, after, gain, origin }: Row): Content[] {
  const cell = (figure: Rate | Gain | null | undefined, isGain: boolean): Content => {
    const estimate = measure.estimate(figure);
    if (!estimate) return '–';
    const { interval, templateInterval } = estimate;
    const write = writer(measure, isGain);
    return [
      html`<span class="figure ${isGain && directionOf(interval, measure)}">${write.estimate(estimate)}</span>`,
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
