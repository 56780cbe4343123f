// Rows from JSON and JSON Lines, as Python writes them and as people edit them: with NaN, integers of any length, comments and trailing
// commas.
import { isUtf8 } from 'node:buffer';
import sumBy from 'lodash/sumBy.js';
import { InputError, messageOf } from 'recipe-rl';
import { isJsonObject } from 'recipe-rl/experimental';
import { chunksOf, MOST_BYTES } from './read-file.js';
import { throwBadRow, type OnBadRow, type Row } from './fields.js';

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

const NEWLINE = 0x0a;
const NOT_TEXT = 'is not UTF-8 text\n  save the file as UTF-8';
/** Blank, a comment, or the fence of a Markdown code block. */
const NO_ROW = /^\s*(?:$|\/\/|#|```)/;
/** The first line of a list, or of an indented object. */
const OPENS_DOCUMENT = /^\s*(?:\[|\{\s*$|\/\*)/;

/** Split as bytes, so that a file may be longer than a string can be. A line that is not UTF-8 is undefined. */
async function* linesOf(file: string): AsyncGenerator<(string | undefined)[]> {
  // It drops a byte order mark from every line, as files that were joined with `cat` need.
  const decoder = new TextDecoder();
  const decoded = (bytes: Uint8Array): (string | undefined)[] =>
    isUtf8(bytes) && !bytes.includes(0) ? decoder.decode(bytes).trimEnd().split('\r') : [undefined];
  let pending: Uint8Array[] = [];
  try {
    for await (const chunk of chunksOf(file)) {
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; start = end + 1, end = chunk.indexOf(NEWLINE, start)) {
        yield decoded(Buffer.concat([...pending, chunk.subarray(start, end)]));
        pending = [];
      }
      pending.push(chunk.subarray(start));
      if (sumBy(pending, 'length') > MOST_BYTES) throw new Error(`a line is longer than the limit of ${MOST_BYTES / 1e6} MB`);
    }
  } catch (error) {
    throw new InputError(`cannot read ${file}: ${messageOf(error)}\n  check the path; a relative one starts at ${process.cwd()}`);
  }
  yield decoded(Buffer.concat(pending));
}

interface RowText extends Pick<Row, 'place' | 'line'> {
  readonly text: string | undefined;
}

/** The first line that holds something tells the layout, whatever the file's name says. Only a document is held whole. */
async function* rowTextsOf(file: string): AsyncGenerator<RowText> {
  const document: string[] = [];
  let [line, characters] = [0, 0];
  let isDocument: boolean | undefined;
  for await (const texts of linesOf(file)) {
    for (const text of texts) {
      const place = `${file}:${++line}`;
      const isRow = text === undefined || !NO_ROW.test(text);
      if (isRow) isDocument ??= OPENS_DOCUMENT.test(text ?? '');
      if (isDocument === false) {
        if (isRow) yield { place, line, text };
        continue;
      }
      if (text === undefined) throw new InputError(`${place}  ${NOT_TEXT}`);
      document.push(isRow ? text : '');
      if ((characters += text.length + 1) <= MOST_BYTES) continue;
      throw new InputError(`${file} is larger than the limit of ${MOST_BYTES / 1e6} MB\n  write it as JSON Lines, one object on each line`);
    }
  }
  const items = itemsOf(document.join('\n'), file);
  const isOneLine = items[0]?.line === items.at(-1)?.line;
  for (const [index, item] of items.entries()) yield { ...item, place: `${file}:${item.line}${isOneLine ? ` (item ${index + 1})` : ''}` };
}

function rowOf({ place, line, text }: RowText): Row | InputError {
  if (text === undefined) return new InputError(`${place}  ${NOT_TEXT}`);
  try {
    const { value, source } = parseJson(text);
    if (isJsonObject(value)) return { place, line, value: value as Row['value'], source };
    return new InputError(`${place}  is not a JSON object\n  write each row as {…}`);
  } catch (error) {
    return new InputError(`${place}  is not JSON: ${messageOf(error)}\n  write one whole JSON object on each line, or a list of objects`);
  }
}

/** The objects of a file of JSON Lines, or of a JSON list. */
export async function* jsonLinesOf(file: string, onBadRow: OnBadRow = throwBadRow): AsyncGenerator<Row> {
  for await (const text of rowTextsOf(file)) {
    const row = rowOf(text);
    if (row instanceof InputError) onBadRow(row);
    else yield row;
  }
}
