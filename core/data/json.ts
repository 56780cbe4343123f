// JSON as Python writes it and as people edit it: with NaN, integers of any length, comments and trailing commas.
import { InputError } from '../errors.js';

const STRING = String.raw`"[^"\\\n]*(?:\\.[^"\\\n]*)*"`;
const COMMENT = String.raw`\/\/.*|\/\*[^]*?(?:\*\/|$)`;
/** A string whose line ends before it does runs to there. Numbers and words are the last kind. */
const TOKEN = new RegExp(String.raw`${STRING}?|${COMMENT}|[{}[\],:\n]|[^\s"{}[\],:/]+`, 'g');
const LONG_INTEGER = /(?<![\d.])\d{16}/;

const isComment = (token: string): boolean => token.startsWith('/');

/** As the text of standard JSON. NaN and the infinities are absent values, as they are in Parquet. */
function standard(text: string, keepsDigits: boolean): string {
  const plain = text.replace(/^\s*```\w*\n|\n```\s*$/g, '').replace(TOKEN, (token) => {
    if (isComment(token)) return ' ';
    if (/^(NaN|-?Infinity)$/.test(token)) return 'null';
    return keepsDigits && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token;
  });
  return plain.replace(new RegExp(String.raw`${STRING}?|,(?=\s*(?:[}\]]|$))`, 'g'), (token) => (token === ',' ? ' ' : token));
}

/** With `keepsDigits`, an integer that a double cannot hold becomes the text of its digits, as it does in Parquet. */
export function parseJson(text: string, keepsDigits: boolean = false): unknown {
  if (keepsDigits && LONG_INTEGER.test(text)) return JSON.parse(standard(text, true));
  try {
    return JSON.parse(text);
  } catch {
    return JSON.parse(standard(text, false));
  }
}

/** The items of a list, or objects that follow one another, as text and with their lines. So a bad one spoils no other. */
export function itemsOf(text: string, file: string): { text: string; line: number }[] {
  const items: { text: string; line: number }[] = [];
  let [line, depth, start, startLine, isInList] = [1, 0, 0, 0, false];
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token === '\n' || isComment(token)) {
      line += token.split('\n').length - 1;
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
