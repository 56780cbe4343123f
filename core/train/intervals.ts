export type Interval = readonly [low: number, high: number];

/** The 97.5th percentile of the standard normal: all intervals are at 95%. */
const Z = 1.959963984540054;

/** Wilson's score interval for a proportion. */
export function wilson(successes: number, count: number): Interval {
  if (count === 0) return [0, 1];
  const centre = (successes + Z ** 2 / 2) / (count + Z ** 2);
  const half = (Z * Math.sqrt((successes * (count - successes)) / count + Z ** 2 / 4)) / (count + Z ** 2);
  return [successes === 0 ? 0 : centre - half, successes === count ? 1 : centre + half];
}

/** How tasks fared in two evaluations. */
export interface PairedCounts {
  readonly both: number;
  readonly gained: number;
  readonly lost: number;
  readonly neither: number;
}

/** Newcombe's score interval for after − before on the same tasks: two Wilson intervals, joined through the outcomes' correlation φ. */
export function pairedInterval({ both, gained, lost, neither }: PairedCounts): Interval {
  const count = both + gained + lost + neither;
  if (count === 0) return [-1, 1];
  const [after, before] = [both + gained, both + lost];
  const cross = both * neither - gained * lost;
  const margins = after * (count - after) * before * (count - before);
  const phi = margins === 0 ? 0 : (cross > 0 ? Math.max(cross - count / 2, 0) : cross) / Math.sqrt(margins);
  const join = (a: number, b: number): number => Math.sqrt(a ** 2 - 2 * phi * a * b + b ** 2);

  const [afterLow, afterHigh] = wilson(after, count);
  const [beforeLow, beforeHigh] = wilson(before, count);
  const gain = (gained - lost) / count;
  const below = join(after / count - afterLow, beforeHigh - before / count);
  const above = join(afterHigh - after / count, before / count - beforeLow);
  return [gain - below, gain + above];
}
