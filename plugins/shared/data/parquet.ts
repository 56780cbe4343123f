// Rows from a Parquet file, as the JSON values that were written to it.
import { isUtf8 } from 'node:buffer';
import type { SchemaElement, SchemaTree } from 'hyparquet';
import { InputError, messageOf, type Json } from 'recipe-rl';
import type { Row } from './fields.js';

const PER_MILLISECOND = { MILLIS: 1, MICROS: 1e3, NANOS: 1e6 };

/** The number that was written: a float32's 0.1 widens to 0.10000000149011612, and a decimal's division leaves a like error. */
function asWritten(value: number, { type, scale }: SchemaElement): number {
  for (let digits = 1; type === 'FLOAT' && digits <= 9; digits++) {
    if (Math.fround(Number(value.toPrecision(digits))) === value) return Number(value.toPrecision(digits));
  }
  return scale ? Number(value.toPrecision(15)) : value;
}

/** A list's or a map's values lie two levels below it. */
function itemsOf(column: SchemaTree): SchemaTree {
  if (!['LIST', 'MAP'].includes(column.element.converted_type ?? '')) return column;
  const repeated = column.children[0]!;
  return column.element.converted_type === 'MAP' || repeated.children.length === 1 ? repeated.children.at(-1)! : repeated;
}

/** An integer that a double cannot hold becomes its digits, a date or a time its ISO text, and bytes that are not text a data URL. */
function plain(value: unknown, column: SchemaTree): Json {
  const { logical_type: logical, converted_type: converted } = column.element;
  if (value === null || value === undefined) return null;
  if (Array.isArray(value)) return value.map((item) => plain(item, itemsOf(column)));
  if (logical?.type === 'TIME') return new Date(Number(value) / PER_MILLISECOND[logical.unit]).toJSON().replace(/.*T|(\.000)?Z/g, '');
  if (typeof value === 'bigint') return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
  if (typeof value === 'number') return Number.isFinite(value) ? asWritten(value, column.element) : null;
  if (typeof value !== 'object') return value as Json;
  if (value instanceof Date) return converted === 'DATE' ? value.toJSON().slice(0, 10) : value.toJSON();
  if (value instanceof Uint8Array) return isUtf8(value) ? Buffer.from(value).toString() : dataUrlOf(value);
  const fieldOf = (name: string): SchemaTree => column.children.find(({ element }) => element.name === name) ?? itemsOf(column);
  // A column's structs share one schema, so each is padded with the others' keys, as nulls. A row and a map have only their own.
  const isPadded = column.path.length > 0 && converted !== 'MAP';
  const entries = Object.entries(value).filter(([, item]) => item != null || !isPadded);
  return Object.fromEntries(entries.map(([name, item]) => [name, plain(item, fieldOf(name))]));
}

function dataUrlOf(bytes: Uint8Array): string {
  return `data:;base64,${Buffer.from(bytes).toString('base64')}`;
}

/** One row group is held at a time. A row's `line` is its number, from 1. */
export async function* parquetRows(path: string): AsyncGenerator<Row> {
  const { asyncBufferFromFile, parquetMetadataAsync, parquetReadObjects, parquetSchema } = await import('hyparquet');
  const { compressors } = await import('hyparquet-compressors');
  const refuse = (error: unknown): never => {
    throw new InputError(`${path} cannot be read as Parquet: ${messageOf(error)}\n  check that it is whole, and not a Git LFS pointer`);
  };
  const file = await asyncBufferFromFile(path).catch(refuse);
  const metadata = await parquetMetadataAsync(file).catch(refuse);
  const columns = parquetSchema(metadata);
  let line = 0;
  for (const group of metadata.row_groups) {
    const range = { rowStart: line, rowEnd: line + Number(group.num_rows) };
    for (const row of await parquetReadObjects({ file, metadata, compressors, utf8: false, ...range }).catch(refuse)) {
      yield { place: `${path} (row ${++line})`, line, value: plain(row, columns) as Row['value'] };
    }
  }
}
