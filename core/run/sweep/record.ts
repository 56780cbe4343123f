import groupBy from 'lodash/groupBy.js';
import { type Interval, meanInterval } from '../../train/intervals.js';
import type { Status, Summary } from '../summary.js';

/** What is kept of a completed point's summary. Null where it did not evaluate. */
export interface Figures<T> {
  readonly before: T | null;
  readonly after: T | null;
  readonly gain: T | null;
  readonly mean_reward: T | null;
}

export interface PointRecord {
  /** The overrides that differ between points. */
  readonly overrides: readonly string[];
  readonly config_hash: string;
  readonly status: Status | 'pending';
  /** Its run folder, within the sweep's. Null until there is one. */
  readonly dir: string | null;
  readonly error?: string;
  readonly figures?: Figures<number>;
}

export interface Mean {
  readonly mean: number;
  /** Student's, at 95%. Null for one seed. */
  readonly interval: Interval | null;
}

/** The points that differ only in their seed. */
export interface Group extends Figures<Mean> {
  readonly overrides: readonly string[];
  readonly seeds: number;
  readonly completed: number;
}

/** `sweep.json` */
export interface SweepRecord {
  readonly format: 1;
  readonly recipe: string;
  /** As they were typed. */
  readonly overrides: readonly string[];
  readonly status: Exclude<Status, 'stopped'>;
  readonly points: readonly PointRecord[];
  readonly groups: readonly Group[];
}

const SEED = /^\+*(?:stages\.[^.=]+\.)?seed=/;

export function figuresOf({ eval: { before, after, gain } }: Summary): Figures<number> {
  return {
    before: before?.success_rate ?? null,
    after: after?.success_rate ?? null,
    gain: gain?.success_rate ?? null,
    mean_reward: after?.mean_reward ?? null,
  };
}

function meanOf(points: readonly PointRecord[], figure: keyof Figures<number>, [least, most]: Interval): Mean | null {
  const values = points.flatMap(({ figures }) => figures?.[figure] ?? []);
  if (values.length === 0) return null;
  const { mean, interval } = meanInterval(values);
  return { mean, interval: interval && [Math.max(least, interval[0]), Math.min(most, interval[1])] };
}

export function groupsOf(points: readonly PointRecord[]): Group[] {
  const settingOf = ({ overrides }: PointRecord): string[] => overrides.filter((override) => !SEED.test(override));
  return Object.values(groupBy(points, (point) => JSON.stringify(settingOf(point)))).map((seeds) => ({
    overrides: settingOf(seeds[0]!),
    seeds: seeds.length,
    completed: seeds.filter(({ status }) => status === 'completed').length,
    before: meanOf(seeds, 'before', [0, 1]),
    after: meanOf(seeds, 'after', [0, 1]),
    gain: meanOf(seeds, 'gain', [-1, 1]),
    mean_reward: meanOf(seeds, 'mean_reward', [-Infinity, Infinity]),
  }));
}
