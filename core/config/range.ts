import type { Range } from './argument.js';
import { LIMITS } from './limits.js';
import { ValueError } from './scanner.js';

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

export function rangePoints({ start, stop, step }: Range): (bigint | number)[] {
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
