// Reads the JSON that runs write. Each file, or each line, has a `format`, by which a later release is told from damage.
import { existsSync, readFileSync } from 'node:fs';
import { attempt, InputError } from './errors.js';
import { isJsonObject, tryParseJson } from './json.js';

/** What a later release wrote is neither guessed at nor taken for damage, which would have it written over. */
export function refuseLater(place: string, format: unknown, latest = 1): void {
  if (typeof format !== 'number' || format <= latest) return;
  throw new InputError(`${place} is in format ${format}, but this version reads format ${latest}\n  update recipe`);
}

/** Undefined if the file is missing or damaged. */
export function readRecord<T>(file: string, latest = 1): T | undefined {
  const record = attempt(() => JSON.parse(readFileSync(file, 'utf8')) as { format?: unknown } | null);
  refuseLater(file, record?.format, latest);
  return Number.isInteger(record?.format) && (record!.format as number) >= 1 ? (record as T) : undefined;
}

/** The objects of a JSON Lines file. A file that is missing, and a line that a kill cut short, give nothing. */
export function readLines<T>(file: string): T[] {
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
  const records = lines.map(tryParseJson).filter(isJsonObject);
  for (const record of records) refuseLater(file, record['format']);
  return records as T[];
}
