// Reads the rows of a data file, with the reader for its ending.
import { stat } from 'node:fs/promises';
import { extname } from 'node:path';
import { InputError, messageOf } from 'recipe-rl';
import { csvRows } from './csv.js';
import { withPlainNames, type OnBadRow, type Row } from './fields.js';
import { jsonLinesOf, withLongIntegers } from './json.js';
import { parquetRows } from './parquet.js';

async function* jsonRows(file: string, onBadRow?: OnBadRow): AsyncGenerator<Row> {
  for await (const row of jsonLinesOf(file, onBadRow)) yield withLongIntegers(row);
}

const READERS: Readonly<Record<string, (file: string, onBadRow?: OnBadRow) => AsyncIterable<Row>>> = {
  '.jsonl': jsonRows,
  '.ndjson': jsonRows,
  '.json': jsonRows,
  '.csv': csvRows,
  '.tsv': csvRows,
  '.parquet': parquetRows,
};

export function holdsRows(file: string): boolean {
  return Object.hasOwn(READERS, extname(file).toLowerCase());
}

/** The rows of a data file, in the format that its name ends in. JSON Lines and Parquet are read a piece at a time. */
export async function* readRows(file: string, onBadRow?: OnBadRow): AsyncGenerator<Row> {
  const facts = await stat(file).catch((error: unknown) => {
    throw new InputError(`cannot read ${file}: ${messageOf(error)}\n  check the path; a relative one starts at ${process.cwd()}`);
  });
  if (facts.isDirectory()) throw new InputError(`${file} is a folder\n  name a file in it`);
  if (!holdsRows(file)) {
    const endings = Object.keys(READERS).join(', ');
    throw new InputError(`${file} is not named as a data file\n  its name must end in one of ${endings}; unpack a compressed file`);
  }
  for await (const row of READERS[extname(file).toLowerCase()]!(file, onBadRow)) yield withPlainNames(row);
}
