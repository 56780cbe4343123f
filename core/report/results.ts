import { join } from 'node:path';
import groupBy from 'lodash/groupBy.js';
import get from 'lodash/get.js';
import { namedFigures } from '../leaves.js';
import { evaluationName } from '../run/episodes.js';
import { EPISODES } from '../run/folder.js';
import { readLines } from '../run/metrics-file.js';
import type { StageEvaluations } from '../run/summary.js';
import { counted, gainText, rateText } from '../run/text.js';
import type { Breakdown, Gain, Outcome, Rate } from '../train/figures.js';
import { intervalPlot, type Estimate } from './charts.js';
import { folded, html, legend, section, tableOf, type Content, type Html } from './html.js';
import type { RunView } from './read.js';

const [BEFORE, PAPER] = ['#98a1ab', '#8c6d31'];
const MOST_TASKS = 500;

interface Figures {
  readonly before?: Rate | null;
  readonly after?: Rate | null;
  readonly gain?: Gain | null;
}

const HEADINGS = ['episodes', 'before', 'after', 'gain, in points', '0 to 100%'];

function figureCells({ before, after, gain }: Figures, colour: string): Content[] {
  const estimate = (rate: Rate | null | undefined, shade: string): Estimate[] => {
    return rate && rate.success_rate !== null ? [{ value: rate.success_rate, interval: rate.interval, colour: shade }] : [];
  };
  const direction = gain && gain.interval[0] > 0 ? 'good' : gain && gain.interval[1] < 0 ? 'bad' : '';
  return [
    (after ?? before)?.episodes,
    before ? rateText(before) : '–',
    after ? rateText(after) : '–',
    gain ? html`<span class="${direction}">${gainText(gain)}</span>` : '–',
    intervalPlot([...estimate(before, BEFORE), ...estimate(after, colour)]),
  ];
}

function card(label: string, text: string, note: string): Html {
  const [figure, ...interval] = text.split(/ (?=\[)/);
  return html`<div class="card"><p class="caption">${label}</p><p><b>${figure}</b> ${interval}</p><p class="note">${note}</p></div>`;
}

function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}

/** What the paper gives for success before and after, where it gives both. */
function published({ config }: RunView): { before: number; after: number } | undefined {
  const [before, after] = ['before', 'after'].map((when): unknown => get(config.paper?.reports, ['success_rate', when]));
  return typeof before === 'number' && typeof after === 'number' ? { before, after } : undefined;
}

function cards(run: RunView): Html {
  const { before, after, gain } = run.summary.eval;
  const paper = published(run);
  const among = ({ episodes, masked }: Rate): string => counted(episodes, 'test episode') + (masked > 0 ? `, and ${masked} masked` : '');
  const noise = gain && gain.interval[0] <= 0 && gain.interval[1] >= 0 ? ': within noise' : '';
  return html`<div class="cards">${[
    before && card('Success before', rateText(before), among(before)),
    after && card('Success after', rateText(after), among(after)),
    gain && card('Gain, in points', gainText(gain), `${gain.gained} gained, ${gain.lost} lost${noise}`),
    paper && card('The paper', `${percent(paper.before)} → ${percent(paper.after)}`, 'on its own model and tasks'),
  ]}</div>`;
}

export function resultSection(runs: readonly RunView[]): Html {
  const [first] = runs as [RunView];
  const stagesOf = (run: RunView): Content[][] => {
    const { stages } = run.summary;
    const name = (stage: string): string =>
      [...(runs.length > 1 ? [run.label] : []), ...(stages.length > 1 ? [`stage ${stage}`] : [])].join(', ');
    return stages.flatMap((stage) =>
      stage.eval.before || stage.eval.after ? [[name(stage.name), ...figureCells(stage.eval, run.colour)]] : [],
    );
  };
  const rows = runs.flatMap(stagesOf);
  const paper = published(first);
  const plot =
    paper &&
    intervalPlot([
      { value: paper.before, colour: BEFORE },
      { value: paper.after, colour: PAPER },
    ]);
  const paperRow = paper
    ? [['the paper', '', percent(paper.before), percent(paper.after), (100 * (paper.after - paper.before)).toFixed(1), plot]]
    : [];
  const reports = namedFigures(first.config.paper?.reports, '').filter(([name]) => !paper || !/^success_rate\/(before|after)$/.test(name));
  return section(
    'result',
    'Result',
    rows.length === 0 && html`<p class="note">No evaluation has been made yet.</p>`,
    runs.length === 1 && cards(first),
    rows.length > 1 && tableOf(['', ...HEADINGS], [...rows, ...paperRow]),
    rows.length > 0 && html`<p class="note">Brackets are 95% intervals. The gain compares each task with itself.</p>`,
    reports.length > 0 && folded('What the paper reports', tableOf(['figure', 'value'], reports), !paper),
  );
}

