// How a setting's results after training differ from the first setting's, seed by seed: a claim against its control.
import { meanInterval } from '../../train/intervals.js';
import type { Mean, PointFigures, Seed } from './figures.js';

export type Compared = 'after' | 'mean_reward' | 'teacher_kl';

/** This setting less the first. */
export interface Difference extends Readonly<Record<Compared, Mean | null>> {
  /** Those that both completed. */
  readonly seeds: number;
}

type Pair = readonly [own: PointFigures, first: PointFigures];

/** The interval runs from the lowest, had every masked episode gone against this setting, to the highest. */
function meanOf(pairs: readonly Pair[], figure: Compared): Mean | null {
  if (!pairs.flat().every((figures) => typeof figures[figure] === 'number')) return null;
  const couldRise = ({ masked_spread: spread }: PointFigures): number =>
    figure === 'teacher_kl' ? 0 : (spread?.[figure === 'after' ? 'gain' : 'reward_gain'][1] ?? 0);
  const shifted = (by: (pair: Pair) => number): Mean => meanInterval(pairs.map((pair) => pair[0][figure]! - pair[1][figure]! + by(pair)));
  const [low, high] = [shifted(([, first]) => -couldRise(first)).interval, shifted(([own]) => couldRise(own)).interval];
  return { mean: shifted(() => 0).mean, interval: low && high && [low[0], high[1]] };
}

/** Undefined unless both were measured alike. A check stops the seeds that do worst, so it is also undefined if one stopped any. */
export function differenceOf(own: readonly Seed[], first: readonly Seed[]): Difference | undefined {
  if ([...own, ...first].some(({ status }) => status === 'stopped')) return undefined;
  const pairs = own.flatMap(({ seed, figures }): Pair[] => {
    const other = first.find((each) => each.seed === seed)?.figures;
    return figures && other ? [[figures, other]] : [];
  });
  const areAlike = ([a, b]: Pair): boolean => a.protocol !== undefined && a.protocol === b.protocol && a.left_out === b.left_out;
  if (pairs.length === 0 || !pairs.every(areAlike)) return undefined;
  const [after, reward, kl] = [meanOf(pairs, 'after'), meanOf(pairs, 'mean_reward'), meanOf(pairs, 'teacher_kl')];
  return { seeds: pairs.length, after, mean_reward: reward, teacher_kl: kl };
}
