import { counted, table } from '../text.js';
import type { Figures, Mean, SweepRecord } from './record.js';

type Format = (value: number) => string;

const percent: Format = (share) => (100 * share).toFixed(1);

const COLUMNS: readonly (readonly [figure: keyof Figures<Mean>, heading: string, format: Format])[] = [
  ['before', 'success before, %', percent],
  ['after', 'success after, %', percent],
  ['gain', 'gain, in points', (share) => `${share > 0 ? '+' : ''}${percent(share)}`],
  ['mean_reward', 'reward after', (reward) => reward.toFixed(3)],
];

function meanText(figure: Mean | null, format: Format): string {
  if (!figure) return '-';
  return format(figure.mean) + (figure.interval ? ` [${figure.interval.map(format).join(', ')}]` : '');
}

/** The closing table: a row for each setting, with its means over seeds. */
export function sweepText({ recipe, points, groups }: SweepRecord, dir: string): string {
  const unfinished = points.filter(({ status }) => status !== 'completed');
  const columns = COLUMNS.filter(([figure]) => groups.some((group) => group[figure]));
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
    ...unfinished.map(({ status, overrides, error }) => `${[status, ...overrides].join(' ')}: ${error?.split('\n')[0]}`),
    `sweep folder: ${dir}`,
  ].join('\n');
}
