// The figures of an evaluation, from its outcomes. A masked episode stays in every denominator: it is no success, and has the lowest
// reward. The interval of a gain spans the worst and the best that the masked episodes could have done.
import countBy from 'lodash/countBy.js';
import mapValues from 'lodash/mapValues.js';
import max from 'lodash/max.js';
import mean from 'lodash/mean.js';
import min from 'lodash/min.js';
import sumBy from 'lodash/sumBy.js';
import type { Ending, Score } from '../plugin/domain.js';
import { CLEAN } from './corruptions.js';
import { clusteredChange, clusteredMean, clusteredShare, scaleOf, within, type Interval, type Pair } from './intervals.js';

/** The sum of log π − log π_teacher over an episode's reply tokens, and their count. */
export interface TeacherLogRatio {
  readonly log_ratio: number;
  readonly tokens: number;
}

/** How one episode of an evaluation went. `success` and `reward` are null when the episode was masked. */
export interface Outcome {
  readonly task: string;
  readonly template: string;
  readonly tags: Readonly<Record<string, string>>;
  /** Which of the task's episodes under these corruptions it is, from 0. */
  readonly rollout: number;
  readonly corruptions?: readonly string[];
  readonly ending: Ending;
  readonly turns: number;
  readonly success: boolean | null;
  readonly reward: number | null;
  readonly terms?: Score['terms'];
  readonly teacher?: TeacherLogRatio;
}

/** A figure for all tasks, and the same for each template, each value of each tag, and each set of corruptions. */
export type Breakdown<T> = T & {
  readonly by_template: Readonly<Record<string, T>>;
  readonly by_tag: Readonly<Record<string, Readonly<Record<string, T>>>>;
  readonly by_corruption?: Readonly<Record<string, T>>;
};

interface Estimates {
  /** Null without episodes. */
  readonly success_rate: number | null;
  /** Over tasks: it holds for other tasks of these templates. */
  readonly interval: Interval;
  /** Over templates: it holds for tasks of other templates. Null with fewer than two. */
  readonly template_interval: Interval | null;
  /** Null when no episode of the evaluation was scored. */
  readonly mean_reward: number | null;
  /** Over tasks. Null with fewer than two. */
  readonly reward_interval: Interval | null;
  /** In nats per reply token, in a stage with a teacher; and its interval over tasks. */
  readonly teacher_kl?: number;
  readonly teacher_kl_interval?: Interval | null;
}

export interface Rate extends Estimates {
  /** All that were played, the masked ones too. */
  readonly episodes: number;
  readonly masked: number;
}

/** After − before. */
export interface Gain extends Estimates {
  readonly pairs: number;
  readonly gained: number;
  readonly lost: number;
  /** The pairs with a masked episode. They are neither `gained` nor `lost`. */
  readonly masked: number;
}

export type Figures = Breakdown<Rate> & {
  readonly endings: Readonly<Partial<Record<Ending, number>>>;
  /** The lowest and the highest reward. Null when no episode was scored. */
  readonly reward_range: Interval | null;
  /** The mean of each term of the reward, over the episodes that have it. */
  readonly terms: Readonly<Record<string, number>>;
};

/** What an evaluation was of. */
export interface Setting {
  readonly split: 'test' | 'validation';
  /** Tasks of the split that were not played, because the weights train on them. */
  readonly left_out: number;
  /** Tasks that the weights train on, and that count all the same, as with `data.test_on_train`. */
  readonly trained_on: number;
  /** Not all that the weights trained on is known, so the tasks may not be held out. */
  readonly unchecked?: true;
  /** The bad rows of all the stage's splits, which `data.skip_bad_rows` left out. */
  readonly skipped_rows?: number;
  /** Equal when the tasks, the reward and the sampling settings are. The first release recorded none. */
  readonly protocol?: string;
  /** On a `before` that a stage took over: the earlier stage whose starting weights it is of. */
  readonly measured_in?: string;
}

export type Evaluation = Figures & Setting;

