// `sweep.json`: each point's figures, their means over seeds, and the table of those that the command prints.
import groupBy from 'lodash/groupBy.js';
import sumBy from 'lodash/sumBy.js';
import { counted, table } from '../../base/format.js';
import { meanInterval, scaleOf, within, type Interval } from '../../train/intervals.js';
import type { Headline, Status, Summary } from '../folder/summary.js';
import { directionOf, hasOnlyTeacher, REWARD, SUCCESS, TEACHER_KL, writer, type Measure } from '../measures.js';
import { differenceOf, type Compared, type Difference } from './difference.js';
import type { Mean, PointFigures, Seed, SweepFigures } from './figures.js';

export interface PointRecord {
  /** The overrides that differ between points. */
  readonly overrides: readonly string[];
  readonly config_hash: string;
  readonly status: Status | 'pending';
  /** Its run folder, within the sweep's. Null until there is one. */
  readonly dir: string | null;
  readonly error?: string;
  readonly figures?: PointFigures;
}

/** The points that differ only in their seed. */
export interface Group extends SweepFigures<Mean> {
  readonly overrides: readonly string[];
  readonly seeds: number;
  readonly completed: number;
  /** From the first group, where the two can be compared. */
  readonly difference?: Difference;
}

/** `sweep.json` */
export interface SweepRecord {
  readonly format: 1;
  readonly recipe: string;
  /** As they were typed. */
  readonly overrides: readonly string[];
  readonly status: Exclude<Status, 'stopped'>;
  /** The figure that leads. Absent from a sweep of the first release. */
  readonly headline?: Headline;
  readonly points: readonly PointRecord[];
  readonly groups: readonly Group[];
}

const UNBOUNDED: Interval = [-Infinity, Infinity];
const SEED = /^\+*(?:stages\.[^.=]+\.)?seed=/;

export function figuresOf({ eval: { before, after, gain }, headline }: Summary): PointFigures {
  const seen = [before, after].flatMap((each) => each?.reward_range ?? []);
  const range = seen.length > 0 ? ([Math.min(...seen), Math.max(...seen)] as const) : null;
  const [down, up] = [before, after].map((each) => (each?.masked ? each.masked / each.episodes : 0)) as [number, number];
  const span = Math.max(range?.[1] ?? 0, 1) - Math.min(range?.[0] ?? 0, 0);
  const measured = after ?? before;
  const { left_out = 0, trained_on = 0, protocol } = measured ?? {};
  return {
    before: before?.success_rate ?? null,
    after: after?.success_rate ?? null,
    gain: gain?.success_rate ?? null,
    reward_before: before?.mean_reward ?? null,
    mean_reward: after?.mean_reward ?? null,
    reward_gain: gain?.mean_reward ?? null,
    ...(measured?.teacher_kl !== undefined && {
      ...{ kl_before: before?.teacher_kl ?? null, teacher_kl: after?.teacher_kl ?? null, kl_gain: gain?.teacher_kl ?? null },
      only_teacher: hasOnlyTeacher(measured),
    }),
    headline,
    reward_range: range,
    masked: (before?.masked ?? 0) + (after?.masked ?? 0),
    masked_spread: { gain: [down, up], reward_gain: [down * span, up * span] },
    left_out,
    trained_on,
    protocol,
  };
}

/** A gain's interval runs from the seeds' lowest, had every masked episode gone against it, to their highest. */
function meanOf(points: readonly Seed[], figure: keyof SweepFigures<number>, bounds: Interval): Mean | null {
  const measured = points.flatMap(({ figures }) => (typeof figures?.[figure] === 'number' ? [figures] : []));
  if (measured.length === 0) return null;
  const spreadOf = ({ masked_spread: spread }: PointFigures): Interval =>
    figure === 'gain' || figure === 'reward_gain' ? (spread?.[figure] ?? [0, 0]) : [0, 0];
  const shifted = (by: (spread: Interval) => number): ReturnType<typeof meanInterval> =>
    meanInterval(measured.map((figures) => figures[figure]! + by(spreadOf(figures))));
  const [low, high] = [shifted(([down]) => -down).interval, shifted(([, up]) => up).interval];
  return { mean: shifted(() => 0).mean, interval: low && high && within([low[0], high[1]], bounds) };
}

export function meansOf(seeds: readonly Seed[]): SweepFigures<Mean> {
  const seen = seeds.flatMap(({ figures }) => figures?.reward_range ?? []);
  const [least, most] = seen.length > 0 ? scaleOf([Math.min(...seen), Math.max(...seen)]) : [-Infinity, Infinity];
  // A check stops the seeds that do worst, so the others' mean would flatter the setting.
  const trained = seeds.some(({ status }) => status === 'stopped') ? [] : seeds;
  return {
    before: meanOf(seeds, 'before', [0, 1]),
    after: meanOf(trained, 'after', [0, 1]),
    gain: meanOf(trained, 'gain', [-1, 1]),
    reward_before: meanOf(seeds, 'reward_before', [least, most]),
    mean_reward: meanOf(trained, 'mean_reward', [least, most]),
    reward_gain: meanOf(trained, 'reward_gain', [least - most, most - least]),
    ...(seeds.some(({ figures }) => figures?.teacher_kl !== undefined) && {
      kl_before: meanOf(seeds, 'kl_before', UNBOUNDED),
      teacher_kl: meanOf(trained, 'teacher_kl', UNBOUNDED),
      kl_gain: meanOf(trained, 'kl_gain', UNBOUNDED),
    }),
  };
}

