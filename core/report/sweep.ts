// A sweep's result: the mean and spread of each setting over its seeds, and the state of every point.
import sumBy from 'lodash/sumBy.js';
import { counted } from '../run/text.js';
import type { Evaluation } from '../train/figures.js';
import { meanInterval, within, type Interval } from '../train/intervals.js';
import { intervalPlot } from './charts.js';
import type { Setting } from './comparison.js';
import { BEFORE_COLOUR, plotHeading, plotScale, smallPrint } from './figure-table.js';
import { folded, html, swatch, tableOf, type Content, type Html } from './html.js';
import { writer, type Measure } from './measures.js';
import { statusChip } from './status.js';

/** What the status in `sweep.json` means for a point that has no run folder. */
const WITHOUT_FOLDER: Readonly<Record<string, string>> = { pending: 'not started', running: 'not started', completed: 'folder missing' };

interface Mean {
  readonly value: number;
  readonly interval: Interval | null;
  readonly seeds: readonly number[];
}

/** From the runs' summaries and not from `sweep.json`, whose figures the first release computed without the masked episodes. */
function meansOf({ runs }: Setting, measure: Measure): Record<'before' | 'after' | 'gain', Mean | undefined> {
  const results = runs.filter(({ status }) => status === 'completed').map(({ summary }) => summary.eval);
  const [least, most] = measure.range(results.flatMap(({ before, after }) => [before ?? [], after ?? []].flat()));
  const meanOf = (moment: 'before' | 'after' | 'gain', range: Interval): Mean | undefined => {
    const seeds = results.flatMap((result) => measure.estimate(result[moment])?.value ?? []);
    if (seeds.length === 0) return undefined;
    const { mean, interval } = meanInterval(seeds);
    return { value: mean, interval: interval && within(interval, range), seeds };
  };
  const gain = meanOf('gain', [least - most, most - least]);
  return { before: meanOf('before', [least, most]), after: meanOf('after', [least, most]), gain };
}

function meanCell(mean: Mean | undefined, write: ReturnType<typeof writer>): Content {
  if (!mean) return '–';
  const { value, interval, seeds } = mean;
  const spread = interval && `seeds ${write.value(Math.min(...seeds))} to ${write.value(Math.max(...seeds))}`;
  return [html`<span class="figure">${write.value(value)}${interval && ` ${write.interval(interval)}`}</span>`, smallPrint(spread)];
}

export function meansTable(
  settings: readonly Setting[],
  measure: Measure,
  protocolOf: (evaluation: Evaluation | null | undefined) => string | undefined,
): Html {
  const means = settings.map((setting) => meansOf(setting, measure));
  const scale = plotScale(
    measure,
    means.flatMap(({ before, after }) => [before, after].flatMap((mean) => (mean ? (mean.interval ?? mean.value) : []))),
  );
  const rows = settings.map(({ label, colour, runs, points }, index) => {
    const { before, after, gain } = means[index]!;
    const results = runs.filter(({ status }) => status === 'completed').map(({ summary }) => summary.eval);
    const masked = sumBy(results, (result) => (result.before?.masked ?? 0) + (result.after?.masked ?? 0));
    const dots = [before && { ...before, colour: BEFORE_COLOUR }, after && { ...after, colour }].flatMap((dot) => dot ?? []);
    return [
      [swatch(colour), label, smallPrint(protocolOf(results[0]?.after))],
      [`${results.length} of ${Math.max(points.length, 1)}`, smallPrint(masked > 0 && counted(masked, 'masked episode'))],
      meanCell(before, writer(measure)),
      meanCell(after, writer(measure)),
      meanCell(gain, writer(measure, true)),
      intervalPlot(dots, scale),
    ];
  });
  const headings = [measure.title, 'seeds completed', 'before', 'after', measure.gainTitle.toLowerCase(), plotHeading(measure, scale)];
  return html`<div class="means">${tableOf(headings, rows)}</div>`;
}

export function pointsTable(settings: readonly Setting[]): Content {
  const states = settings.flatMap(({ points, runs }) =>
    points.map((point) => {
      const run = runs.find(({ sweep }) => sweep!.point === point);
      return { point, run, status: run?.status ?? WITHOUT_FOLDER[point.status] ?? point.status };
    }),
  );
  const rows = states.map(({ point, run, status }) => {
    const error = (run?.summary.error ?? point.error)?.split('\n')[0];
    return [point.overrides.join(' '), [statusChip(status), smallPrint(error)], run?.summary.steps ?? '–', point.dir ?? '–'];
  });
  const completed = states.filter(({ status }) => status === 'completed').length;
  const table = html`<div id="points">${tableOf(['point', 'status', 'steps', 'folder'], rows)}</div>`;
  return [
    html`<p class="note">Means over the completed seeds, with Student's 95% intervals over seeds. All seeds of a row were measured on the
      same tasks, so an interval says nothing of other tasks.</p>`,
    folded(`${completed} of ${counted(rows.length, 'point')} completed`, table, completed < rows.length),
  ];
}
