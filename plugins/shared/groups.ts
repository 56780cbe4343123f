// Rewards within groups of episodes: their spread, and the advantage that GRPO makes of them.
import groupBy from 'lodash/groupBy.js';
import mean from 'lodash/mean.js';
import sumBy from 'lodash/sumBy.js';
import type { Advantage, ScoredEpisode } from 'recipe-rl';
import type { GrpoAdvantageOptions } from 'recipe-rl/schemas';

export const ownGroup = (episode: ScoredEpisode): number => episode.group;

/** Applies `transform` to each group's share of `values`, which hold one number per item. The result keeps their order. */
export function mapGroups<T>(
  items: readonly T[],
  values: readonly number[],
  transform: (values: number[]) => readonly number[],
  groupOf: (item: T) => string | number,
): number[] {
  const result = [...values];
  for (const members of Object.values(groupBy([...items.keys()], (index) => groupOf(items[index]!)))) {
    transform(members.map((index) => values[index]!)).forEach((value, at) => (result[members[at]!] = value));
  }
  return result;
}

/** Equal but for rounding, as 0.1 + 0.2 and 0.3 are: dividing by their s would turn that error into a signal. */
export function areEqual(rewards: readonly number[]): boolean {
  return rewards.every((reward) => Math.abs(reward - rewards[0]!) <= 1e-12 * Math.max(1, Math.abs(reward)));
}

/** The sum of squared deviations over n − `ddof`. */
export function variance(values: readonly number[], ddof: 0 | 1): number {
  const centre = mean(values);
  return sumBy(values, (value) => (value - centre) ** 2) / (values.length - ddof);
}

type Standardising = Pick<GrpoAdvantageOptions, 'normalize' | 'epsilon'> & Partial<GrpoAdvantageOptions>;

/** s + ε, or 1 where nothing is to be divided. */
function divisorOf(rewards: readonly number[], { normalize, epsilon, std }: Standardising): number {
  return !normalize || areEqual(rewards) ? 1 : Math.sqrt(variance(rewards, std === 'population' ? 0 : 1)) + epsilon;
}

/** (R − μ) / (s + ε), with μ and s those of the episode's peers. */
export function standardise(episodes: readonly ScoredEpisode[], options: Standardising, groupOf?: Advantage['groupOf']): number[] {
  return standardScores(episodes, ({ score }) => score.value, groupOf ?? ownGroup, options);
}

/** The same for any value of any items, such as turns. */
export function standardScores<T>(
  items: readonly T[],
  valueOf: (item: T) => number,
  groupOf: (item: T) => string | number,
  options: Standardising,
): number[] {
  const all = items.map(valueOf);
  const shared = options.std_over === 'batch' ? divisorOf(all, options) : undefined;
  const inGroup = (reward: number, index: number, rewards: readonly number[]): number => {
    if (rewards.length === 1) return options.group_of_one === 'reward' ? reward / (options.normalize ? 1 + options.epsilon : 1) : 0;
    if (areEqual(rewards)) return 0;
    const peers = options.leave_one_out ? rewards.toSpliced(index, 1) : rewards;
    return (reward - (areEqual(peers) ? peers[0]! : mean(peers))) / (shared ?? divisorOf(peers, options));
  };
  return mapGroups(items, all, (rewards) => rewards.map(inGroup), groupOf);
}
