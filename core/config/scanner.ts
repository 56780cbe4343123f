// What the grammars of overrides and of interpolations share: a cursor, the tokens, and the types of unquoted words.
import { LIMITS } from './limits.js';
import type { Origin, Scalar } from './node.js';
import { fail } from './problem.js';

/** What is wrong with one value. The caller knows where the value was written. */
export class ValueError extends Error {
  constructor(
    message: string,
    readonly hint?: string,
  ) {
    super(message);
  }
}

/** Runs `work` on a value that was written at `origin`. */
export function locating<T>(origin: Origin, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw error instanceof ValueError ? fail(origin, error.message, error.hint) : error;
  }
}

/** Patterns must be sticky. */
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

  /** What `piece` takes, again and again. It must take something. */
  repeated<T>(what: string, piece: () => T | undefined): T[] {
    const pieces: T[] = [];
    for (let next = piece(); next !== undefined; next = piece()) pieces.push(next);
    return pieces.length > 0 ? pieces : this.unexpected(what);
  }

  /** An escaped character or a word of unquoted text. */
  word(): string | undefined {
    return this.take(TOKEN.escape)?.slice(1) ?? this.take(TOKEN.word);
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
  const text = scanner.repeated('an unquoted key', () => scanner.word() ?? scanner.take(TOKEN.space)).join('');
  scanner.expect(TOKEN.colon, '":"');
  const key = typedWord(text);
  if (key === null) throw new ValueError('null cannot be a key');
  return key;
}
