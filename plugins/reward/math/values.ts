// What an answer means. A formula is known by its values at fixed points, so (x + 1)² and x² + 2x + 1 are one, with no algebra.
import range from 'lodash/range.js';
import { Random } from 'recipe-rl';
import { Unreadable } from './latex.js';
import { divide, exact, isZero, subtract, type Num } from './numbers.js';

export interface Scalar {
  readonly kind: 'scalar';
  /** One value for each point, or just one for a constant. */
  readonly at: readonly Num[];
  /** A decimal may have been rounded, and a percentage also stands for its figure. */
  readonly written?: 'decimal' | 'percent';
  /** Of a numeral such as 101₂, which is otherwise known by its digits. */
  readonly base?: string;
}

/** `brackets` is such as `[)` for a tuple or an interval, `{}` for a set and empty for a bare list. Only the last two have no order. */
export interface Collection {
  readonly kind: 'collection';
  readonly brackets: string;
  readonly items: readonly Value[];
}

/** `difference` stands in this relation to 0. */
export interface Condition {
  readonly sign: string;
  readonly difference: Scalar;
}

export interface Relation {
  readonly kind: 'relation';
  readonly conditions: readonly Condition[];
  /** What it says of its unknown: 5 for x = 5, and (1, ∞) for x > 1. */
  readonly solution?: Value;
}

export type Value = Scalar | Collection | Relation | { readonly kind: 'word'; readonly word: string };

/** A relation's side. `isName` holds for such as x, a_n, f(x) and (x, y). */
export interface Side {
  readonly value: Value;
  readonly isName: boolean;
}

const POINTS = 12;

export const constant = (value: Num): Scalar => ({ kind: 'scalar', at: [value] });
export const word = (text: string): Value => ({ kind: 'word', word: text });
export const collection = (brackets: string, items: readonly Value[]): Collection => ({ kind: 'collection', brackets, items });
export const isSet = (value: Value): value is Collection => value.kind === 'collection' && ['', '{}'].includes(value.brackets);
export const membersOf = (value: Value): readonly Value[] => (isSet(value) ? value.items : [value]);

/** Whole at half of the points, for n! and ⌊n/3⌋, and of either sign at the others, which tells |x| from x. */
export function variable(name: string): Scalar {
  const random = new Random('variable', name);
  const wholes = random.shuffled(range(2, 10)).slice(0, POINTS / 2);
  const signs = [1, -1, ...random.shuffled([1, 1, -1, -1])];
  const fractions = signs.map((sign) => divide(exact(sign * (1000 + random.int(30_000))), exact(10_007)));
  return { kind: 'scalar', at: [...wholes.map(exact), ...fractions] };
}

export function pairsOf(a: Scalar, b: Scalar): [Num, Num][] {
  return range(Math.max(a.at.length, b.at.length)).map((point) => [a.at[point] ?? a.at[0]!, b.at[point] ?? b.at[0]!]);
}

export function combine(operation: (a: Num, b: Num) => Num, a: Value, b: Value = a): Scalar {
  if (a.kind !== 'scalar' || b.kind !== 'scalar') throw new Unreadable();
  return { kind: 'scalar', at: pairsOf(a, b).map((pair) => operation(...pair)) };
}

/** Of x < 1, 1 ≤ x or 0 < x < 1, whose signs all point upwards. */
function intervalOf(sides: readonly Side[], signs: readonly string[]): Value | undefined {
  const at = sides.findIndex(({ isName }) => isName);
  if (at < 0 || at > 1 || sides.length > at + 2 || !signs.every((sign) => '<≤'.includes(sign))) return undefined;
  const brackets = (signs[at - 1] === '≤' ? '[' : '(') + (signs[at] === '≤' ? ']' : ')');
  return collection(brackets, [sides[at - 1]?.value ?? word('-∞'), sides[at + 1]?.value ?? word('∞')]);
}

export function relation(sides: readonly Side[], signs: readonly string[]): Value {
  const [first, last] = [sides[0]!, sides.at(-1)!];
  if (signs.length === 0) return first.value;
  if (signs.every((sign) => '>≥'.includes(sign))) {
    return relation(sides.toReversed(), signs.map((sign) => (sign === '>' ? '<' : '≤')).reverse());
  }
  if (signs.join() === '∈' && first.isName) return last.value;
  // What follows ≈ only rounds what stands before it.
  if (signs.at(-1) === '≈' && !sides.at(-2)!.isName) return relation(sides.slice(0, -1), signs.slice(0, -1));
  const isEquation = signs.every((sign) => '=≈'.includes(sign));
  const [ends, between] = isEquation ? [[first, last], ['=']] : [sides, signs];
  const conditions = between.flatMap((sign, at): Condition[] => {
    const [left, right] = [ends[at]!.value, ends[at + 1]!.value];
    return left.kind === 'scalar' && right.kind === 'scalar' ? [{ sign, difference: combine(subtract, left, right) }] : [];
  });
  // An equation that always holds, such as 2 + 3 = 5, only restates its value.
  if (isEquation && conditions[0]?.difference.at.every(isZero)) return last.value;
  const solution = !isEquation ? intervalOf(sides, signs) : first.isName ? last.value : undefined;
  if (conditions.length < between.length && !solution) throw new Unreadable();
  return { kind: 'relation', conditions: conditions.length < between.length ? [] : conditions, solution };
}
