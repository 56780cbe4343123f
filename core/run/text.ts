import type { RecipeConfig } from '../../schemas/options.js';
import type { BatchPlan, Range } from '../train/batch.js';
import type { Breakdown, Gain, Rate } from '../train/figures.js';
import type { Interval } from '../train/intervals.js';
import type { StepMetrics } from '../train/metrics.js';
import type { Difference } from './differences.js';
import type { StageEvaluations, Summary } from './summary.js';

export function table(rows: readonly (readonly string[])[]): string {
  const widths = rows[0]!.map((_, column) => Math.max(...rows.map((row) => row[column]!.length)));
  return rows.map((row) => `  ${row.map((cell, column) => cell.padEnd(widths[column]!)).join('   ')}`.trimEnd()).join('\n');
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

export function duration(seconds: number): string {
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole}s`;
  if (whole < 3600) return `${Math.floor(whole / 60)}m ${whole % 60}s`;
  return `${Math.floor(whole / 3600)}h ${Math.floor((whole % 3600) / 60)}m`;
}

export function differencesText(differences: readonly Difference[], here: string, there: string): string {
  const shown = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
  return table([['', here, there], ...differences.map(({ key, value, expected }) => [key, shown(value), shown(expected)])]);
}

export function planText(plan: BatchPlan, config: RecipeConfig, sampled: boolean): string {
  const { grpo, loss, policy, clipping } = config;
  const range = ([least, most]: Range, noun: string): string => (least === most ? '' : `${least} to `) + counted(most, noun);
  const groups = `${counted(grpo.num_prompts_per_step, 'task')} × ${counted(grpo.num_generations_per_prompt, 'rollout')}`;
  const batchSize = policy.train_global_batch_size;
  const size = batchSize === null ? 'all samples in each' : `up to ${counted(batchSize, 'sample')} each`;
  const [least, most] = plan.updates;
  let engages = 'can engage from the second update of a step';
  if (config.lora.dropout) engages = 'can engage in every update, since lora.dropout moves the ratio';
  else if (most === 1) engages = 'cannot engage: with one update a step, every ratio is 1';
  else if (least === 1) engages = `can engage only in a step with over ${counted(batchSize!, 'sample')}`;
  return [
    `batch plan: ${counted(grpo.max_num_steps, 'step')} of`,
    `  ${counted(plan.episodes, 'episode')} (${sampled ? groups : 'demonstrations'})`,
    `  ${range(plan.samples, 'sample')}, one per ${loss.sample_unit}`,
    `  ${range(plan.updates, 'optimizer update')} (${size}; passes: ${grpo.num_passes})`,
    `  loss: ${loss.aggregation}, normalised over the ${loss.normalize_over}`,
    ...(sampled ? [`  clipping (${clipping.plugin}) ${engages}`] : []),
  ].join('\n');
}

export function stepText(metrics: StepMetrics, sampled: boolean): string {
  const { reward_mean: reward, success_rate: success, loss, grad_norm: gradient, kl } = metrics;
  const figures = Object.entries(sampled ? { reward, success, gradient, kl } : { loss, gradient });
  return figures.flatMap(([name, value]) => (typeof value === 'number' ? `${name} ${value.toPrecision(3)}` : [])).join('  ');
}

function withInterval(value: number | null, [low, high]: Interval, unit: string, sign: string): string {
  if (value === null) return 'none scored';
  const points = (share: number): string => `${share > 0 ? sign : ''}${(100 * share).toFixed(1)}`;
  return `${points(value)}${unit} [${points(low)}, ${points(high)}]`;
}

export function rateText(rate: Rate): string {
  return withInterval(rate.success_rate, rate.interval, '%', '');
}

export function gainText(gain: Gain): string {
  return withInterval(gain.success_rate, gain.interval, '', '+');
}

/** By label. `by` names the breakdowns to show; without it, all are. */
function rowsOf<T>(figures: Breakdown<T>, by?: readonly string[]): Map<string, T> {
  const labelled = (field: string, values: Readonly<Record<string, T>> = {}): [string, T][] =>
    Object.entries(values).map(([value, figure]) => [`${field}: ${value}`, figure]);
  const fields = new Map([
    ...Object.entries(figures.by_tag).map(([tag, values]) => [tag, labelled(tag, values)] as const),
    ...(figures.by_corruption ? [['corruption', labelled('corruption', figures.by_corruption)] as const] : []),
  ]);
  const templates = Object.entries(figures.by_template);
  const rows =
    by?.flatMap((field) => fields.get(field) ?? (field === 'template' ? templates : [])) ?? [templates, ...fields.values()].flat();
  return new Map([...rows, ['all tasks', figures]]);
}

/** Nothing where the reward is only success again. */
function rewardText({ before, after, gain }: Omit<StageEvaluations, 'periodic'>): string[] {
  const rates = Object.entries({ before, after }).flatMap(([name, rate]) => (rate?.mean_reward == null ? [] : [{ name, ...rate }]));
  if (rates.every(({ mean_reward, success_rate }) => Math.abs(mean_reward! - success_rate!) < 1e-9)) return [];
  const signed = (value: number): string => `${value > 0 ? '+' : ''}${value.toFixed(3)}`;
  const change = gain?.reward_interval ? [`gain ${signed(gain.mean_reward!)} [${gain.reward_interval.map(signed).join(', ')}]`] : [];
  return [`  mean reward: ${[...rates.map(({ name, mean_reward }) => `${name} ${mean_reward!.toFixed(3)}`), ...change].join(', ')}`];
}

function evaluationText({ before, after, gain }: StageEvaluations, by?: readonly string[]): string[] {
  const latest = after ?? before;
  if (!latest) return [];
  const labels = [...rowsOf<Rate>(latest, by).keys()];
  const column = <T>(heading: string, figures: Breakdown<T> | null, text: (figure: T) => string): string[][] => {
    const rows = figures && rowsOf(figures, by);
    return rows ? [[heading, ...labels.map((label) => (rows.has(label) ? text(rows.get(label)!) : '-'))]] : [];
  };
  const columns = [
    ['success', ...labels],
    ...column<Rate>('episodes', latest, (rate) => String(rate.episodes)),
    ...column<Rate>('before', before, rateText),
    ...column<Rate>('after', after, rateText),
    ...column<Gain>('gain, in points', gain, gainText),
  ];
  const masked = (before?.masked ?? 0) + (after?.masked ?? 0);
  return [
    table(columns[0]!.map((_, row) => columns.map((cells) => cells[row]!))),
    ...rewardText({ before, after, gain }),
    `  95% intervals${gain ? '; the gain is paired by task' : ''}${masked > 0 ? `; left out: ${counted(masked, 'masked episode')}` : ''}`,
  ];
}

/** The closing table. */
export function summaryText(summary: Summary, dir: string, by?: readonly string[]): string {
  const { recipe, best, steps, optimizer_updates: updates, wall_seconds: seconds, paper_differences: differences } = summary;
  const work = steps > 0 ? `${counted(steps, 'step')} and ${counted(updates, 'optimizer update')}` : 'evaluated';
  const caveat = `  not a reproduction: this run differs from the paper in ${counted(differences.length, 'setting')}`;
  return [
    `${recipe}: ${work} in ${duration(seconds)}`,
    ...evaluationText(summary.eval, by),
    ...(best && best.checkpoint !== summary.stages.at(-1)?.checkpoint
      ? [`  best by ${best.metric}: ${best.checkpoint}, with ${best.value.toPrecision(3)}`]
      : []),
    ...(differences.length > 0 ? [caveat] : []),
    `run folder: ${dir}`,
  ].join('\n');
}
