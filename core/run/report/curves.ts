// Curves and endings. Each stage has charts of its own, since a figure means something else in the next stage.
import get from 'lodash/get.js';
import groupBy from 'lodash/groupBy.js';
import max from 'lodash/max.js';
import mean from 'lodash/mean.js';
import min from 'lodash/min.js';
import sum from 'lodash/sum.js';
import sumBy from 'lodash/sumBy.js';
import uniq from 'lodash/uniq.js';
import type { Ending } from '../../plugin/domain.js';
import type { Evaluation } from '../../train/figures.js';
import type { MetricsLine } from '../folder/metrics.js';
import { REWARD, SUCCESS, TEACHER_KL, type Estimate } from '../measures.js';
import { lineChart, stackedChart, type Mark, type Point, type Series, type Span } from './charts.js';
import { alignedStages, type AlignedStage, type Setting } from './comparison.js';
import { measuresOf } from './figure-columns.js';
import { folded, html, legend, section, type Content, type Html } from './html.js';
import { isDemonstrated, type RunView } from './read.js';

interface Curve {
  readonly title: string;
  /** In a line of `metrics.jsonl`. */
  readonly path: readonly string[];
  readonly isShare?: boolean;
  /** It describes the policy's own episodes, so a stage of demonstrations has none. */
  readonly isOfRollouts?: boolean;
  evaluated?(evaluation: Evaluation): Pick<Estimate, 'value' | 'interval'> | undefined;
}

const SUCCESS_CURVE: Curve = { title: 'Success', path: ['success_rate'], isShare: true, isOfRollouts: true, evaluated: SUCCESS.estimate };
const REWARD_CURVE: Curve = { title: 'Reward', path: ['reward_mean'], isOfRollouts: true, evaluated: REWARD.estimate };
const TEACHER_CURVE: Curve = { title: 'KL to the teacher, per token', path: ['teacher_kl'], evaluated: TEACHER_KL.estimate };

const CURVES: readonly Curve[] = [
  { title: 'Groups without signal', path: ['zero_advantage_fraction'], isShare: true, isOfRollouts: true },
  { title: 'Loss', path: ['loss'] },
  { title: 'Gradient norm', path: ['grad_norm'] },
  { title: 'Entropy, per sampled token', path: ['sampled_entropy'], isOfRollouts: true },
  { title: 'KL, per token', path: ['kl'] },
  { title: 'Clipped tokens', path: ['clip_fraction'], isOfRollouts: true },
  { title: 'Sampler against trainer', path: ['logprob_gap'], isOfRollouts: true },
  { title: 'Turns per episode', path: ['turns_mean'], isOfRollouts: true },
  { title: 'Learning rate', path: ['lr'] },
  { title: 'Seconds per step', path: ['step_seconds'] },
];

/** The charts of a stage that are not folded, where there are several stages. */
const OPEN_CHARTS = 3;

const ENDINGS: Readonly<Record<Ending, string>> = {
  done: '#56b4e9',
  abort: '#0072b2',
  step_limit: '#a9b1ba',
  loop: '#e69f00',
  truncated: '#d55e00',
  unparseable: '#cc79a7',
  env_error: '#4d4d4d',
};

/** What one run measured in one stage. */
interface Trace {
  /** The run's steps before the stage. */
  readonly start: number;
  readonly lines: readonly MetricsLine[];
  readonly evaluations: readonly (Evaluation & { readonly stage_step: number })[];
  readonly isDemonstrated: boolean;
}

function traceOf(run: RunView, name: string | undefined): Trace[] {
  const { stages } = run.summary;
  const index = stages.findIndex((stage) => stage.name === name);
  if (index < 0) return [];
  const { steps, eval: made } = stages[index]!;
  const start = sumBy(stages.slice(0, index), 'steps');
  const evaluations = [
    ...(made.before && made.before.measured_in === undefined ? [{ ...made.before, stage_step: 0 }] : []),
    ...made.periodic.map((each) => ({ ...each, stage_step: each.step - start })),
    ...(made.after ? [{ ...made.after, stage_step: steps }] : []),
  ];
  return [{ start, lines: run.metrics.filter(({ stage }) => stage === name), evaluations, isDemonstrated: isDemonstrated(run, name) }];
}