function grouped<O>(items: readonly O[], label: (item: O) => string | undefined): Map<string, O[]> {
  const groups = new Map<string, O[]>();
  for (const item of items) {
    const name = label(item);
    if (name === undefined) continue;
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name)!.push(item);
  }
  return groups;
}

/** The corruptions of an episode as one name. Undefined in a stage that has none. */
export function conditionOf({ corruptions }: Pick<Outcome, 'corruptions'>): string | undefined {
  return corruptions && (corruptions.join('+') || CLEAN);
}

function breakDown<O extends Outcome, T>(outcomes: readonly O[], figure: (outcomes: readonly O[]) => T): Breakdown<T> {
  const by = (label: (outcome: O) => string | undefined): Record<string, T> => {
    const groups = grouped(outcomes, label);
    return Object.fromEntries([...groups.keys()].sort().map((name) => [name, figure(groups.get(name)!)]));
  };
  const tags = [...new Set(outcomes.flatMap((outcome) => Object.keys(outcome.tags)))];
  return {
    ...figure(outcomes),
    by_template: by((outcome) => outcome.template),
    by_tag: Object.fromEntries(tags.map((tag) => [tag, by((outcome) => outcome.tags[tag])])),
    ...(outcomes.some((outcome) => outcome.corruptions) && { by_corruption: by(conditionOf) }),
  };
}

/** The episodes of one task are not independent, nor are the tasks of one template. */
function clusters<O extends Outcome, V>(outcomes: readonly O[], unit: 'task' | 'template', value: (outcome: O) => V): V[][] {
  return [...grouped(outcomes, (outcome) => outcome[unit]).values()].map((cluster) => cluster.map(value));
}

function hasSeveral(outcomes: readonly Outcome[], unit: 'task' | 'template'): boolean {
  return outcomes.some((outcome) => outcome[unit] !== outcomes[0]![unit]);
}

/** What the rewards of whole evaluations say of their scale. */
interface Rewards {
  readonly seen: Interval;
  /** The least and the most that a masked episode could have had. */
  readonly bounds: Interval;
  /** All are 0 or 1, so their mean is a share. */
  readonly areBinary: boolean;
}

function rewardsOf(outcomes: readonly Outcome[]): Rewards | undefined {
  const rewards = outcomes.flatMap(({ reward }) => reward ?? []);
  if (rewards.length === 0) return undefined;
  const seen = [min(rewards)!, max(rewards)!] as const;
  return { seen, bounds: [Math.min(seen[0], 0), Math.max(seen[1], 1)], areBinary: rewards.every((reward) => reward === 0 || reward === 1) };
}

/**
 * A value for each episode, whose mean is the KL per token. That is a ratio of two sums, so by the delta method an episode counts with
 * its residual. Undefined unless all were measured.
 */
function teacherKls(outcomes: readonly Outcome[]): number[] | undefined {
  const measured = outcomes.flatMap(({ teacher }) => teacher ?? []);
  const total = sumBy(measured, 'tokens');
  if (measured.length < outcomes.length || total === 0) return undefined;
  const kl = sumBy(measured, 'log_ratio') / total;
  return measured.map(({ log_ratio: sum, tokens }) => kl + ((sum - kl * tokens) * measured.length) / total);
}

function teacherEstimate(outcomes: readonly Outcome[], values: readonly number[] | undefined): Partial<Estimates> {
  if (!values) return {};
  const valued = outcomes.map((outcome, index) => ({ ...outcome, value: values[index]! }));
  const { mean: kl, interval } = clusteredMean(clusters(valued, 'task', ({ value }) => value));
  return { teacher_kl: kl!, teacher_kl_interval: interval };
}

