// Whether a reply's answer equals the expected one: by spelling, or else by value.
import type { Answer } from 'recipe-rl/plugins/shared/data/answers.js';
import { valueOf } from './evaluate.js';
import { finalAnswer, LONGEST_ANSWER } from './final-answer.js';
import { tidied, tokensOf, Unreadable } from './latex.js';
import { areEqual, divide, exact, isDefined, isZero, multiply, real, type Num } from './numbers.js';
import { combine, constant, isSet, membersOf, pairsOf, type Condition, type Scalar, type Value } from './values.js';

/** To six decimals, as math-verify rounds. Two small numbers do not agree merely by both rounding to 0. */
function roundAlike(a: Num, b: Num): boolean {
  const [x, y] = [real(a), real(b)];
  return Math.abs(x) < 1e9 && Math.round(x * 1e6) === Math.round(y * 1e6) && Math.abs(x - y) <= 1e-3 * Math.abs(x);
}

/** At the points where both are defined, which must be a quarter of all. */
function definedPairs(a: Scalar, b: Scalar): [Num, Num][] {
  const all = pairsOf(a, b);
  const defined = all.filter((pair) => pair.every(isDefined));
  return 4 * defined.length >= all.length ? defined : [];
}

function sameScalars(a: Scalar, b: Scalar): boolean {
  if (a.base && b.base && a.base !== b.base) return false;
  const pairs = definedPairs(a, b);
  const mayBeRounded = a.written === 'decimal' || b.written === 'decimal';
  if (pairs.length > 0 && pairs.every((pair) => areEqual(...pair) || (mayBeRounded && roundAlike(...pair)))) return true;
  if ((a.written === 'percent') === (b.written === 'percent')) return false;
  const [percentage, other] = a.written === 'percent' ? [a, b] : [b, a];
  // 0.27% for 0.27 is a slip, where 27% for 27 is not.
  return Math.abs(real(other.at[0]!)) >= 1 && sameScalars(combine(multiply, percentage, constant(exact(100))), other);
}

/** One is a constant multiple of the other, and for an inequality a positive one. */
function sameConditions(a: Condition, b: Condition): boolean {
  const ratios = definedPairs(a.difference, b.difference).flatMap((pair) => (pair.every(isZero) ? [] : divide(...pair)));
  if (a.sign !== b.sign || ratios.length < 2 || isZero(ratios[0]!)) return false;
  return ratios.every((ratio) => areEqual(ratio, ratios[0]!)) && ('=≠'.includes(a.sign) || real(ratios[0]!) > 0);
}

/** Each pair is compared once, or nested sets would cost twice as much at every level. */
function sameMembers<T>(some: readonly T[], others: readonly T[], equal: (a: T, b: T) => boolean): boolean {
  const table = some.map((one) => others.map((other) => equal(one, other)));
  return table.every((row) => row.includes(true)) && others.every((_, column) => table.some((row) => row[column]));
}

function same(a: Value, b: Value): boolean {
  if (a.kind === 'relation' && b.kind === 'relation' && a.conditions.length > 0 && b.conditions.length > 0) {
    return sameMembers(a.conditions, b.conditions, sameConditions);
  }
  if (a.kind === 'collection' && b.kind === 'collection' && !(isSet(a) && isSet(b))) {
    // A tuple may be given without its brackets.
    const isAlike = a.brackets === b.brackets || a.brackets + b.brackets === '()';
    if (isAlike && a.items.length === b.items.length) return a.items.every((item, at) => same(item, b.items[at]!));
  }
  const isSolvedBySet = [a, b].some((value) => value.kind === 'relation' && value.solution && isSet(value.solution));
  if ((isSet(a) || isSet(b)) && !isSolvedBySet) return sameMembers(membersOf(a), membersOf(b), same);
  if (a.kind === 'relation') return a.solution !== undefined && same(a.solution, b);
  if (b.kind === 'relation') return same(b, a);
  if (a.kind === 'word' && b.kind === 'word') return a.word === b.word;
  return a.kind === 'scalar' && b.kind === 'scalar' && sameScalars(a, b);
}

/** `\text{(B)}` is `B`. Words lose their case, which a single letter keeps. */
function spelling(latex: string): string {
  const bare = latex.replace(/\\text\s*\{([^{}]*)\}/g, '$1').replace(/\\(?:left|right)\b|\s|\.$/g, '').replace(/\((\p{L})\)/gu, '$1');
  return /^\p{L}{2,}$/u.test(bare) ? bare.toLowerCase() : bare;
}

/** Read as products, "lemon" and "melon" would be equal, and so would "no" and "on", and the orders ABC and ACB. */
const isProse = (latex: string): boolean => /^[\p{L} ]*\p{L}{4}[\p{L} ]*$|^[A-Z]{3}$|^(?:[Yy]es|[Nn]o|[Oo]dd)$/u.test(latex);

function areEquivalent(given: string, expected: string): boolean {
  if (given.length > LONGEST_ANSWER || expected.length > LONGEST_ANSWER) return false;
  const [one, other] = [tidied(given), tidied(expected)];
  if (spelling(one) === spelling(other)) return spelling(one) !== '';
  if (isProse(one) || isProse(other)) return false;
  try {
    const [some, others] = [tokensOf(one), tokensOf(other)];
    return some.join(' ') === others.join(' ') || same(valueOf(some), valueOf(others));
  } catch (error) {
    if (error instanceof Unreadable) return false;
    throw error;
  }
}

/** `answer` may be a worked solution, which is read as a reply is. */
export function isCorrect(reply: string, answer: Answer): boolean {
  const plain = typeof answer === 'number' && answer.toLocaleString('en-US', { maximumSignificantDigits: 17, useGrouping: false });
  return areEquivalent(finalAnswer(reply).trim(), plain || finalAnswer(String(answer)).trim());
}
