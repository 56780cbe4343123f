// Arithmetic whose cost is bounded. Rational numbers are exact, and all others are complex floats.
// A result that is undefined or too large is NaN, and so is all that is computed from it.
import { Complex } from 'complex.js';
import { Fraction } from 'fraction.js';

export type Num = Fraction | Complex;

/** 2024! has 19,000 bits. Reducing a fraction takes time as the square of its denominator's. */
const BITS = { numerator: 20_000, denominator: 2100 };
const LARGEST_FACTORIAL = 2048;
/** Relative. Floats have 16 digits, of which a formula loses a few. */
const TOLERANCE = 1e-12;

const isExact = (x: Num): x is Fraction => x instanceof Fraction;
const bitsOf = (whole: bigint): number => whole.toString(16).length * 4;

export const exact = (value: string | number | bigint): Num => new Fraction(value);
export const [ZERO, ONE] = [exact(0), exact(1)];
export const CONSTANTS: ReadonlyMap<string, Num> = new Map([['π', Complex.PI], ['e', Complex.E], ['i', Complex.I]]);

export const isDefined = (x: Num): boolean => isExact(x) || !x.isNaN();
export const isZero = (x: Num): boolean => (isExact(x) ? x.n === 0n : x.isZero());

function float(x: Num): Complex {
  if (!isExact(x)) return x;
  const value = x.valueOf();
  return Number.isFinite(value) && (value !== 0 || isZero(x)) ? new Complex(value, 0) : Complex.NAN;
}

function bounded(x: Num): Num {
  const fits = isExact(x) ? bitsOf(x.n) <= BITS.numerator && bitsOf(x.d) <= BITS.denominator : x.isFinite();
  return fits ? x : Complex.NAN;
}

/** NaN for a number that is not real. */
export function real(x: Num): number {
  const { re, im } = float(x);
  return Math.abs(im) <= TOLERANCE * Math.abs(re) ? re : NaN;
}

/** A float within rounding of a whole number counts as that number. */
function wholeOf(x: Num): bigint | undefined {
  if (isExact(x)) return x.d === 1n ? x.s * x.n : undefined;
  const nearest = Math.round(real(x));
  return Math.abs(nearest) < 1e9 && areEqual(x, exact(nearest)) ? BigInt(nearest) : undefined;
}

/** Floats that cancel give 0, and not their rounding error. */
export function add(a: Num, b: Num): Num {
  if (isExact(a) && isExact(b)) return bounded(a.add(b));
  const sum = float(a).add(float(b));
  return sum.abs() <= TOLERANCE * float(a).abs() ? ZERO : bounded(sum);
}

export const subtract = (a: Num, b: Num): Num => add(a, b.neg());
export const multiply = (a: Num, b: Num): Num => bounded(isExact(a) && isExact(b) ? a.mul(b) : float(a).mul(float(b)));
export const divide = (a: Num, b: Num): Num => (isZero(b) ? Complex.NAN : multiply(a, bounded(b.inverse())));
export const areEqual = (a: Num, b: Num): boolean => (isExact(a) && isExact(b) ? a.equals(b) : isZero(subtract(a, b)));
export const absolute = (x: Num): Num => (isExact(x) ? x.abs() : new Complex(x.abs(), 0));

export function power(base: Num, exponent: Num): Num {
  if (!isDefined(base) || !isDefined(exponent)) return Complex.NAN;
  if (isZero(base)) return real(exponent) > 0 ? ZERO : Complex.NAN;
  const whole = wholeOf(exponent);
  if (isExact(base) && whole !== undefined) {
    const [{ s, n, d }, times] = [whole < 0n ? base.inverse() : base, whole < 0n ? -whole : whole];
    if (n === d) return exact(times % 2n === 0n ? 1n : s);
    const fits = (part: bigint, most: number): boolean => (part.toString(2).length - 1) * Number(times) <= most;
    return fits(n, BITS.numerator) && fits(d, BITS.denominator) ? bounded(new Fraction((s * n) ** times, d ** times)) : Complex.NAN;
  }
  const result = float(base).pow(float(exponent));
  return result.isZero() ? Complex.NAN : bounded(result);
}

/** An odd root of a negative number is the real one. */
export function root(index: Num, x: Num): Num {
  const isReal = real(x) < 0 && real(index) % 2 === 1;
  return isReal ? root(index, x.neg()).neg() : power(x, divide(ONE, index));
}

export function floor(x: Num): Num {
  if (isExact(x)) return x.floor();
  return Math.abs(real(x)) < 1e9 ? exact(wholeOf(x) ?? Math.floor(real(x))) : Complex.NAN;
}

/** n (n − 1) … (n − count + 1), by halves so that few of the products are long. */
function falling(n: Num, count: number): Num {
  if (count < 2) return count === 0 ? ONE : n;
  const half = count >> 1;
  return multiply(falling(n, half), falling(subtract(n, exact(half)), count - half));
}

const factorials = [1n];

export function factorial(x: Num): Num {
  const n = wholeOf(x);
  if (n === undefined || n < 0n || n > LARGEST_FACTORIAL) return Complex.NAN;
  while (factorials.length <= n) factorials.push(factorials.at(-1)! * BigInt(factorials.length));
  return exact(factorials[Number(n)]!);
}

export function binomial(top: Num, bottom: Num): Num {
  const [n, k] = [wholeOf(top), wholeOf(bottom)];
  if (k === undefined || k < 0n) return Complex.NAN;
  if (k <= 16n) return divide(falling(top, Number(k)), factorial(bottom));
  if (n === undefined) return Complex.NAN;
  const [all, chosen, left] = [n, k, n - k].map((whole) => wholeOf(factorial(exact(whole))));
  return all && chosen && left ? exact(all / chosen / left) : Complex.NAN;
}

export type FunctionName = `${'' | 'a'}${'sin' | 'cos' | 'tan' | 'cot' | 'sec' | 'csc'}` | `${'sin' | 'cos' | 'tan'}h` | 'log';

/** sin π is 0, and not its rounding error. */
export function apply(name: FunctionName, x: Num): Num {
  if (!isDefined(float(x))) return Complex.NAN;
  const result = float(x)[name]();
  return result.abs() < TOLERANCE && float(x).abs() > 0.5 ? ZERO : bounded(result);
}
