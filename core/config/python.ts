// Python's way to print, compare and test values. Hydra's results depend on it: `${flag}` in a text gives `True`.
import { isList, isMap, type Key, type Node, type Origin, type Scalar } from './node.js';

/** A value without origins, as the two grammars produce it. */
export type Value = Scalar | readonly Value[] | ReadonlyMap<Key, Value>;

export function valueOf(node: Node): Value {
  if (isMap(node)) return new Map([...node.value].map(([key, child]) => [key, valueOf(child)]));
  return isList(node) ? node.value.map(valueOf) : (node.value as Scalar);
}

export function nodeOf(value: Value, origin: Origin): Node {
  if (value instanceof Map) return { value: new Map([...value].map(([key, child]) => [key, nodeOf(child, origin)])), origin };
  return { value: Array.isArray(value) ? value.map((item) => nodeOf(item, origin)) : (value as Scalar), origin };
}

/** Python's `repr` of a float: positional from 1e-4 up to 1e16, and never without a point or an exponent. */
export function floatText(value: number): string {
  if (Number.isNaN(value)) return 'nan';
  if (!Number.isFinite(value)) return value > 0 ? 'inf' : '-inf';
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0.0';
  const size = Math.abs(value);
  if (size < 1e-4 || size >= 1e16) return value.toExponential().replace(/(?<=e[+-])\d$/, '0$&');
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

const ESCAPES = new Map([
  ['\\', '\\\\'],
  ['\n', '\\n'],
  ['\r', '\\r'],
  ['\t', '\\t'],
  [' ', ' '],
]);

function escapeCharacter(character: string): string {
  const code = character.codePointAt(0)!;
  const [letter, width] = code < 0x100 ? ['x', 2] : code < 0x10000 ? ['u', 4] : ['U', 8];
  return ESCAPES.get(character) ?? `\\${letter}${code.toString(16).padStart(width, '0')}`;
}

/** Python's `repr`. */
export function represent(value: Value): string {
  if (typeof value !== 'string') return spell(value);
  const quote = value.includes("'") && !value.includes('"') ? '"' : "'";
  return quote + value.replace(/[\\\p{C}\p{Z}]/gu, escapeCharacter).replaceAll(quote, `\\${quote}`) + quote;
}

/** Python's `str`. */
export function spell(value: Value): string {
  if (value === null) return 'None';
  if (typeof value === 'boolean') return value ? 'True' : 'False';
  if (typeof value === 'number') return floatText(value);
  if (Array.isArray(value)) return `[${value.map(represent).join(', ')}]`;
  if (value instanceof Map) return `{${[...value].map(([key, child]) => `${represent(key)}: ${represent(child)}`).join(', ')}}`;
  return String(value);
}

/** Booleans count as the ints 0 and 1. */
export function numberOf(value: unknown): bigint | number | undefined {
  if (typeof value === 'boolean') return BigInt(value);
  return typeof value === 'bigint' || typeof value === 'number' ? value : undefined;
}

/** Python's `==`. */
export function equal(a: Value | undefined, b: Value | undefined): boolean {
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => equal(item, b[i]));
  if (a instanceof Map && b instanceof Map) return a.size === b.size && [...a].every(([key, child]) => equal(child, b.get(key)));
  const [x, y] = [numberOf(a), numberOf(b)];
  return x !== undefined && y !== undefined ? x <= y && x >= y : a === b;
}

/** By code point, which is also the order of UTF-8 bytes; `<` on strings compares UTF-16 units. */
export function compareText(a: string, b: string): number {
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

/** Python's order; undefined for values that have none. */
export function compare(a: unknown, b: unknown): number | undefined {
  if (typeof a === 'string' && typeof b === 'string') return compareText(a, b);
  if (Array.isArray(a) && Array.isArray(b)) {
    const first = a.findIndex((item, i) => i < b.length && !equal(item, b[i]));
    return first < 0 ? a.length - b.length : compare(a[first], b[first]);
  }
  const [x, y] = [numberOf(a), numberOf(b)];
  return x === undefined || y === undefined ? undefined : Number(x > y) - Number(x < y);
}

export function truthy(value: Value): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return value instanceof Map ? value.size > 0 : Boolean(value) || Number.isNaN(value);
}
