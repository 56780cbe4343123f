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

/** P(|T| ≤ √ν·tan θ) for Student's T with ν degrees of freedom, which is a finite series in cos²θ. */
function studentMass(theta: number, degrees: number): number {
  const isOdd = degrees % 2 === 1;
  let term = isOdd ? Math.cos(theta) : 1;
  let sum = 0;
  for (let power = isOdd ? 1 : 0; power <= degrees - 2; power += 2) {
    sum += term;
    term *= (Math.cos(theta) ** 2 * (power + 1)) / (power + 2);
  }
  return isOdd ? (2 / Math.PI) * (theta + Math.sin(theta) * sum) : Math.sin(theta) * sum;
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

/** The mean of independent runs and Student's interval for it, of which one run has none. */
export function meanInterval(values: readonly number[]): { mean: number; interval: Interval | null } {
  const count = values.length;
  const mean = values.reduce((sum, value) => sum + value, 0) / count;
  if (count < 2) return { mean, interval: null };
  const variance = values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / (count - 1);
  const half = studentQuantile(count - 1) * Math.sqrt(variance / count);
  return { mean, interval: [mean - half, mean + half] };
}
