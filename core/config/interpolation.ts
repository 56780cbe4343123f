// The grammar of OmegaConf's interpolations: `${key}`, `${.sibling}` and `${resolver:arguments}`. resolve.ts evaluates what it parses.
import { extentOf } from './limits.js';
import { isInterpolation, pathText, walk, type Key, type Node, type Path, type Scalar } from './node.js';
import { abridge, ConfigError, type Problem } from './problem.js';
import { mapKey, Scanner, TOKEN, typedWord, ValueError } from './scanner.js';

/** Literal text and nested interpolations, in order. */
export type Parts = readonly (string | Expression)[];

export type Expression =
  | { readonly kind: 'constant'; readonly value: Scalar }
  | { readonly kind: 'text'; readonly parts: Parts }
  | { readonly kind: 'list'; readonly items: readonly Expression[] }
  | { readonly kind: 'map'; readonly entries: readonly (readonly [Key, Expression])[] }
  | { readonly kind: 'reference'; readonly key: Parts }
  | { readonly kind: 'call'; readonly name: Parts; readonly args: readonly Expression[] };

const OPEN = /\$\{[ \t]*/y;
const KEY = /[^\\{}()[\]:. \t'"]+/y;
const NAME = /^[A-Za-z_][\w-]*$/;

function argumentsUntil(scanner: Scanner, close: RegExp, closeName: string): Expression[] {
  const isEmpty = (): boolean => scanner.sees(TOKEN.comma) || scanner.sees(close);
  return scanner.separated(close, closeName, () => (isEmpty() ? { kind: 'constant', value: '' } : element(scanner)));
}

/** What follows `${`. */
function interpolation(scanner: Scanner): Expression {
  const parts: (string | Expression)[] = [];
  const key = (): string | Expression => (scanner.take(OPEN) ? scanner.nested(() => interpolation(scanner)) : scanner.expect(KEY, 'a key'));
  const dots = scanner.take(/\.+/y);
  if (dots) parts.push(dots);
  if (!scanner.sees(/\[/y)) parts.push(key());
  for (;;) {
    if (scanner.take(/\./y)) parts.push('.', key());
    else if (scanner.take(/\[/y)) parts.push('[', key(), scanner.expect(/\]/y, '"]"'));
    else break;
  }
  const isName = !dots && parts.every((part) => typeof part !== 'string' || part === '.' || NAME.test(part));
  if (isName && scanner.take(TOKEN.colon)) return { kind: 'call', name: parts, args: argumentsUntil(scanner, TOKEN.closeMap, '}') };
  scanner.expect(TOKEN.closeMap, '"}"');
  return { kind: 'reference', key: parts };
}

/** Text up to `quote`, or to the end. Backslashes pair up only before `${` and before that quote. */
function textParts(scanner: Scanner, quote?: string): Parts {
  const parts: (string | Expression)[] = [];
  for (;;) {
    const plain = scanner.take(/[^\\$'"]+/y);
    if (plain) parts.push(plain);
    const backslashes = scanner.take(/\\*/y)!;
    const closes = quote !== undefined && scanner.text[scanner.position] === quote;
    if (!closes && !scanner.sees(OPEN)) {
      if (scanner.done && quote) scanner.unexpected(`a closing ${quote}`);
      const literal = backslashes + (scanner.take(/./sy) ?? '');
      if (literal === '') return parts;
      parts.push(literal);
      continue;
    }
    if (backslashes.length > 1) parts.push('\\'.repeat(Math.floor(backslashes.length / 2)));
    const marker = scanner.take(closes ? TOKEN.quote : OPEN)!;
    if (backslashes.length % 2 === 1) parts.push(marker);
    else if (closes) return parts;
    else parts.push(scanner.nested(() => interpolation(scanner)));
  }
}

function unquoted(scanner: Scanner): Expression {
  const parts = scanner.repeated('a value', () => {
    if (scanner.take(OPEN)) return scanner.nested(() => interpolation(scanner));
    return scanner.word() ?? scanner.take(TOKEN.colon) ?? scanner.take(/[ \t]+(?![ \t,\]}])/y);
  });
  const first = parts[0]!;
  if (parts.length > 1) return { kind: 'text', parts };
  return typeof first === 'string' ? { kind: 'constant', value: typedWord(first) } : first;
}

function element(scanner: Scanner): Expression {
  const quote = scanner.take(TOKEN.quote);
  if (quote) return { kind: 'text', parts: textParts(scanner, quote) };
  if (scanner.take(TOKEN.openList)) return { kind: 'list', items: argumentsUntil(scanner, TOKEN.closeList, ']') };
  if (!scanner.take(TOKEN.openMap)) return unquoted(scanner);
  return { kind: 'map', entries: scanner.separated(TOKEN.closeMap, '}', () => [mapKey(scanner), element(scanner)] as const) };
}

const MOST_CACHED = 10_000;
const parsed = new Map<string, Expression>();

/** A config value that contains `${`. A lone interpolation keeps its type; anything more is text. */
export function parseInterpolation(text: string): Expression {
  let expression = parsed.get(text);
  if (expression) return expression;
  try {
    const parts = textParts(new Scanner(text));
    expression = parts.length === 1 && typeof parts[0] === 'object' ? parts[0] : { kind: 'text', parts };
  } catch (error) {
    throw error instanceof ValueError
      ? new ValueError(error.message, 'quote an argument with special characters; write \\${ for a literal ${')
      : error;
  }
  if (parsed.size >= MOST_CACHED) parsed.clear();
  parsed.set(text, expression);
  return expression;
}

/** One resolver argument on its own, as `oc.decode` reads it. */
export function parseArgument(text: string): Expression {
  const scanner = new Scanner(text);
  const expression = element(scanner);
  return scanner.done ? expression : scanner.unexpected('the end');
}

/** The config value that resolves to exactly `text`. */
export function escapeInterpolation(text: string): string {
  return text.replace(/(?<!\\)(\\*)\$\{/g, '$1$1\\${');
}

/** Hydra parses each interpolation as it loads it, so a malformed one is an error even if a later layer replaces it. */
export function refuseMalformed(layers: readonly Node[], at: Path = []): void {
  const problems: Problem[] = [];
  for (const [path, { value, origin }] of layers.flatMap((layer) => walk(layer, at, (node) => extentOf(node).interpolates))) {
    try {
      if (isInterpolation(value)) parseInterpolation(value);
    } catch (error) {
      if (!(error instanceof ValueError)) throw error;
      problems.push({ origin, message: `${pathText(path)}: cannot resolve ${abridge(String(value))}: ${error.message}`, hint: error.hint });
    }
  }
  if (problems.length > 0) throw new ConfigError(problems);
}
