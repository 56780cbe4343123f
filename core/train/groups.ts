import groupBy from 'lodash/groupBy.js';
import type { ScoredEpisode } from './types.js';

/** Applies `transform` to each group's share of `values`, which hold one number per episode. The result keeps their order. */
export function mapGroups(
  episodes: readonly ScoredEpisode[],
  values: readonly number[],
  transform: (values: number[]) => readonly number[],
): number[] {
  const result = [...values];
  for (const members of Object.values(groupBy([...episodes.keys()], (index) => episodes[index]!.group))) {
    transform(members.map((index) => values[index]!)).forEach((value, at) => (result[members[at]!] = value));
  }
  return result;
}
