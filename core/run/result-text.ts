// A run's result for a terminal: a few lines, since the report has the rest.
import { join } from 'node:path';
import compact from 'lodash/compact.js';
import { counted, duration, table } from '../base/format.js';
import type { Evaluation, Gain, Rate } from '../train/figures.js';
import type { Interval } from '../train/intervals.js';
import { REPORT } from './folder/layout.js';
import type { Headline, StageEvaluations, Summary } from './folder/summary.js';
import {
  breakdownOf, directionOf, hasOnlyTeacher, REWARD, rewardSaysMore, SUCCESS, TEACHER_KL, writer, type Figures, type Measure, type Part,
} from './measures.js';

const VERDICTS = { good: 'a clear gain', bad: 'a clear loss', '': 'not clear' };

function figureText(measure: Measure, figure: Rate | Gain, isGain = false): string {
  const estimate = measure.estimate(figure);
  return estimate ? writer(measure, isGain).estimate(estimate) : 'none scored';
}

function verdictOf(interval: Interval | null): string {
  return interval ? VERDICTS[directionOf(interval)] : '';
}

function maskedText({ masked }: Rate): string {
  return masked > 0 ? ` (${masked} masked)` : '';
}

/** One evaluation, as it ends. */
export function evaluationText(evaluation: Evaluation, headline: Headline): string {
  const measure = headline === 'mean_reward' ? REWARD : SUCCESS;
  const episodes = counted(evaluation.episodes, 'episode') + maskedText(evaluation);
  const figures = [
    !hasOnlyTeacher(evaluation) && `${measure.title.toLowerCase()} ${figureText(measure, evaluation)}`,
    TEACHER_KL.estimate(evaluation) && `${TEACHER_KL.title} ${figureText(TEACHER_KL, evaluation)}`,
  ];
  return `${compact(figures).join(', ')} in ${episodes}`;
}

/** The label, a cell for each of before, after and the gain that there is, and the verdict. */
function rowOf(label: string, { before, after, gain }: Figures, rate: (of: Rate) => string, change: (of: Gain) => string[]): string[] {
  return [label, ...compact([before, after]).map(rate), ...(gain ? change(gain) : [])];
}

function successRows(label: string, figures: Figures): string[][] {
  const change = (gain: Gain): string[] => [figureText(SUCCESS, gain, true), verdictOf(gain.interval)];
  const row = rowOf(label, figures, (rate) => figureText(SUCCESS, rate) + maskedText(rate), change);
  if (!(figures.after ?? figures.before)?.template_interval) return [row];
  const overTemplates = ({ template_interval: over }: Gain): string[] => [writer(SUCCESS, true).interval(over), verdictOf(over)];
  return [row, rowOf('  over templates', figures, (rate) => writer(SUCCESS).interval(rate.template_interval), overTemplates)];
}

function rewardRows(figures: Figures, headline: Headline): string[][] {
  if (headline !== 'mean_reward' && !compact([figures.before, figures.after]).some(rewardSaysMore)) return [];
  const change = (gain: Gain): string[] => [figureText(REWARD, gain, true), verdictOf(gain.reward_interval)];
  return [rowOf('mean reward', figures, (rate) => figureText(REWARD, rate), change)];
}

function teacherRows(figures: Figures): string[][] {
  if (!TEACHER_KL.estimate(figures.after ?? figures.before)) return [];
  const verdict = ({ teacher_kl_interval: interval = null }: Gain): string =>
    interval ? { good: 'a clear fall', bad: 'a clear rise', '': 'not clear' }[directionOf(interval, TEACHER_KL)] : '';
  const change = (gain: Gain): string[] => [figureText(TEACHER_KL, gain, true), verdict(gain)];
  return [rowOf(TEACHER_KL.title, figures, (rate) => figureText(TEACHER_KL, rate), change)];
}

function breakdownRows(made: StageEvaluations, field: string): string[][] {
  const part: Part = ({ by_corruption, by_tag, by_template }) => {
    const tagged = Object.hasOwn(by_tag, field) ? by_tag[field] : undefined;
    return (field === 'corruption' && by_corruption) || tagged || (field === 'template' ? by_template : undefined);
  };
  return [...breakdownOf(made, part)].flatMap(([value, figures]) => {
    const episodes = counted((figures.after ?? figures.before)!.episodes, 'episode');
    return successRows(`${field === 'template' ? '' : `${field}: `}${value}, ${episodes}`, figures);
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
  const rewarded = headline === 'mean_reward' ? [...reward, ...success] : [...success, ...reward];
  const main = [...(hasOnlyTeacher((made.after ?? made.before)!) ? [] : rewarded), ...teacherRows(made)];
  const rows = [heading, ...main, ...by.flatMap((field) => breakdownRows(made, field))];
  return [table(rows.map((row) => heading.map((_, column) => row[column] ?? ''))), ...notesOn(made)];
}

/** The closing lines. `by` names the breakdowns to add. */
export function summaryText(summary: Summary, dir: string, by: readonly string[] = []): string {
  const { recipe, best, steps, optimizer_updates: updates, wall_seconds: seconds, paper_differences: differences, warnings } = summary;
  const work = steps > 0 ? `${counted(steps, 'step')} and ${counted(updates, 'optimizer update')}` : 'evaluated';
  const keys = differences.slice(0, 3).map(({ key }) => key).join(', ') + (differences.length > 3 ? ', …' : '');
  const isEarlier = best && best.checkpoint !== summary.stages.at(-1)?.checkpoint;
  return compact([
    `${recipe}: ${work} in ${duration(seconds)}`,
    ...resultLines(summary, by),
    isEarlier && `  best by ${best.metric}: ${best.checkpoint}, with ${best.value.toPrecision(3)}; recipe eval tests it`,
    differences.length > 0 &&
      `  not a reproduction: this run differs from the paper in ${counted(differences.length, 'setting')} (${keys})`,
    warnings.length > 0 && `  ${counted(warnings.length, 'warning')}, which the report repeats`,
    `report: ${join(dir, REPORT)}`,
    `run folder: ${dir}`,
  ]).join('\n');
}