function rateOf(outcomes: readonly Outcome[], rewards: Rewards | undefined): Rate {
  const share = (unit: 'task' | 'template'): Interval => clusteredShare(clusters(outcomes, unit, ({ success }) => Number(success)));
  const values = rewards ? clusters(outcomes, 'task', ({ reward }) => reward ?? rewards.bounds[0]) : [];
  const { mean: meanReward, interval } = clusteredMean(values);
  return {
    success_rate: outcomes.length > 0 ? outcomes.filter(({ success }) => success).length / outcomes.length : null,
    interval: share('task'),
    template_interval: hasSeveral(outcomes, 'template') ? share('template') : null,
    mean_reward: meanReward,
    reward_interval: interval && (rewards!.areBinary ? clusteredShare(values) : within(interval, scaleOf(rewards!.seen))),
    ...teacherEstimate(outcomes, teacherKls(outcomes)),
    episodes: outcomes.length,
    masked: outcomes.filter(({ success }) => success === null).length,
  };
}

export function meanTerms(scores: readonly { readonly terms?: Score['terms'] }[]): Record<string, number> {
  const terms = grouped(scores.flatMap((score) => Object.entries(score.terms ?? {})), ([name]) => name);
  return mapValues(Object.fromEntries(terms), (entries) => mean(entries.map(([, value]) => value)));
}

export function summarize(outcomes: readonly Outcome[]): Figures {
  const rewards = rewardsOf(outcomes);
  const rates = breakDown(outcomes, (part) => rateOf(part, rewards));
  return { ...rates, endings: countBy(outcomes, 'ending'), reward_range: rewards?.seen ?? null, terms: meanTerms(outcomes) };
}

type Paired = Outcome & { readonly earlier: Outcome };

/** From the low end when every masked episode goes against a gain, to the high end when every one goes for it. */
function spanning(
  pairs: readonly Paired[],
  unit: 'task' | 'template',
  field: 'success' | 'reward',
  [least, most]: Interval,
  intervalOf: (clusters: Pair[][]) => Interval,
): Interval {
  const given = (before: number, after: number): Interval =>
    intervalOf(clusters(pairs, unit, (pair): Pair => [Number(pair.earlier[field] ?? before), Number(pair[field] ?? after)]));
  return [given(most, least)[0], given(least, most)[1]];
}

function rewardChange(pairs: readonly Paired[], { seen, bounds, areBinary }: Rewards): Interval {
  const [least, most] = scaleOf(seen);
  const student = (all: Pair[][]): Interval => clusteredMean(all.map((each) => each.map(([before, after]) => after - before))).interval!;
  return within(spanning(pairs, 'task', 'reward', bounds, areBinary ? clusteredChange : student), [least - most, most - least]);
}

/** Compares two evaluations of the same episodes, in the same order, pair by pair. */
export function compare(before: readonly Outcome[], after: readonly Outcome[]): Breakdown<Gain> {
  const [first, second, both] = [rewardsOf(before), rewardsOf(after), rewardsOf([...before, ...after])];
  const all = after.map((outcome, index): Paired => ({ ...outcome, earlier: before[index]! }));
  return breakDown(all, (pairs) => {
    const count = (was: boolean, is: boolean): number => pairs.filter((pair) => pair.earlier.success === was && pair.success === is).length;
    const change = (unit: 'task' | 'template'): Interval => spanning(pairs, unit, 'success', [0, 1], clusteredChange);
    const meanOf = (value: (pair: Paired) => number): number | null => (pairs.length > 0 ? mean(pairs.map(value)) : null);
    const areScored = first && second;
    const [then, now] = [teacherKls(pairs.map(({ earlier }) => earlier)), teacherKls(pairs)];
    return {
      success_rate: meanOf(({ success, earlier }) => Number(success) - Number(earlier.success)),
      interval: change('task'),
      template_interval: hasSeveral(pairs, 'template') ? change('template') : null,
      mean_reward: areScored ? meanOf(({ reward, earlier }) => (reward ?? second.bounds[0]) - (earlier.reward ?? first.bounds[0])) : null,
      reward_interval: areScored && hasSeveral(pairs, 'task') ? rewardChange(pairs, both!) : null,
      ...teacherEstimate(pairs, then && now?.map((value, index) => value - then[index]!)),
      pairs: pairs.length,
      gained: count(false, true),
      lost: count(true, false),
      masked: pairs.filter(({ success, earlier }) => success === null || earlier.success === null).length,
    };
  });
}