function termCurve(name: string): Curve {
  const evaluated: Curve['evaluated'] = ({ terms }) => (Object.hasOwn(terms, name) ? { value: terms[name]!, interval: null } : undefined);
  return { title: `Reward term: ${name}`, path: ['reward_terms', name], isOfRollouts: true, evaluated };
}

/** Of several seeds: their mean, and the range from the lowest to the highest. `first` is the step at which the stage begins. */
function seriesOf(traces: readonly Trace[], curve: Curve, colour: string, first: number): Series {
  const measured = traces.flatMap((trace) => (curve.isOfRollouts && trace.isDemonstrated ? [] : trace.lines));
  const steps = Object.values(groupBy(measured, 'stage_step')).flatMap((lines) => {
    const values = lines.map((line): unknown => get(line, curve.path)).filter((value) => typeof value === 'number');
    return values.length > 0 ? [{ step: first + lines[0]!.stage_step, values }] : [];
  });
  const line = (of: (values: number[]) => number | undefined): Point[] => steps.map(({ step, values }) => [step, of(values)!]);
  const evaluations = traces.flatMap((trace) => trace.evaluations);
  const marks = Object.values(groupBy(evaluations, ({ split, stage_step: step }) => `${split} ${step}`)).flatMap((seeds): Mark[] => {
    const estimates = seeds.flatMap((evaluation) => curve.evaluated?.(evaluation) ?? []);
    const values = estimates.map(({ value }) => value);
    if (values.length === 0) return [];
    const interval = traces.length > 1 ? ([min(values)!, max(values)!] as const) : estimates[0]!.interval;
    return [{ step: first + seeds[0]!.stage_step, split: seeds[0]!.split, value: mean(values), interval }];
  });
  return { colour, points: line(mean), marks, ...(traces.length > 1 && { band: [line(min), line(max)] }) };
}

/** A mean over seeds that stop at different steps would jump there, so unfinished ones count only where there is nothing else. */
function drawnRuns({ runs }: Setting): readonly RunView[] {
  const completed = runs.filter(({ status }) => status === 'completed');
  return completed.length > 0 ? completed : runs.slice(0, 1);
}

function stageCharts(settings: readonly Setting[], stage: AlignedStage, leading: readonly Curve[]): Html[] {
  const traces = settings.map((setting) => drawnRuns(setting).flatMap((run) => traceOf(run, stage.nameIn(run))));
  const lines = traces.flat().flatMap((trace) => trace.lines);
  const starts = uniq(traces.flat().map(({ start }) => start));
  const first = starts.length === 1 ? starts[0]! : 0;
  const span = { first, last: first + (max(lines.map((line) => line.stage_step)) ?? 0) };
  const terms = uniq(lines.flatMap((line) => Object.keys(line.reward_terms ?? {})));
  return [...leading, ...terms.map(termCurve), ...CURVES].flatMap((curve) => {
    const series = settings.map(({ colour }, index) => seriesOf(traces[index]!, curve, colour, first));
    const isMeasured = series.some(({ points, marks }) => points.length > 0 || (lines.length > 0 && marks.length > 1));
    return isMeasured ? [lineChart(curve.title, series, span, curve.isShare)] : [];
  });
}

/** Evaluations of one split that share a chart, though a change of settings came between them. */
function protocolNote(runs: readonly RunView[], stage: AlignedStage): Content {
  const bySplit = groupBy(runs.flatMap((run) => traceOf(run, stage.nameIn(run))).flatMap(({ evaluations }) => evaluations), 'split');
  const splits = Object.keys(bySplit).filter((split) => uniq(bySplit[split]!.flatMap(({ protocol }) => protocol ?? [])).length > 1);
  const difference = 'differ in their tasks, reward or sampling settings, so they cannot all be compared';
  return splits.length > 0 && html`<p class="caveat">These evaluations on ${splits.join(' and ')} tasks ${difference}.</p>`;
}

