import sumBy from 'lodash/sumBy.js';
import { chunksOf, MOST_BYTES } from './data/chunks.js';
import { InputError, messageOf } from './errors.js';
import { isJsonObject } from './hub/folder.js';
import type { Json } from './train/types.js';

export interface Row {
  /** `file:line`, for an error about the row. */
  readonly place: string;
  /** From 1. */
  readonly line: number;
  readonly value: Readonly<Record<string, Json>>;
  /** It is a table's row, whose cells can hold a list only as text. */
  readonly isText?: boolean;
}

/** Gets each row that cannot be read. If it returns, reading goes on with the next. */
export type OnBadRow = (error: InputError) => void;

export const throwBadRow: OnBadRow = (error) => {
  throw error;
};

const NEWLINE = 0x0a;

/** Split as bytes, so that a file may be longer than a string can be, and bad UTF-8 has a line. */
async function* linesOf(file: string): AsyncGenerator<Buffer> {
  let pending: Buffer[] = [];
  try {
    for await (const chunk of chunksOf(file)) {
      let start = 0;
      for (let end = chunk.indexOf(NEWLINE); end >= 0; start = end + 1, end = chunk.indexOf(NEWLINE, start)) {
        yield Buffer.concat([...pending, chunk.subarray(start, end)]);
        pending = [];
      }
      pending.push(chunk.subarray(start));
      if (sumBy(pending, 'length') > MOST_BYTES) throw new Error(`a line is longer than the limit of ${MOST_BYTES / 1e6} MB`);
    }
  } catch (error) {
    throw new InputError(`cannot read ${file}: ${messageOf(error)}\n  check the path; a relative one starts at ${process.cwd()}`);
  }
  yield Buffer.concat(pending);
}

/** The objects of a UTF-8 JSON Lines file. Blank lines, CRLF and byte order marks are allowed; any other fault names its line. */
export async function* jsonLinesOf(file: string, onBadRow: OnBadRow = throwBadRow): AsyncGenerator<Row> {
  // It drops a byte order mark from every line, as files that were joined with `cat` need.
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let line = 0;
  for await (const bytes of linesOf(file)) {
    const place = `${file}:${++line}`;
    let value: unknown;
    try {
      const text = decoder.decode(bytes);
      if (text.trim() === '') continue;
      value = JSON.parse(text);
    } catch (error) {
      // UTF-16 without a byte order mark is valid UTF-8 with a zero in every other byte.
      if (!(error instanceof SyntaxError) || bytes.includes(0)) {
        throw new InputError(`${place}  is not UTF-8 text\n  save the file as UTF-8`);
      }
      onBadRow(new InputError(`${place}  is not JSON: ${error.message}\n  write one whole JSON object on each line`));
      continue;
    }
    if (isJsonObject(value)) yield { place, line, value: value as Row['value'] };
    else onBadRow(new InputError(`${place}  is not a JSON object\n  write one {…} on each line`));
  }
}

export async function readJsonLines(file: string): Promise<Row[]> {
  const rows: Row[] = [];
  for await (const row of jsonLinesOf(file)) rows.push(row);
  return rows;
}
