import sumBy from 'lodash/sumBy.js';
import type { Headline } from '../summary.js';
import { counted, table } from '../text.js';
import type { Figures, Mean, SweepRecord } from './record.js';

type Format = (value: number) => string;

const percent: Format = (share) => (100 * share).toFixed(1);
const signed = (format: Format): Format => (value) => `${value > 0 ? '+' : ''}${format(value)}`;
const reward: Format = (value) => value.toFixed(3);

type Column = readonly [figure: keyof Figures<Mean>, heading: string, format: Format];

const COLUMNS: Readonly<Record<Headline, readonly Column[]>> = {
  success_rate: [
    ['before', 'success before, %', percent],
    ['after', 'success after, %', percent],
    ['gain', 'gain, in points', signed(percent)],
    ['mean_reward', 'reward after', reward],
  ],
  mean_reward: [
    ['reward_before', 'reward before', reward],
    ['mean_reward', 'reward after', reward],
    ['reward_gain', 'gain', signed(reward)],
    ['after', 'success after, %', percent],
  ],
};

/** What a reader must know before comparing the rows. */
function caveatsOn({ points }: SweepRecord): string[] {
  const measured = points.flatMap(({ figures }) => figures ?? []);
  const masked = sumBy(measured, 'masked');
  const protocols = new Set(measured.flatMap(({ protocol, left_out }) => (protocol ? `${protocol} ${left_out}` : [])));
  return [
    points.some(({ status }) => status === 'stopped') && 'where a check stopped a seed, there is no mean after training',
    masked > 0 && `${counted(masked, 'masked episode')} count as failures; a gain's interval holds however they would have gone`,
    measured.some(({ trained_on: count }) => count > 0) && 'not held out: the weights trained on test tasks',
    measured.some(({ left_out: count }) => count > 0) && 'test tasks that the weights trained on are left out',
    protocols.size > 1 && 'the points differ in their test tasks, reward or sampling settings: each gain is measured in its own',
  ].flatMap((caveat) => (caveat ? `  ${caveat}` : []));
}

function meanText(figure: Mean | null, format: Format): string {
  if (!figure) return '-';
  return format(figure.mean) + (figure.interval ? ` [${figure.interval.map(format).join(', ')}]` : '');
}

/** The closing table: a row for each setting, with its means over seeds. */
export function sweepText(record: SweepRecord, dir: string): string {
  const { recipe, points, groups, headline = 'success_rate' } = record;
  const unfinished = points.filter(({ status }) => status !== 'completed');
  const columns = COLUMNS[headline].filter(([figure]) => groups.some((group) => group[figure]));
  const rows = groups.map((group) => [
    group.overrides.join(' ') || 'all',
    group.completed === group.seeds ? String(group.seeds) : `${group.completed} of ${group.seeds}`,
    ...columns.map(([figure, , format]) => meanText(group[figure], format)),
  ]);
  const legend = groups.some(({ completed }) => completed > 1)
    ? "means over seeds, with Student's 95% intervals"
    : 'one seed gives no interval: add seed=1,2,3';
  return [
    `${recipe}: ${points.length - unfinished.length} of ${counted(points.length, 'point')} completed`,
    table([['setting', 'seeds', ...columns.map(([, heading]) => heading)], ...rows]),
    ...(columns.length > 0 ? [`  ${legend}`] : []),
    ...caveatsOn(record),
    ...unfinished.map(({ status, overrides, error }) => `${[status, ...overrides].join(' ')}: ${error?.split('\n')[0]}`),
    `sweep folder: ${dir}`,
  ].join('\n');
}