export function curvesSection(runs: readonly RunView[], settings: readonly Setting[]): Content {
  const [measure] = measuresOf(runs);
  const rewarded = measure === REWARD ? [REWARD_CURVE, SUCCESS_CURVE] : [SUCCESS_CURVE, REWARD_CURVE];
  const leading = [...(measure === TEACHER_KL ? [] : rewarded), TEACHER_CURVE];
  const stages = alignedStages(runs);
  const grid = (charts: readonly Html[]): Html => html`<div class="charts">${charts}</div>`;
  const parts = stages.flatMap((stage): Content[] => {
    const charts = stageCharts(settings, stage, leading);
    if (charts.length === 0) return [];
    const caveat = protocolNote(runs, stage);
    if (stages.length === 1) return [caveat, grid(charts)];
    const kind = runs.some((run) => isDemonstrated(run, stage.nameIn(run))) && ', on demonstrations';
    const more = charts.length > OPEN_CHARTS && folded('More curves', grid(charts.slice(OPEN_CHARTS)));
    return [html`<div class="stage"><h3>Stage ${stage.title}${kind}</h3>${caveat}${grid(charts.slice(0, OPEN_CHARTS))}${more}</div>`];
  });
  const areMeans = settings.some((setting) => drawnRuns(setting).length > 1);
  const note = html`<p class="note">By training step. Lines are training episodes, with a moving average. Rings are evaluations on test
    tasks and squares on validation tasks, with 95% intervals over tasks.
    ${areMeans && 'Where a setting has several completed seeds, each is their mean, and bands and whiskers span the seeds.'}</p>`;
  const key = settings.length > 1 && legend(settings.map(({ label, colour }) => [label, colour]));
  return parts.length > 0 && section('curves', 'Curves', note, key, parts);
}

function endingsBar(label: string, { endings }: Evaluation): Html {
  const total = sum(Object.values(endings));
  const shares = Object.entries(ENDINGS).flatMap(([name, colour]) => {
    const count = endings[name as Ending];
    return count ? [{ name, colour, percent: (100 * count) / total }] : [];
  });
  const parts = shares.map(({ colour, percent }) => html`<i style="background:${colour};flex:${percent}"></i>`);
  const text = shares.map(({ name, percent }) => `${name} ${percent < 1 ? '<1' : percent.toFixed(0)}%`).join(' · ');
  return html`<p class="caption">${label}</p><div class="bar">${parts}</div><p class="note">${text}</p>`;
}

function endingCharts(run: RunView, isAlone: boolean): Html[] {
  return run.summary.stages.flatMap(({ name, eval: { before, after } }) => {
    const titled = (title: string): string => [!isAlone && run.label, run.stages.size > 1 && name, title].filter(Boolean).join(': ');
    const lines = isDemonstrated(run, name) ? [] : run.metrics.filter(({ stage }) => stage === name);
    const layers = Object.entries(ENDINGS).map(([ending, colour]) => {
      return { colour, points: lines.map(({ step, endings, episodes }): Point => [step, (endings[ending as Ending] ?? 0) / episodes]) };
    });
    const span = (): Span => ({ first: lines[0]!.step - 1, last: lines.at(-1)!.step });
    const bars = [
      ...(before && before.measured_in === undefined ? [endingsBar(titled('Test tasks, before'), before)] : []),
      ...(after ? [endingsBar(titled('Test tasks, after'), after)] : []),
    ];
    return [
      ...(lines.length > 0 ? [stackedChart(titled('Training episodes'), layers, span())] : []),
      ...(bars.length > 0 ? [html`<figure>${bars}</figure>`] : []),
    ];
  });
}

export function endingsSection(runs: readonly RunView[]): Content {
  const charts = runs.flatMap((run) => endingCharts(run, runs.length === 1));
  const content = [legend(Object.entries(ENDINGS)), html`<div class="charts">${charts}</div>`];
  const shown = charts.length > 2 * OPEN_CHARTS ? folded(`${charts.length} charts`, content) : content;
  return charts.length > 0 && section('endings', 'How episodes end', shown);
}
