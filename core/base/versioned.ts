import { readFileSync } from 'node:fs';
import { InputError } from './errors.js';

/** What a later release wrote is neither guessed at nor taken for damage, which would have it written over. */
export function refuseLater(place: string, format: unknown, latest = 1): void {
  if (typeof format !== 'number' || format <= latest) return;
  throw new InputError(`${place} is in format ${format}, but this version reads format ${latest}\n  update recipe`);
}

/** A JSON file that a run wrote. Undefined if it is gone or spoilt. */
export function readRecord<T>(file: string, latest = 1): T | undefined {
  let record: { format?: unknown } | null;
  try {
    record = JSON.parse(readFileSync(file, 'utf8'));
  } catch {
    return undefined;
  }
  refuseLater(file, record?.format, latest);
  return Number.isInteger(record?.format) && (record!.format as number) >= 1 ? (record as T) : undefined;
}
