// The figures that a sweep keeps of each point, and their means over seeds.
import type { Interval } from '../../train/intervals.js';
import type { Headline } from '../folder/summary.js';

/** What is kept of a completed point's summary. Null where it did not evaluate. */
export interface SweepFigures<T> {
  readonly before: T | null;
  readonly after: T | null;
  readonly gain: T | null;
  readonly reward_before: T | null;
  /** After training. */
  readonly mean_reward: T | null;
  readonly reward_gain: T | null;
  /** The KL to the teacher, where there is one. */
  readonly kl_before?: T | null;
  readonly teacher_kl?: T | null;
  readonly kl_gain?: T | null;
}

export interface PointFigures extends SweepFigures<number> {
  readonly headline: Headline;
  /** No reward was measured beside the KL. */
  readonly only_teacher?: boolean;
  /** The lowest and the highest reward, before and after. */
  readonly reward_range: Interval | null;
  /** Episodes, before and after. They count as failures. */
  readonly masked: number;
  /** How far the masked episodes could have moved `gain` and `reward_gain`: down, and up. */
  readonly masked_spread?: Readonly<Record<'gain' | 'reward_gain', Interval>>;
  /** Test tasks that the weights trained on: left out, or counted. */
  readonly left_out: number;
  readonly trained_on: number;
  readonly protocol?: string;
}

/** What a setting's means need of each of its points. */
export interface Seed {
  /** The overrides that set it. */
  readonly seed?: string;
  readonly status: string;
  readonly figures?: PointFigures;
}

export interface Mean {
  readonly mean: number;
  /** Student's, at 95%. Null for one seed. */
  readonly interval: Interval | null;
}
