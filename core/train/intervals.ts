// 95% confidence intervals for rates, means and paired changes, where the episodes of one task or template are not independent.
import sum from 'lodash/sum.js';
import sumBy from 'lodash/sumBy.js';

export type Interval = readonly [low: number, high: number];

/** The 97.5th percentile of the standard normal: all intervals are at 95%. */
const Z = 1.959963984540054;

/** Wilson's score interval for a proportion, `z` standard deviations wide on each side. */
export function wilson(successes: number, count: number, z = Z): Interval {
  if (count === 0) return [0, 1];
  const centre = (successes + z ** 2 / 2) / (count + z ** 2);
  const half = (z * Math.sqrt((successes * (count - successes)) / count + z ** 2 / 4)) / (count + z ** 2);
  return [successes === 0 ? 0 : centre - half, successes === count ? 1 : centre + half];
}

/** How tasks fared in two evaluations. */
type PairedCounts = Readonly<Record<'both' | 'gained' | 'lost' | 'neither', number>>;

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

/** P(|T| ≤ √ν·tan θ) for Student's T with ν degrees of freedom, which is a finite series in cos²θ. */
function studentMass(theta: number, degrees: number): number {
  const isOdd = degrees % 2 === 1;
  let term = isOdd ? Math.cos(theta) : 1;
  let series = 0;
  for (let power = isOdd ? 1 : 0; power <= degrees - 2; power += 2) {
    series += term;
    term *= (Math.cos(theta) ** 2 * (power + 1)) / (power + 2);
  }
  return isOdd ? (2 / Math.PI) * (theta + Math.sin(theta) * series) : Math.sin(theta) * series;
}

/** The 97.5th percentile of Student's T, by bisection. */
function studentQuantile(degrees: number): number {
  let [low, high] = [0, Math.PI / 2];
  while (high - low > 1e-13) {
    const middle = (low + high) / 2;
    if (studentMass(middle, degrees) < 0.95) low = middle;
    else high = middle;
  }
  return Math.sqrt(degrees) * Math.tan(low);
}

/** Values that are independent between clusters, but not within one. */
type Clusters = readonly (readonly number[])[];

/** The variance of the mean of n values in k clusters: k/(k − 1) · Σ (a cluster's summed deviations)² / n². */
function moments(clusters: Clusters): { count: number; mean: number; variance: number } {
  const count = sumBy(clusters, 'length');
  const mean = sumBy(clusters, sum) / count;
  const squares = sumBy(clusters, (cluster) => sumBy(cluster, (value) => value - mean) ** 2);
  return { count, mean, variance: (clusters.length * squares) / (clusters.length - 1) / count ** 2 };
}

/** The mean of all values and Student's interval for it, of which one cluster has none. */
export function clusteredMean(clusters: Clusters): { mean: number | null; interval: Interval | null } {
  if (clusters.length === 0) return { mean: null, interval: null };
  const { mean, variance } = moments(clusters);
  if (clusters.length < 2) return { mean, interval: null };
  const half = studentQuantile(clusters.length - 1) * Math.sqrt(variance);
  return { mean, interval: [mean - half, mean + half] };
}

/** The narrowest of the scales that rewards usually have which holds all of `seen`. Intervals are cut to it. */
export function scaleOf([lowest, highest]: Interval): Interval {
  if (lowest >= -1 && highest <= 1) return [lowest < 0 ? -1 : 0, 1];
  return [lowest < 0 ? -Infinity : 0, Infinity];
}

export function within([low, high]: Interval, [least, most]: Interval): Interval {
  return [Math.max(low, least), Math.min(high, most)];
}

/** Wilson's interval for the share of ones, each cluster being worth what `designEffect` says. */
export function clusteredShare(clusters: Clusters): Interval {
  const effect = designEffect(clusters);
  return wilson(sumBy(clusters, sum) / effect, sumBy(clusters, 'length') / effect);
}

/** A value before and after. */
export type Pair = readonly [before: number, after: number];

/** Newcombe's interval for clusters of pairs of zeros and ones. */
export function clusteredChange(clusters: readonly (readonly Pair[])[]): Interval {
  const effect = designEffect(clusters.map((pairs) => pairs.map(([before, after]) => after - before)));
  const all = clusters.flat();
  const count = (was: number, is: number): number => all.filter(([before, after]) => before === was && after === is).length / effect;
  return pairedInterval({ both: count(1, 1), gained: count(0, 1), lost: count(1, 0), neither: count(0, 0) });
}

/** The mean of independent runs, and its interval. */
export function meanInterval(values: readonly number[]): { mean: number; interval: Interval | null } {
  return { mean: sum(values) / values.length, interval: clusteredMean(values.map((value) => [value])).interval };
}

/**
 * How many of these values are worth one independent value: the ratio of the two variances of their mean, times (t/z)² since it is
 * estimated from the clusters (Korn and Graubard). At most, and where nothing varies, each cluster is worth one value.
 */
function designEffect(clusters: Clusters): number {
  if (clusters.every((cluster) => cluster.length === 1)) return 1;
  const { count, variance } = moments(clusters);
  const most = sumBy(clusters, (cluster) => cluster.length ** 2) / count;
  const independent = moments(clusters.flat().map((value) => [value])).variance;
  if (clusters.length < 2 || independent === 0) return most;
  return Math.min(Math.max(variance / independent, 1) * (studentQuantile(clusters.length - 1) / Z) ** 2, most);
}
