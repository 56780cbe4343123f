import { InputError, messageOf } from '../errors.js';
import { throwBadRow, type OnBadRow, type Row } from '../jsonl.js';
import { readUserText } from './text.js';

const DELIMITERS = [',', ';', '\t', '|'];

/** The one that the header has most of outside quotes. A header of one column has none, and then the file's name decides. */
function delimiterOf(text: string, file: string): string {
  const header = /^.*[^\s,;|].*$/m.exec(text.slice(0, 2 ** 16).replace(/"[^"]*"/g, 'x'))?.[0] ?? '';
  const count = (delimiter: string): number => header.split(delimiter).length;
  return DELIMITERS.reduce((best, other) => (count(other) > count(best) ? other : best), /\.tsv$/i.test(file) ? '\t' : ',');
}

function namesOf(cells: readonly string[], place: string): string[] {
  const names = cells.map((cell) => cell.trim());
  const twice = names.find((name, index) => name !== '' && names.indexOf(name) < index);
  if (twice !== undefined) throw new InputError(`${place}  has two columns named ${JSON.stringify(twice)}\n  rename one of them`);
  return names;
}

/** A header and rows of as many cells, all of them text. Empty rows are left out, and so is pandas' first column without a name. */
export async function* csvRows(file: string, onBadRow: OnBadRow = throwBadRow): AsyncGenerator<Row> {
  const { parse, CsvError } = await import('csv-parse/sync');
  const whole = (await readUserText(file)).replace(/\r\n?/g, '\n');
  // Excel's way to name the delimiter. Its line stays, empty, so that the others keep their numbers.
  const named = /^sep=(.)$/my.exec(whole);
  const text = whole.slice(named?.[0].length ?? 0);
  const delimiter = named?.[1] ?? delimiterOf(text, file);

  const records: { cells: string[]; line: number }[] = [];
  let next = 1;
  const keep = (cells: string[], { lines }: { lines: number }): null => {
    if (cells.some((cell) => cell.trim() !== '')) records.push({ cells, line: next });
    next = lines + 1;
    return null;
  };
  try {
    parse(text, { delimiter, record_delimiter: '\n', relax_column_count: true, on_record: keep });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const remedy = 'put a cell that holds a quote in quotes, with no space before them, and double the quotes inside it';
    throw new InputError(`${file}:${next}  is not valid CSV: ${messageOf(error)}\n  ${remedy}`);
  }

  const [header, ...rows] = records;
  const names = header ? namesOf(header.cells, `${file}:${header.line}`) : [];
  for (const { cells, line } of rows) {
    const place = `${file}:${line}`;
    const isStray = (cell: string, index: number): boolean => index > 0 && !names[index] && cell.trim() !== '';
    if (cells.length < names.findLastIndex(Boolean) + 1 || cells.some(isStray)) {
      const finding = `has ${cells.length} cells, but the header on line ${header!.line} names ${names.filter(Boolean).length}`;
      const remedy = `start the file with its header, and put a cell that holds ${JSON.stringify(delimiter)} in quotes`;
      onBadRow(new InputError(`${place}  ${finding}\n  ${remedy}`));
      continue;
    }
    const value = Object.fromEntries(names.flatMap((name, index) => (name ? [[name, cells[index]!]] : [])));
    yield { place, line, value, isText: true };
  }
}
