// JSON as Python reads and writes it, which is what chat templates were written for and models have seen. JavaScript's would round
// 9007199254740993, write 1.0 as 1 and 1e-05 as 0.00001, and move keys that are numbers to the front.
import { floatText, type Value } from '../../config/python.js';
import type { Json } from '../../base/json.js';

/** The source of a pattern for a JSON string. */
export const JSON_STRING = String.raw`"[^"\\]*(?:\\.[^"\\]*)*"`;
const STRING_OR_NUMBER = new RegExp(String.raw`${JSON_STRING}|-?\d[\d.eE+-]*`, 'g');

/** `json.loads`: an integer is a bigint, a float a number, and an object a Map. */
export function loads(text: string): Value {
  JSON.parse(text);
  // Every string and number goes through the parser as a string, behind a letter that tells which it was.
  const tagged = text.replace(STRING_OR_NUMBER, (token) => (token[0] === '"' ? `"s${token.slice(1)}` : `"n${token}"`));
  const untagged = (value: Json): Value => {
    if (Array.isArray(value)) return value.map(untagged);
    if (typeof value === 'string') return value[0] === 's' ? value.slice(1) : (/[.eE]/.test(value) ? Number : BigInt)(value.slice(1));
    if (typeof value !== 'object' || value === null) return value;
    return new Map(Object.entries(value).map(([key, item]) => [key.slice(1), untagged(item)]));
  };
  return untagged(JSON.parse(tagged) as Json);
}

/** A whole number becomes an integer. A Map is a Python value already. */
export function toPython(value: unknown): Value {
  if (typeof value === 'number') return Number.isSafeInteger(value) ? BigInt(value) : value;
  if (Array.isArray(value)) return value.map(toPython);
  if (typeof value !== 'object' || value === null || value instanceof Map) return (value ?? null) as Value;
  return new Map(Object.entries(value).flatMap(([key, item]) => (item === undefined ? [] : [[key, toPython(item)]])));
}

/** An integer that a double cannot hold becomes its digits. */
export function fromPython(value: Value): Json {
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (Array.isArray(value)) return value.map(fromPython);
  if (!(value instanceof Map)) return value as Json;
  return Object.fromEntries([...(value as Map<string, Value>)].map(([key, item]) => [key, fromPython(item)]));
}

export interface DumpOptions {
  readonly indent?: bigint | string | null;
  readonly separators?: readonly [item: string, key: string] | null;
  readonly sort_keys?: boolean;
  readonly ensure_ascii?: boolean;
}

/** All beyond ASCII, but for the marks of markup.ts. */
const NOT_ASCII = /[\u007f-\ufdcf\ufdd3-\uffff]/g;
const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** `json.dumps`, with `ensure_ascii` off by default, as in transformers' `tojson`. */
export function dumps(value: Value, options: DumpOptions = {}, margin = '\n'): string {
  if (typeof value === 'string') return options.ensure_ascii ? JSON.stringify(value).replace(NOT_ASCII, escaped) : JSON.stringify(value);
  if (typeof value === 'number' && Number.isFinite(value)) return floatText(value);
  if (typeof value !== 'object' || value === null) return String(value);
  const { indent, separators, sort_keys } = options;
  const [comma, colon] = separators ?? [indent == null ? ', ' : ',', ': '];
  const [inner, outer] = indent == null ? ['', ''] : [margin + (typeof indent === 'string' ? indent : ' '.repeat(Number(indent))), margin];
  const within = ([open, close]: string, items: readonly string[]): string =>
    items.length === 0 ? open! + close! : open + inner + items.join(comma + inner) + outer + close;
  if (Array.isArray(value)) return within('[]', value.map((item: Value) => dumps(item, options, inner)));
  const members = [...(value as Map<string, Value>)];
  if (sort_keys) members.sort(([a], [b]) => (a < b ? -1 : 1));
  return within('{}', members.map(([key, item]) => dumps(key, options) + colon + dumps(item, options, inner)));
}

/** As Python's `json.dumps` and a template's `tojson` write it, which is what models have seen. */
export function spacedJson(value: unknown): string {
  return dumps(toPython(value));
}
