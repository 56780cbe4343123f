// A sweep's result: the mean and spread of each setting over its seeds, and the state of every point.
import compact from 'lodash/compact.js';
import lowerFirst from 'lodash/lowerFirst.js';
import sumBy from 'lodash/sumBy.js';
import { counted } from '../../base/format.js';
import { directionOf, writer, type Estimate, type Measure, type Writer } from '../measures.js';
import { differenceOf, type Difference } from '../sweep/difference.js';
import type { Seed } from '../sweep/figures.js';
import { figuresOf, meansOf, seedOf } from '../sweep/results.js';
import { intervalPlot } from './charts.js';
import type { ProtocolNames, Setting } from './comparison.js';
import { BEFORE_COLOUR, plotHeading, plotScale, smallPrint } from './figure-columns.js';
import { folded, html, swatch, tableOf, type Content, type Html } from './html.js';
import { statusChip } from './status.js';

/** What the status in `sweep.json` means for a point that has no run folder. */
const WITHOUT_FOLDER: Readonly<Record<string, string>> = { pending: 'not started', running: 'not started', completed: 'folder missing' };

interface Spread extends Pick<Estimate, 'value' | 'interval'> {
  readonly seeds: readonly number[];
}

const FIELDS = {
  success_rate: ['before', 'after', 'gain'],
  mean_reward: ['reward_before', 'mean_reward', 'reward_gain'],
  teacher_kl: ['kl_before', 'teacher_kl', 'kl_gain'],
} as const;

/** From the runs' summaries and not from `sweep.json`, whose figures the first release computed without the masked episodes. */
function seedsOf({ runs }: Setting): Seed[] {
  return runs.map(({ status, summary, sweep }) => ({
    seed: sweep && seedOf(sweep.point),
    status,
    figures: status === 'completed' ? figuresOf(summary) : undefined,
  }));
}

/** Before, after, and the gain. */
function spreadsOf(seeds: readonly Seed[], { field }: Measure): (Spread | undefined)[] {
  const means = meansOf(seeds);
  return FIELDS[field].map((name) => {
    const mean = means[name];
    return mean ? { value: mean.mean, interval: mean.interval, seeds: seeds.flatMap(({ figures }) => figures?.[name] ?? []) } : undefined;
  });
}

function meanCell(mean: Spread | undefined, write: Writer): Content {
  if (!mean) return '–';
  const { interval, seeds } = mean;
  const spread = interval && `seeds ${write.value(Math.min(...seeds))} to ${write.value(Math.max(...seeds))}`;
  return [html`<span class="figure">${write.estimate(mean)}</span>`, smallPrint(spread)];
}

function differenceCell(difference: Difference | undefined, measure: Measure): Content {
  const mean = difference?.[FIELDS[measure.field][1]];
  if (!mean) return '–';
  const text = writer(measure, true).estimate({ value: mean.mean, interval: mean.interval });
  const paired = smallPrint(`${counted(difference.seeds, 'seed')}, paired`);
  return [html`<span class="figure ${directionOf(mean.interval, measure)}">${text}</span>`, paired];
}

export function meansTable(settings: readonly Setting[], measure: Measure, nameOf: ProtocolNames): Html {
  const seeds = settings.map(seedsOf);
  const spreads = seeds.map((each) => spreadsOf(each, measure));
  const levels = spreads.flatMap(([before, after]) => compact([before, after]));
  const scale = plotScale(measure, levels.flatMap(({ value, interval }) => interval ?? value));
  const differences = seeds.map((each, index) => (index > 0 ? differenceOf(each, seeds[0]!) : undefined));
  const isCompared = differences.some(Boolean);
  const rows = settings.map(({ label, colour, points }, index) => {
    const [before, after, gain] = spreads[index]!;
    const results = seeds[index]!.flatMap(({ figures }) => figures ?? []);
    const masked = sumBy(results, 'masked');
    const stopped = seeds[index]!.filter(({ status }) => status === 'stopped').length;
    const dots = compact([before && { ...before, colour: BEFORE_COLOUR }, after && { ...after, colour }]);
    return [
      [swatch(colour), label, smallPrint(results[0] && nameOf(results[0]))],
      [
        `${results.length} of ${Math.max(points.length, 1)}`,
        smallPrint(masked > 0 && counted(masked, 'masked episode')),
        smallPrint(stopped > 0 && `a check stopped ${counted(stopped, 'seed')}, so there is no mean after training`),
      ],
      meanCell(before, writer(measure)),
      meanCell(after, writer(measure)),
      meanCell(gain, writer(measure, true)),
      ...(isCompared ? [differenceCell(differences[index], measure)] : []),
      intervalPlot(dots, scale),
    ];
  });
  const figures = ['before', 'after', lowerFirst(measure.gainTitle), ...(isCompared ? ['after, less the first row'] : [])];
  const headings = [measure.title, 'seeds completed', ...figures, plotHeading(measure, scale)];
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
    html`<p class="note">Means over the completed seeds, with Student's 95% intervals over seeds. They say how a setting varies on these
      tasks, and nothing of other tasks. A gain's holds however masked episodes would have gone.</p>`,
    folded(`${completed} of ${counted(rows.length, 'point')} completed`, table, completed < rows.length),
  ];
}
