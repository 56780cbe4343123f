// JSON as Python writes it and as people edit it: with NaN, integers of any length, comments and trailing commas.
import { InputError } from '../errors.js';
import type { Row } from '../jsonl.js';

/** If its line ends before it does, it runs to there. Lazy, since a repeated group would overflow the stack on a long text. */
const STRING = String.raw`"[^\n]*?(?:(?<!\\)(?:\\\\)*"|(?=\n)|$)`;
const COMMENT = String.raw`\/\/.*|\/\*[^]*?(?:\*\/|$)`;
/** Numbers and words are the last kind. */
const TOKEN = new RegExp(String.raw`${STRING}|${COMMENT}|[{}[\],:\n]|[^\s"{}[\],:/]+`, 'g');
const TRAILING_COMMA = new RegExp(String.raw`${STRING}|,(?=\s*(?:[}\]]|$))`, 'g');

const isComment = (token: string): boolean => token.startsWith('/');

/** NaN and the infinities are absent values, as they are in Parquet. */
function standard(text: string): string {
  return text
    .replace(/^\s*```\w*\n|\n```\s*$/g, '')
    .replace(TOKEN, (token) => (isComment(token) ? ' ' : /^(NaN|-?Infinity)$/.test(token) ? 'null' : token))
    .replace(TRAILING_COMMA, (token) => (token === ',' ? ' ' : token));
}

/** `source` is the text as standard JSON, with each number as it was written. */
export function parseJson(text: string): { value: unknown; source: string } {
  try {
    return { value: JSON.parse(text), source: text };
  } catch {
    const source = standard(text);
    return { value: JSON.parse(source), source };
  }
}

/** An integer that a double cannot hold becomes the text of its digits, as it does in Parquet. */
export function withLongIntegers(row: Row): Row {
  if (!/[:,[]\s*-?\d{16}/.test(row.source!)) return row;
  const isLong = (token: string): boolean => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  return { ...row, value: JSON.parse(row.source!.replace(TOKEN, (token) => (isLong(token) ? `"${token}"` : token))) };
}

/** The items of a list, or objects that follow one another, as text and with their lines. So a bad one spoils no other. */
export function itemsOf(text: string, file: string): { text: string; line: number }[] {
  const items: { text: string; line: number }[] = [];
  let [line, depth, start, startLine, isInList] = [1, 0, 0, 0, false];
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token === '\n' || isComment(token)) {
      line += token === '\n' ? 1 : token.split('\n').length - 1;
    } else if (depth === 0 && token === (isInList ? ']' : '[')) {
      isInList = !isInList;
    } else if (depth > 0 || token !== ',') {
      if (depth === 0) [start, startLine] = [index, line];
      depth = Math.max(0, depth + Number(token === '{' || token === '[') - Number(token === '}' || token === ']'));
      if (depth === 0) items.push({ text: text.slice(start, index + token.length), line: startLine });
    }
  }
  if (depth === 0 && !isInList) return items;
  const [where, what] = depth > 0 ? [startLine, 'the row that starts here'] : [line, 'the list'];
  throw new InputError(`${file}:${where}  is not JSON: ${what} is never closed\n  check its brackets, and that the file is whole`);
}
