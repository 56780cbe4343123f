// Keeps a message from forging the chat's structure. A special token that a text spells is escaped before the template runs, so every
// special token in the rendered string is the template's own. The template still sees the real text, which it may trim or search.
import type { Value } from '../../config/python.js';
import { anyOf, stripBetween, type AddedToken } from './tokenizer.js';

/** A part of a rendered chat. A `sampled` piece stands for the ids of the message with that index. */
export type Piece = { kind: 'text'; text: string } | { kind: 'special'; id: number } | { kind: 'sampled'; message: number };

// Unicode noncharacters, which a template passes through like any letter: OPEN, a number, CLOSE.
const OPEN_CHARACTER = '\uFDD0';
const OPEN_SAMPLED = '\uFDD1';
const CLOSE = '\uFDD2';
const ESCAPED = new RegExp(`${OPEN_CHARACTER}(\\d+)${CLOSE}`, 'g');

/** Gives a function that hides the first character of each of `tokens` that a text spells. */
export function hiding(tokens: readonly AddedToken[]): (text: string) => string {
  const unsafe = new RegExp(`(?=${anyOf(tokens)})[^]|[${OPEN_CHARACTER}${OPEN_SAMPLED}]`, 'g');
  return (text) => text.replace(unsafe, (character) => `${OPEN_CHARACTER}${character.charCodeAt(0)}${CLOSE}`);
}

/** Changes every string in a value, keys included. */
export function mapStrings(value: Value, change: (text: string) => string): Value {
  if (typeof value === 'string') return change(value);
  if (Array.isArray(value)) return value.map((item: Value) => mapStrings(item, change));
  if (!(value instanceof Map)) return value;
  return new Map([...(value as Map<string, Value>)].map(([key, item]) => [change(key), mapStrings(item, change)]));
}

export function unescape(text: string): string {
  return text.replace(ESCAPED, (_, code: string) => String.fromCharCode(Number(code)));
}

export class Markup {
  private readonly specials: ReadonlyMap<string, AddedToken>;
  /** Hides every special token that a text spells. */
  readonly text: (text: string) => string;
  private readonly separator: RegExp;

  constructor(readonly specialTokens: readonly AddedToken[]) {
    const special = anyOf(specialTokens);
    this.specials = new Map(specialTokens.map((token) => [token.content, token]));
    this.text = hiding(specialTokens);
    this.separator = new RegExp(`(${special}|${OPEN_SAMPLED}\\d+${CLOSE})`);
  }

  sampled(message: number): string {
    return `${OPEN_SAMPLED}${message}${CLOSE}`;
  }

  parse(rendered: string): Piece[] {
    const pieces: Piece[] = [];
    // Text and separators alternate.
    const parts = rendered.split(this.separator);
    for (let i = 0; i < parts.length; i += 2) {
      const separator = parts[i + 1];
      const special = this.specials.get(separator ?? '');
      const text = stripBetween(this.specials.get(parts[i - 1] ?? ''), unescape(parts[i]!), special);
      if (text !== '') pieces.push({ kind: 'text', text });
      if (special) pieces.push({ kind: 'special', id: special.id });
      else if (separator) pieces.push({ kind: 'sampled', message: Number(separator.slice(1, -1)) });
    }
    return pieces;
  }
}

/** The special token that follows `pieces[index]`, white space aside. */
export function nextSpecial(pieces: readonly Piece[], index: number): { index: number; id: number } | undefined {
  const next = pieces[index + 1];
  if (next?.kind === 'special') return { index: index + 1, id: next.id };
  return next?.kind === 'text' && next.text.trim() === '' ? nextSpecial(pieces, index + 1) : undefined;
}