type Part = <T>(figures: Breakdown<T>) => Readonly<Record<string, T>> | undefined;

function breakdownTable(runs: readonly RunView[], title: string, part: Part): Content {
  const partsOf = ({ before, after, gain }: StageEvaluations): Record<keyof Figures, Map<string, never>> => {
    const entries = <T>(figures: Breakdown<T> | null): Map<string, never> =>
      new Map(Object.entries((figures && part(figures)) ?? {}) as never);
    return { before: entries<Rate>(before), after: entries<Rate>(after), gain: entries<Gain>(gain) };
  };
  const parts = runs.map(({ summary }) => partsOf(summary.eval));
  const names = [...new Set(parts.flatMap(({ before, after }) => [...before.keys(), ...after.keys()]))];
  const rows = names.slice(0, MOST_TASKS).flatMap((name) =>
    parts.map(({ before, after, gain }, index) => {
      const figures = { before: before.get(name), after: after.get(name), gain: gain.get(name) };
      return [index === 0 && name, ...(runs.length > 1 ? [runs[index]!.label] : []), ...figureCells(figures, runs[index]!.colour)];
    }),
  );
  return (
    rows.length > 0 && folded(`By ${title}`, tableOf([title, ...(runs.length > 1 ? ['run'] : []), ...HEADINGS], rows), rows.length <= 40)
  );
}

function taskTable({ dir, label, summary }: RunView, isAlone: boolean): Content {
  const [before, after] = (['before', 'after'] as const).map((moment) => {
    const name = encodeURIComponent(evaluationName(summary.stages.at(-1)?.name ?? '', moment));
    return new Map(Object.entries(groupBy(readLines<Outcome>(join(dir, EPISODES, `${name}.outcomes.jsonl`)), 'task')));
  }) as [Map<string, Outcome[]>, Map<string, Outcome[]>];
  const cell = (outcomes: readonly Outcome[] = []): string => {
    const scored = outcomes.filter(({ success }) => success !== null);
    return scored.length > 0 ? `${scored.filter(({ success }) => success).length} of ${scored.length}` : '–';
  };
  const tasks = [...new Set([...before.keys(), ...after.keys()])];
  const rows = tasks.slice(0, MOST_TASKS).map((task) => [task, cell(before.get(task)), cell(after.get(task))]);
  const extent = tasks.length > MOST_TASKS ? ` (the first ${MOST_TASKS} of ${tasks.length})` : '';
  const title = `Each task${isAlone ? '' : ` of ${label}`}${extent}`;
  return rows.length > 0 && folded(title, tableOf(['task', 'before', 'after'], rows));
}

export function tasksSection(runs: readonly RunView[]): Content {
  const latest = runs.flatMap(({ summary }) => summary.eval.after ?? summary.eval.before ?? []);
  const tags = [...new Set(latest.flatMap((evaluation) => Object.keys(evaluation.by_tag)))];
  const tables = [
    breakdownTable(runs, 'corruption', (figures) => figures.by_corruption),
    breakdownTable(runs, 'template', (figures) => figures.by_template),
    tags.map((tag) => breakdownTable(runs, tag, (figures) => figures.by_tag[tag])),
    runs.map((run) => taskTable(run, runs.length === 1)),
  ];
  const key = legend([
    ['before', BEFORE],
    ...runs.map(({ label, colour }) => [runs.length > 1 ? `after: ${label}` : 'after', colour] as const),
  ]);
  return latest.length > 0 && section('tasks', 'Success by task', key, tables);
}
