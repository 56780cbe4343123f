// A table as spreadsheets, pandas and people save it: any common delimiter, a title above the header, quotes that nobody doubled.
import type { CsvError, Options } from 'csv-parse/sync';
import takeWhile from 'lodash/takeWhile.js';
import { InputError } from 'recipe-rl';
import { throwBadRow, type OnBadRow, type Row } from './fields.js';
import { readUserText } from './read-file.js';

type Parse = (text: Buffer | string, options: Options) => unknown;

interface Cells {
  /** None where a quote is left open. */
  readonly cells: string[];
  readonly line: number;
}

const DELIMITERS = [',', ';', '\t', '|'];
/** A header is looked for in this many lines, and tried on the rows in this many. */
const [TITLE_LINES, TRIAL_LINES] = [20, 50];
/** What a column is called: a few words, or pandas' `Unnamed: 0`. */
const NAME = /^\s*(?:[\p{L}_#][^\s?!]*(?: [^\s?!]+){0,3})?\s*$/u;
/** Not one that may group thousands. */
const DECIMAL_COMMA = /^(?!-?[1-9]\d{0,2},\d{3}$)-?\d[\d.\s]*,\d+$/;
const OPEN_QUOTE = 'has a cell whose opening quote is not closed\n  put the whole cell in quotes, and double the quotes inside it';

const isFilled = (cell: string): boolean => cell.trim() !== '';

/** The one that the header has most of outside quotes. A header of one column has none, and then the file's name decides. */
function delimiterOf(header: string, file: string): string {
  const count = (delimiter: string): number => header.replace(/"[^"]*"/g, 'x').split(delimiter).length;
  const found = DELIMITERS.reduce((best, other) => (count(other) > count(best) ? other : best), /\.tsv$/i.test(file) ? '\t' : ',');
  return count(found) > 1 && count(`${found} `) === count(found) ? `${found} ` : found;
}

/**
 * The records from `lines[start]` on that are not empty. A quote within a cell is text. A cell that only begins with one would swallow
 * the lines up to the next quote, so a record of several lines must be strict CSV; if it is not, reading goes on at its second line.
 */
function recordsOf(parse: Parse, lines: readonly string[], start: number, delimiter: string): Cells[] {
  // Where the header has a space after each delimiter, a row may have one too.
  const strict = { delimiter: [...new Set([delimiter, delimiter[0]!])], record_delimiter: '\n', relax_column_count: true };
  const bytes = Buffer.from(lines.slice(start).join('\n'));
  const records: Cells[] = [];
  for (let [from, offset] = [start, 0]; ; ) {
    let next = from;
    const keep = (cells: string[], info: { lines: number }): null => {
      const end = from + info.lines;
      if (end > next + 1) parse(lines.slice(next, end).join('\n'), strict);
      if (cells.some(isFilled)) records.push({ cells, line: next + 1 });
      next = end;
      return null;
    };
    try {
      parse(bytes.subarray(offset), { ...strict, relax_quotes: true, on_record: keep });
      return records;
    } catch (error) {
      if (!/QUOTE/.test(String((error as CsvError).code))) throw error;
      records.push({ cells: [], line: next + 1 });
      while (from <= next) offset += Buffer.byteLength(lines[from++]!) + 1;
    }
  }
}

/** A cell for each name and none without one, except for pandas' index in the first column. */
function fits(cells: readonly string[], names: readonly string[]): boolean {
  const isStray = (cell: string, index: number): boolean => index > 0 && !isFilled(names[index] ?? '') && isFilled(cell);
  return cells.length > names.findLastIndex(isFilled) && !cells.some(isStray);
}

/** The first line with several names that most rows under it fit, or else the first line. Excel may name the delimiter above it. */
function headerOf(parse: Parse, lines: readonly string[], file: string): { start: number; delimiter: string } {
  const named = /^sep=(.)$/.exec(lines[0]!)?.[1];
  // After an odd number of quotes, a line may be part of a cell.
  const top = takeWhile(lines.slice(0, TITLE_LINES), (_, index) => index === 0 || lines[index - 1]!.split('"').length % 2 === 1);
  const candidates = top.flatMap((text, start) => {
    return /[^\s,;|"]/.test(text) && !(named && start === 0) ? { start, delimiter: named ?? delimiterOf(text, file) } : [];
  });
  const found = candidates.find(({ start, delimiter }, index) => {
    const [header, ...rows] = takeWhile(recordsOf(parse, lines.slice(0, TRIAL_LINES), start, delimiter), 'cells.length');
    if (!header || header.cells.filter(isFilled).length < 2 || /^# /.test(lines[start]!)) return false;
    const isForeign = /\.tsv$/i.test(file) && delimiter[0] !== '\t';
    if (index > 0 && (isForeign || !header.cells.every((cell) => NAME.test(cell)))) return false;
    return 2 * rows.filter(({ cells }) => fits(cells, header.cells)).length >= Math.max(1, rows.length);
  });
  return found ?? candidates[0] ?? { start: named ? 1 : 0, delimiter: named ?? ',' };
}

function namesOf({ cells, line }: Cells, file: string): string[] {
  const names = cells.map((cell) => cell.trim());
  const twice = names.find((name, index) => name !== '' && names.indexOf(name) < index);
  if (twice !== undefined) throw new InputError(`${file}:${line}  has two columns named ${JSON.stringify(twice)}\n  rename one of them`);
  return names;
}

function isTotals(cells: readonly string[]): boolean {
  const [label, ...others] = cells.filter(isFilled);
  return /^\s*(grand )?totals?:?\s*$/i.test(label!) && others.length > 0 && others.every((cell) => !/\p{L}/u.test(cell));
}

/** A header and rows of as many cells, all of them text. Empty rows are left out, and so is pandas' first column without a name. */
export async function* csvRows(file: string, onBadRow: OnBadRow = throwBadRow): AsyncGenerator<Row> {
  const parse = (await import('csv-parse/sync')).parse as Parse;
  const text = await readUserText(file);
  const lines = (text.startsWith('```') ? text.replace(/^.*|\n```\s*$/g, '') : text).split('\n');
  const { start, delimiter } = headerOf(parse, lines, file);
  const [header, ...rows] = recordsOf(parse, lines, start, delimiter);
  if (header?.cells.length === 0) throw new InputError(`${file}:${header.line}  ${OPEN_QUOTE}`);
  const names = header ? namesOf(header, file) : [];
  const hasDecimalCommas = delimiter[0] !== ',' && rows.some(({ cells }) => cells.some((cell) => DECIMAL_COMMA.test(cell)));
  for (const row of rows) {
    const { cells, line } = row;
    const place = `${file}:${line}`;
    // Files that were joined repeat their header.
    if (names.length > 1 && cells.length === names.length && cells.every((cell, index) => cell.trim() === names[index])) continue;
    if (cells.length === 0) {
      onBadRow(new InputError(`${place}  ${OPEN_QUOTE}`));
    } else if (!fits(cells, names)) {
      const finding = `has ${cells.length} cells, but the header on line ${header!.line} names ${names.filter(Boolean).length}`;
      const remedy = `start the file with its header, and put a cell that holds ${JSON.stringify(delimiter[0])} in quotes`;
      onBadRow(new InputError(`${place}  ${finding}\n  ${remedy}`));
    } else if (row === rows.at(-1) && isTotals(cells)) {
      onBadRow(new InputError(`${place}  looks like a row of totals\n  remove it; if it is data, move it up`));
    } else {
      const value = Object.fromEntries(names.flatMap((name, index) => (name ? [[name, cells[index]!]] : [])));
      yield { place, line, value, isText: true, hasDecimalCommas };
    }
  }
}
