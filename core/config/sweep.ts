// Expands the overrides of a `--multirun` into one list of overrides for each job. A range of floats has exactly Hydra's points.
import { LIMITS } from './limits.js';
import { argumentText, Choice, Glob, Range, type Argument, type Override } from './override.js';
import { fail } from './problem.js';
import { locating, ValueError } from './scanner.js';

/** Every double is a whole multiple of 2^-1074, and so of 10^-1074: decimals are held exactly as such multiples. */
const PLACES = 1074;

/** The precision of Python's `decimal`, in which Hydra adds the steps. */
const DIGITS = 28;

function exactDecimal(value: bigint | number): bigint {
  if (typeof value === 'bigint') return value * 10n ** BigInt(PLACES);
  let halvings = 0;
  for (; !Number.isInteger(value); halvings++) value *= 2;
  return (BigInt(value) * 10n ** BigInt(PLACES)) / 2n ** BigInt(halvings);
}

/** To `DIGITS` significant digits, ties to even. */
function rounded(decimal: bigint): bigint {
  if (decimal < 0n) return -rounded(-decimal);
  const unit = 10n ** BigInt(Math.max(0, decimal.toString().length - DIGITS));
  const [quotient, twiceRest] = [decimal / unit, (decimal % unit) * 2n];
  const roundsUp = twiceRest > unit || (twiceRest === unit && quotient % 2n === 1n);
  return (roundsUp ? quotient + 1n : quotient) * unit;
}

function rangePoints({ start, stop, step }: Range): (bigint | number)[] {
  if ([start, stop, step].some((bound) => !Number.isFinite(Number(bound)))) throw new ValueError('a range must be finite');
  if (Number(step) === 0) throw new ValueError('the step of a range cannot be 0');
  const tooMany = (): never => {
    throw new ValueError(`the range has more than the limit of ${LIMITS.sweepPoints} points`);
  };
  if ((Number(stop) - Number(start)) / Number(step) > LIMITS.sweepPoints) tooMany();
  const isInt = typeof start === 'bigint' && typeof stop === 'bigint' && typeof step === 'bigint';
  const [first, end, stride] = [start, stop, step].map(isInt ? BigInt : exactDecimal) as [bigint, bigint, bigint];
  const points: (bigint | number)[] = [];
  for (let at = first; stride > 0n ? at < end : at > end; at = isInt ? at + stride : rounded(at + stride)) {
    if (points.push(isInt ? at : Number(`${at}e-${PLACES}`)) > LIMITS.sweepPoints) tooMany();
  }
  return points;
}

/** A shell pattern: `*` and `?`. */
function matches(name: string, pattern: string): boolean {
  const source = pattern.replace(/\*+|[?\\^$.+(){}|/]|\[!/g, (token) => {
    if (token === '[!') return '[^';
    return token.startsWith('*') ? '.*' : token === '?' ? '.' : `\\${token}`;
  });
  try {
    return new RegExp(`^${source}$`, 'su').test(name);
  } catch {
    return name === pattern;
  }
}

function pointsOf({ argument, key, origin }: Override, optionsOf: (group: string) => readonly string[]): readonly Argument[] {
  if (argument instanceof Choice) return argument.items;
  if (argument instanceof Glob) {
    const isIn = (patterns: readonly string[], name: string): boolean => patterns.some((pattern) => matches(name, pattern));
    return optionsOf(key).filter((name) => isIn(argument.include, name) && !isIn(argument.exclude, name));
  }
  return argument instanceof Range ? locating(origin, () => rangePoints(argument)) : [argument];
}

/** The overrides of each job: a product in argument order, the last varying fastest. All `zip` sweeps make one axis. */
export function expandSweep(overrides: readonly Override[], optionsOf: (group: string) => readonly string[]): string[][] {
  const distinct = [...new Map(overrides.map((override) => [override.head, override])).values()];
  const columns = distinct.map((override) => ({
    override,
    isZipped: override.argument instanceof Choice && override.argument.form === 'zip',
    texts: pointsOf(override, optionsOf).map((point) => `${override.head}=${argumentText(point)}`),
    /** Jobs between two changes of its value. */
    stride: 1,
  }));
  const leader = columns.find((column) => column.isZipped);
  let jobs = 1;
  for (const column of columns.toReversed()) {
    const { override, texts } = column;
    if (leader && column.isZipped && column !== leader) {
      if (texts.length === leader.texts.length) continue;
      fail(override.origin, `${override.key} has ${texts.length} values to zip, but ${leader.override.key} has ${leader.texts.length}`);
    }
    column.stride = jobs;
    jobs *= texts.length;
    if (jobs > LIMITS.sweepPoints) fail(override.origin, `the sweep has more than the limit of ${LIMITS.sweepPoints} points`);
  }
  return Array.from({ length: jobs }, (_, job) => {
    return columns.map((column) => column.texts[Math.floor(job / (column.isZipped ? leader! : column).stride) % column.texts.length]!);
  });
}
