// A run's result for a terminal: a few lines, since the report has the rest.
import { join } from 'node:path';
import { counted, duration, table } from '../base/format.js';
import type { Breakdown, Evaluation, Gain, Rate } from '../train/figures.js';
import type { Interval } from '../train/intervals.js';
import { REPORT } from './folder/layout.js';
import type { Headline, StageEvaluations, Summary } from './folder/summary.js';

type Figures = { readonly before?: Rate | null; readonly after?: Rate | null; readonly gain?: Gain | null };

const signed = (value: number, digits: number): string => `${value > 0 ? '+' : ''}${value.toFixed(digits)}`;
const bracketed = (interval: Interval | null, format: (value: number) => string): string =>
  interval ? `[${interval.map(format).join(', ')}]` : '';

function withInterval(value: number | null, [low, high]: Interval, unit: string, sign: string): string {
  if (value === null) return 'none scored';
  const points = (share: number): string => `${share > 0 ? sign : ''}${(100 * share).toFixed(1)}`;
  return `${points(value)}${unit} [${points(low)}, ${points(high)}]`;
}

function rateText(rate: Rate): string {
  return withInterval(rate.success_rate, rate.interval, '%', '');
}

function gainText(gain: Gain): string {
  return withInterval(gain.success_rate, gain.interval, '', '+');
}

function rewardText({ mean_reward: mean, reward_interval: interval }: Rate | Gain, format = (value: number) => value.toFixed(3)): string {
  return mean === null ? 'none scored' : `${format(mean)} ${bracketed(interval, format)}`.trimEnd();
}

function verdictOf(interval: Interval | null): string {
  if (!interval) return '';
  return interval[0] > 0 ? 'a clear gain' : interval[1] < 0 ? 'a clear loss' : 'not clear';
}

function maskedText({ masked }: Rate): string {
  return masked > 0 ? ` (${masked} masked)` : '';
}

/** One evaluation, as it ends. */
export function evaluationText(evaluation: Evaluation, headline: Headline): string {
  const figure = headline === 'mean_reward' ? `mean reward ${rewardText(evaluation)}` : `success ${rateText(evaluation)}`;
  return `${figure} in ${counted(evaluation.episodes, 'episode')}${maskedText(evaluation)}`;
}

/** The label, a cell for each of before, after and the gain that there is, and the verdict. */
function rowOf(label: string, { before, after, gain }: Figures, rate: (of: Rate) => string, change: (of: Gain) => string[]): string[] {
  return [label, ...[before, after].flatMap((each) => (each ? rate(each) : [])), ...(gain ? change(gain) : [])];
}

function successRows(label: string, figures: Figures): string[][] {
  const rows = [rowOf(label, figures, (rate) => rateText(rate) + maskedText(rate), (gain) => [gainText(gain), verdictOf(gain.interval)])];
  if (!(figures.after ?? figures.before)?.template_interval) return rows;
  const rate = ({ template_interval: interval }: Rate): string => bracketed(interval, (share) => (100 * share).toFixed(1));
  const change = ({ template_interval: interval }: Gain): string[] => [
    bracketed(interval, (share) => signed(100 * share, 1)),
    verdictOf(interval),
  ];
  return [...rows, rowOf('  over templates', figures, rate, change)];
}

/** Nothing where the reward is only success again. */
function rewardRows(figures: Figures, headline: Headline): string[][] {
  const rates = [figures.before, figures.after].flatMap((rate) => rate ?? []);
  const isSuccess = rates.every(({ mean_reward: reward, success_rate: success }) => reward === null || Math.abs(reward - success!) < 1e-9);
  if (isSuccess && headline !== 'mean_reward') return [];
  const change = (gain: Gain): string[] => [rewardText(gain, (value) => signed(value, 3)), verdictOf(gain.reward_interval)];
  return [rowOf('mean reward', figures, (rate) => rewardText(rate), change)];
}

