import { LIMITS } from './limits.js';
import { abridge } from './problem.js';
import { type Value, compare, numberOf, represent } from './python.js';
import { ValueError } from './scanner.js';

type Binary = (a: Value, b: Value) => Value;

const LARGEST_INT = 10n ** BigInt(LIMITS.intDigits);

function refuse(a: Value, b: Value): never {
  throw new ValueError(`it does not apply to ${abridge(represent(a))} and ${abridge(represent(b))}`, 'give two numbers');
}

/** Two ints go to `ints`; a float makes both floats. */
function numeric(ints: (a: bigint, b: bigint) => bigint | number, floats: (a: number, b: number) => number): Binary {
  return (a, b) => {
    const [x, y] = [numberOf(a) ?? refuse(a, b), numberOf(b) ?? refuse(a, b)];
    if (typeof x !== 'bigint' || typeof y !== 'bigint') return floats(Number(x), Number(y));
    const result = ints(x, y);
    if (typeof result === 'bigint' && (result >= LARGEST_INT || result <= -LARGEST_INT)) {
      throw new ValueError(`a number has at most ${LIMITS.intDigits} digits`);
    }
    return result;
  };
}

function dividing(operation: Binary): Binary {
  return (a, b) => {
    if (compare(b, 0) === 0 && !Number.isNaN(b)) throw new ValueError('division by zero');
    return operation(a, b);
  };
}

function repeat(sequence: string | readonly Value[], count: bigint): Value {
  const times = sequence.length === 0 ? 0 : Math.max(0, Number(count));
  if (sequence.length * times > LIMITS.values) throw new ValueError(`the result is longer than the limit of ${LIMITS.values}`);
  return typeof sequence === 'string' ? sequence.repeat(times) : Array.from({ length: times }, () => sequence).flat();
}

const sum = numeric(
  (a, b) => a + b,
  (a, b) => a + b,
);
const product = numeric(
  (a, b) => a * b,
  (a, b) => a * b,
);

function add(a: Value, b: Value): Value {
  if (typeof a === 'string' && typeof b === 'string') return a + b;
  return Array.isArray(a) && Array.isArray(b) ? [...a, ...b] : sum(a, b);
}

function mul(a: Value, b: Value): Value {
  const [sequence, count] = typeof a === 'bigint' ? [b, a] : [a, b];
  return (typeof sequence === 'string' || Array.isArray(sequence)) && typeof count === 'bigint' ? repeat(sequence, count) : product(a, b);
}

/** Rounds towards minus infinity, where `/` on bigints rounds towards zero. */
function floorOfInts(a: bigint, b: bigint): bigint {
  return a / b - (a % b !== 0n && a < 0n !== b < 0n ? 1n : 0n);
}

/** From the exact remainder: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10. */
function floorOfFloats(a: number, b: number): number {
  const remainder = a % b;
  return Math.round((a - remainder) / b) - (remainder !== 0 && remainder < 0 !== b < 0 ? 1 : 0);
}

/** Python's operators. */
export const ARITHMETIC: Readonly<Record<string, Binary>> = {
  add,
  sub: numeric(
    (a, b) => a - b,
    (a, b) => a - b,
  ),
  mul,
  div: dividing(
    numeric(
      (a, b) => Number(a) / Number(b),
      (a, b) => a / b,
    ),
  ),
  floordiv: dividing(numeric(floorOfInts, floorOfFloats)),
  max: (a, b) => ((compare(a, b) ?? refuse(a, b)) < 0 ? b : a),
  min: (a, b) => ((compare(a, b) ?? refuse(a, b)) > 0 ? b : a),
};