export function settingOf({ overrides }: PointRecord): string[] {
  return overrides.filter((override) => !SEED.test(override));
}

export function seedOf({ overrides }: PointRecord): string {
  return overrides.filter((override) => SEED.test(override)).join(' ');
}

function bySetting(points: readonly PointRecord[]): PointRecord[][] {
  return Object.values(groupBy(points, (point) => JSON.stringify(settingOf(point))));
}

/** True if the seeds of some setting were not all measured with one protocol. */
export function mixesProtocols(points: readonly PointRecord[]): boolean {
  return bySetting(points).some((seeds) => new Set(seeds.flatMap(({ figures }) => figures?.protocol ?? [])).size > 1);
}

export function groupsOf(points: readonly PointRecord[]): Group[] {
  const settings = bySetting(points).map((seeds) => seeds.map((point) => ({ ...point, seed: seedOf(point) })));
  return settings.map((seeds, index) => {
    const difference = index > 0 && differenceOf(seeds, settings[0]!);
    return {
      overrides: settingOf(seeds[0]!),
      seeds: seeds.length,
      completed: seeds.filter(({ status }) => status === 'completed').length,
      ...meansOf(seeds),
      ...(difference && { difference }),
    };
  });
}

type Column = readonly [figure: keyof SweepFigures<Mean>, heading: string, measure: Measure];

/** The heading has the unit. */
const PERCENT: Measure = { ...SUCCESS, unit: '' };

const COLUMNS: Readonly<Record<Headline, readonly Column[]>> = {
  success_rate: [
    ['before', 'success before, %', PERCENT],
    ['after', 'success after, %', PERCENT],
    ['gain', 'gain, in points', PERCENT],
    ['mean_reward', 'reward after', REWARD],
  ],
  mean_reward: [
    ['reward_before', 'reward before', REWARD],
    ['mean_reward', 'reward after', REWARD],
    ['reward_gain', 'gain', REWARD],
    ['after', 'success after, %', PERCENT],
  ],
};

const KL_COLUMNS: readonly Column[] = [
  ['kl_before', 'KL before', TEACHER_KL],
  ['teacher_kl', 'KL after', TEACHER_KL],
  ['kl_gain', 'change', TEACHER_KL],
];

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

function meanText(group: Group, [figure, , measure]: Column): string {
  const mean = group[figure];
  return mean ? writer(measure, figure.endsWith('gain')).estimate({ value: mean.mean, interval: mean.interval }) : '-';
}

const DIFFERENCES: Readonly<Record<Headline | 'teacher_kl', readonly [figure: Compared, name: string, measure: Measure]>> = {
  success_rate: ['after', 'success after training, in points', SUCCESS],
  mean_reward: ['mean_reward', 'reward after training', REWARD],
  teacher_kl: ['teacher_kl', 'KL after training', TEACHER_KL],
};

function differenceLines([first, ...others]: readonly Group[], leading: keyof typeof DIFFERENCES): string[] {
  const [figure, name, measure] = DIFFERENCES[leading];
  const rows = others.flatMap(({ overrides, difference }) => {
    if (!difference?.[figure]) return [];
    const { mean: value, interval } = difference[figure];
    const verdict = interval ? { good: 'clearly better', bad: 'clearly worse', '': 'not clear' }[directionOf(interval, measure)] : '';
    return [[overrides.join(' '), counted(difference.seeds, 'seed'), writer(measure, true).estimate({ value, interval }), verdict]];
  });
  return rows.length > 0 ? [`against ${first!.overrides.join(' ')}, seed by seed: ${name}`, table(rows)] : [];
}

/** The closing table: a row for each setting, with its means over seeds. */
export function sweepText(record: SweepRecord, dir: string): string {
  const { recipe, points, groups, headline = 'success_rate' } = record;
  const unfinished = points.filter(({ status }) => status !== 'completed');
  const hasReward = points.some(({ figures }) => figures && !figures.only_teacher);
  const columns = [...(hasReward ? COLUMNS[headline] : []), ...KL_COLUMNS].filter(([figure]) => groups.some((group) => group[figure]));
  const rows = groups.map((group) => [
    group.overrides.join(' ') || 'all',
    group.completed === group.seeds ? String(group.seeds) : `${group.completed} of ${group.seeds}`,
    ...columns.map((column) => meanText(group, column)),
  ]);
  const legend = groups.some(({ completed }) => completed > 1)
    ? "means over seeds, with Student's 95% intervals"
    : 'one seed gives no interval: add seed=1,2,3';
  return [
    `${recipe}: ${points.length - unfinished.length} of ${counted(points.length, 'point')} completed`,
    table([['setting', 'seeds', ...columns.map(([, heading]) => heading)], ...rows]),
    ...(columns.length > 0 ? [`  ${legend}`] : []),
    ...differenceLines(groups, hasReward ? headline : 'teacher_kl'),
    ...caveatsOn(record),
    ...unfinished.map(({ status, overrides, error }) => `${[status, ...overrides].join(' ')}: ${error?.split('\n')[0]}`),
    `sweep folder: ${dir}`,
  ].join('\n');
}
