import sum from 'lodash/sum.js';
import type { Evaluation } from '../train/figures.js';
import type { Ending } from '../train/types.js';
import { lineChart, stackedChart, type Point, type Series, type Span } from './charts.js';
import { html, legend, section, type Content, type Html } from './html.js';
import type { RunView } from './read.js';

const CURVES: readonly (readonly [field: string, title: string, isShare?: true])[] = [
  ['success_rate', 'Success', true],
  ['reward_mean', 'Reward'],
  ['zero_advantage_fraction', 'Groups without signal', true],
  ['loss', 'Loss'],
  ['grad_norm', 'Gradient norm'],
  ['sampled_entropy', 'Entropy, per sampled token'],
  ['kl', 'KL, per token'],
  ['clip_fraction', 'Clipped tokens'],
  ['logprob_gap', 'Sampler against trainer'],
  ['turns_mean', 'Turns per episode'],
  ['lr', 'Learning rate'],
  ['step_seconds', 'Seconds per step'],
];

const ENDINGS: Readonly<Record<Ending, string>> = {
  done: '#56b4e9',
  abort: '#0072b2',
  step_limit: '#a9b1ba',
  loop: '#e69f00',
  truncated: '#d55e00',
  unparseable: '#cc79a7',
  env_error: '#4d4d4d',
};

function spanOf(runs: readonly RunView[]): Span {
  const ends = runs.flatMap(({ metrics }) => metrics.filter((line, at) => (metrics[at + 1] ?? line).stage !== line.stage));
  return {
    last: Math.max(...runs.map(({ metrics }) => metrics.at(-1)?.step ?? 0)),
    boundaries: [...new Set(ends.map(({ step }) => step))].sort((a, b) => a - b),
  };
}

function evaluationsOf({ summary }: RunView): (Evaluation & { step: number })[] {
  return summary.stages.flatMap(({ steps, eval: { before, periodic, after } }, index) => {
    const first = sum(summary.stages.slice(0, index).map((stage) => stage.steps));
    return [...(before ? [{ ...before, step: first }] : []), ...periodic, ...(after ? [{ ...after, step: first + steps }] : [])];
  });
}

function seriesOf(run: RunView, field: string): Series {
  const points = run.metrics.flatMap((line): Point[] => (typeof line[field] === 'number' ? [[line.step, line[field]]] : []));
  const marks = evaluationsOf(run).flatMap(({ step, success_rate: rate, interval, mean_reward: reward, reward_interval: range }) => {
    if (field === 'success_rate' && rate !== null) return [{ step, value: rate, interval }];
    return field === 'reward_mean' && reward !== null ? [{ step, value: reward, interval: range ?? ([reward, reward] as const) }] : [];
  });
  return { colour: run.colour, points, marks };
}

export function curvesSection(runs: readonly RunView[]): Content {
  const span = spanOf(runs);
  const charts = CURVES.flatMap(([field, title, isShare]) => {
    const series = runs.map((run) => seriesOf(run, field));
    return series.some(({ points }) => points.length > 0) ? [lineChart(title, series, span, isShare)] : [];
  });
  const stages = span.boundaries.length > 0 ? ' A dashed line begins a stage.' : '';
  const note = html`<p class="note">By training step. Lines are training episodes, with a moving average; rings are evaluations, with 95%
    intervals.${stages}</p>`;
  const key = runs.length > 1 && legend(runs.map(({ label, colour }) => [label, colour]));
  return charts.length > 0 && section('curves', 'Curves', note, key, html`<div class="charts">${charts}</div>`);
}

function endingsBar(label: string, { endings }: Evaluation): Html {
  const total = sum(Object.values(endings));
  const shares = Object.entries(ENDINGS).flatMap(([name, colour]) => {
    const count = endings[name as Ending];
    return count ? [{ name, colour, percent: (100 * count) / total }] : [];
  });
  const parts = shares.map(({ colour, percent }) => html`<i style="background:${colour};flex:${percent}"></i>`);
  const text = shares.map(({ name, percent }) => `${name} ${percent.toFixed(0)}%`).join(' · ');
  return html`<p class="caption">${label}</p><div class="bar">${parts}</div><p class="note">${text}</p>`;
}

export function endingsSection(runs: readonly RunView[]): Content {
  const charts = runs.flatMap((run) => {
    const prefix = runs.length > 1 ? `${run.label}: ` : '';
    const layers = Object.entries(ENDINGS).map(([name, colour]) => {
      return { colour, points: run.metrics.map(({ step, endings, episodes }): Point => [step, (endings[name as Ending] ?? 0) / episodes]) };
    });
    const { before, after } = run.summary.eval;
    const bars = [before && endingsBar(`${prefix}Test tasks, before`, before), after && endingsBar(`${prefix}Test tasks, after`, after)];
    return [
      ...(run.metrics.length > 0 ? [stackedChart(`${prefix}Training episodes`, layers, spanOf([run]))] : []),
      ...(before || after ? [html`<figure>${bars}</figure>`] : []),
    ];
  });
  return (
    charts.length > 0 && section('endings', 'How episodes end', legend(Object.entries(ENDINGS)), html`<div class="charts">${charts}</div>`)
  );
}
