import { isJsonObject } from '../hub/folder.js';
import type { Row } from '../jsonl.js';
import type { Json } from '../train/types.js';

const ASCII_PUNCTUATION = /[!-/:-@[-`{-~]/g;
/** Python's `\b(a|an|the)\b`. JavaScript's `\b` knows only ASCII letters, and would find an article in "aérea". */
const ARTICLE = /(?<![\p{L}\p{N}])(?:a|an|the)(?![\p{L}\p{N}])/gu;
/** What Python's `str.split` splits at. */
// eslint-disable-next-line no-control-regex
const SPACE = /[\p{White_Space}\x1c-\x1f]+/u;

/** How pandas writes 8 in a column that has a gap, and how a spreadsheet writes a long number. */
const MACHINE_NUMBER = /^-?(?:\d{1,15}\.0|\d(?:\.\d{1,14})?E[+-]\d\d)$/i;
/** As most of Europe writes it: 1.234,5 or 1 234,5. */
const COMMA_NUMBER = /^-?(?:\d+|[1-9]\d{0,2}(?:[.\s]\d{3})+)(?:,\d+)?$/;

/** A table cannot tell the texts `8.0` and `1,5` from the numbers 8 and 1.5, so such a cell stands for both. */
function readingsOf(cell: string, hasDecimalCommas: boolean = false): string[] {
  const text = cell.trim();
  if (hasDecimalCommas && /\d\D/.test(text) && COMMA_NUMBER.test(text)) return [cell, text.replace(/[.\s]/g, '').replace(',', '.')];
  if (!MACHINE_NUMBER.test(text)) return [cell];
  return [cell, Number(text).toLocaleString('en-US', { useGrouping: false, maximumSignificantDigits: 15 })];
}

/**
 * The answers that a field's value stands for. verl's `ground_truth` may be a struct: Search-R1's `{target: […]}` only wraps its
 * answers, and any other is one answer, as JSON.
 */
export function answersIn(value: Json, { isText, hasDecimalCommas }: Row): Json[] {
  if (isText && typeof value === 'string') return readingsOf(value, hasDecimalCommas);
  return ([value].flat() as Json[]).flatMap((item): Json[] => {
    // A chat's message is no answer: it stays a struct, which the caller refuses.
    if (!isJsonObject(item) || ('role' in item && 'content' in item)) return [item];
    const keys = Object.keys(item);
    if (keys.length === 0) return [];
    return keys.join() === 'target' ? ([item.target].flat() as Json[]) : [JSON.stringify(item)];
  });
}

export function wordsOf(text: string): string[] {
  return text.split(SPACE).filter((word) => word !== '');
}

/** SQuAD's normal form: lower case, without ASCII punctuation or English articles, and with single spaces. */
export function normalizeAnswer(text: string): string {
  return wordsOf(text.toLowerCase().replace(ASCII_PUNCTUATION, '').replace(ARTICLE, ' ')).join(' ');
}

/** From the most lenient. An answer such as "A" or "+" has an empty normal form, which would equal that of every other such text. */
const FORMS: readonly ((text: string) => string)[] = [
  normalizeAnswer,
  (text) => wordsOf(text.toLowerCase().replace(ASCII_PUNCTUATION, '')).join(' '),
  (text) => wordsOf(text.toLowerCase()).join(' '),
];

/** SQuAD's exact match, in the first form that leaves something of the answer. A blank answer matches nothing. */
export function exactMatch(prediction: string, answers: readonly string[]): boolean {
  return answers.some((answer) => {
    const form = FORMS.find((each) => each(answer) !== '');
    return form !== undefined && form(prediction.normalize()) === form(answer.normalize());
  });
}

/** What the last `<tag>…</tag>` of a text holds, trimmed. */
export function lastSpan(text: string, tag: string): string | undefined {
  const [open, close] = [`<${tag}>`, `</${tag}>`];
  let span: string | undefined;
  for (let start = text.indexOf(open); start >= 0; ) {
    const end = text.indexOf(close, start);
    if (end < 0) break;
    span = text.slice(start + open.length, end).trim();
    start = text.indexOf(open, end);
  }
  return span;
}
