import { LIMITS } from './limits.js';
import type { Scalar } from './node.js';

/** What is wrong with one value. The caller knows where the value was written. */
export class ValueError extends Error {
  constructor(
    message: string,
    readonly hint?: string,
  ) {
    super(message);
  }
}

/** A cursor for the override and interpolation grammars. Patterns must be sticky. */
export class Scanner {
  position: number = 0;
  private depth = 0;

  constructor(readonly text: string) {}

  get done(): boolean {
    return this.position >= this.text.length;
  }

  take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.position;
    const match = pattern.exec(this.text)?.[0];
    if (match !== undefined) this.position += match.length;
    return match;
  }

  sees(pattern: RegExp): boolean {
    pattern.lastIndex = this.position;
    return pattern.test(this.text);
  }

  expect(pattern: RegExp, what: string): string {
    return this.take(pattern) ?? this.unexpected(what);
  }

  unexpected(what: string): never {
    const found = this.done ? 'the end' : JSON.stringify(String.fromCodePoint(this.text.codePointAt(this.position)!));
    throw new ValueError(`expected ${what} at character ${this.position + 1}, but found ${found}`);
  }

  nested<T>(parse: () => T): T {
    if (++this.depth > LIMITS.depth) throw new ValueError(`it is nested deeper than the limit of ${LIMITS.depth} levels`);
    const result = parse();
    this.depth--;
    return result;
  }

  /** Items between commas, up to and including `close`. */
  separated<T>(close: RegExp, closeName: string, item: () => T): T[] {
    const items: T[] = [];
    if (this.take(close) !== undefined) return items;
    do items.push(this.nested(item));
    while (this.take(TOKEN.comma));
    this.expect(close, `"," or "${closeName}"`);
    return items;
  }
}

/** The tokens that the two grammars share. */
export const TOKEN = {
  comma: /[ \t]*,[ \t]*/y,
  colon: /[ \t]*:[ \t]*/y,
  openList: /\[[ \t]*/y,
  closeList: /[ \t]*\]/y,
  openMap: /\{[ \t]*/y,
  closeMap: /[ \t]*\}/y,
  quote: /['"]/y,
  escape: /\\[\\()[\]{}:=, \t]/y,
  word: /[\w/\-+.%*@?|]+|\$(?!\{)|\\/y,
  /** Spaces inside unquoted text; those before punctuation belong to the punctuation. */
  space: /[ \t]+(?![ \t,:\]})]|$)/y,
} as const;

const DIGITS = '\\d(?:_?\\d)*';
const UNSIGNED = '(?:0|[1-9](?:_?\\d)*)';
const INT = new RegExp(`^[+-]?${UNSIGNED}$`);
const FLOAT = new RegExp(`^[+-]?(?:${UNSIGNED}\\.?|${UNSIGNED}?\\.${DIGITS})(?:e[+-]?${DIGITS})?$`, 'i');

/** What unquoted text means in an override or a resolver's argument. */
export function typedWord(text: string): Scalar {
  const lower = text.toLowerCase();
  if (lower === 'null') return null;
  if (lower === 'true' || lower === 'false') return lower === 'true';
  if (/^[+-]?inf$/.test(lower)) return lower.startsWith('-') ? -Infinity : Infinity;
  if (/^[+-]?nan$/.test(lower)) return NaN;
  if (INT.test(text)) return BigInt(text.replaceAll('_', ''));
  return FLOAT.test(text) ? Number(text.replaceAll('_', '')) : text;
}

/** The key of a `{key: value}` pair, with its colon. */
export function mapKey(scanner: Scanner): Exclude<Scalar, null> {
  let text = '';
  for (;;) {
    const piece = scanner.take(TOKEN.escape)?.slice(1) ?? scanner.take(TOKEN.word) ?? scanner.take(TOKEN.space);
    if (piece === undefined) break;
    text += piece;
  }
  if (text === '') scanner.unexpected('an unquoted key');
  scanner.expect(TOKEN.colon, '":"');
  const key = typedWord(text);
  if (key === null) throw new ValueError('null cannot be a key');
  return key;
}