function partsOf<T>(figures: Breakdown<T> | null, field: string): Map<string, T> {
  const own = figures && Object.hasOwn(figures.by_tag, field) ? figures.by_tag[field] : undefined;
  const parts = (field === 'corruption' && figures?.by_corruption) || own || (field === 'template' && figures?.by_template) || {};
  return new Map(Object.entries(parts));
}

function breakdownRows({ before, after, gain }: StageEvaluations, field: string): string[][] {
  const [first, second, gains] = [partsOf<Rate>(before, field), partsOf<Rate>(after, field), partsOf<Gain>(gain, field)];
  return [...(after ? second : first)].flatMap(([value, { episodes }]) => {
    const label = `${field === 'template' ? '' : `${field}: `}${value}, ${counted(episodes, 'episode')}`;
    return successRows(label, { before: first.get(value), after: second.get(value), gain: gains.get(value) });
  });
}

function notesOn({ before, after, gain }: StageEvaluations): string[] {
  const { episodes, by_template, template_interval, left_out: leftOut, trained_on: trainedOn, unchecked } = (after ?? before)!;
  const skipped = (after ?? before)!.skipped_rows ?? 0;
  const masked = (before?.masked ?? 0) + (after?.masked ?? 0);
  const noun = trainedOn > 0 || unchecked ? 'episode' : 'held-out episode';
  const templates = `; those over the ${Object.keys(by_template).length} templates are for claims about new ones`;
  return [
    `${counted(episodes, noun)}; 95% intervals over tasks${template_interval ? templates : ''}`,
    trainedOn > 0 && `not held out: the weights trained on ${counted(trainedOn, 'test task')}`,
    unchecked && trainedOn === 0 && 'not known to be held out: what the weights trained on is not all on record',
    leftOut > 0 && `left out: ${counted(leftOut, 'test task')} that the weights trained on`,
    skipped > 0 && `skipped: ${counted(skipped, 'bad row')} of the stage's data, neither trained on nor tested`,
    masked > 0 && `masked episodes count as failures${gain ? "; the gain's interval holds however they would have gone" : ''}`,
    before?.measured_in !== undefined && `"before" is from the start of stage ${before.measured_in}`,
  ].flatMap((note) => (note ? `  ${note}` : []));
}

function resultLines({ eval: made, headline }: Summary, by: readonly string[]): string[] {
  if (!made.before && !made.after) return [];
  const heading = ['', ...(['before', 'after', 'gain'] as const).filter((name) => made[name]), ...(made.gain ? [''] : [])];
  const [success, reward] = [successRows('success', made), rewardRows(made, headline)];
  const main = headline === 'mean_reward' ? [...reward, ...success] : [...success, ...reward];
  const rows = [heading, ...main, ...by.flatMap((field) => breakdownRows(made, field))];
  return [table(rows.map((row) => heading.map((_, column) => row[column] ?? ''))), ...notesOn(made)];
}

/** The closing lines. `by` names the breakdowns to add. */
export function summaryText(summary: Summary, dir: string, by: readonly string[] = []): string {
  const { recipe, best, steps, optimizer_updates: updates, wall_seconds: seconds, paper_differences: differences, warnings } = summary;
  const work = steps > 0 ? `${counted(steps, 'step')} and ${counted(updates, 'optimizer update')}` : 'evaluated';
  const keys = differences.slice(0, 3).map(({ key }) => key).join(', ') + (differences.length > 3 ? ', …' : '');
  const isEarlier = best && best.checkpoint !== summary.stages.at(-1)?.checkpoint;
  return [
    `${recipe}: ${work} in ${duration(seconds)}`,
    ...resultLines(summary, by),
    isEarlier && `  best by ${best.metric}: ${best.checkpoint}, with ${best.value.toPrecision(3)}; recipe eval tests it`,
    differences.length > 0 &&
      `  not a reproduction: this run differs from the paper in ${counted(differences.length, 'setting')} (${keys})`,
    warnings.length > 0 && `  ${counted(warnings.length, 'warning')}, which the report repeats`,
    `report: ${join(dir, REPORT)}`,
    `run folder: ${dir}`,
  ]
    .filter(Boolean)
    .join('\n');
}
