// A checkpoint's record of the tasks that its weights have trained on, in its own stage and in all behind it.
import { join } from 'node:path';
import { writeAtomically } from '../files.js';
import { readRecord } from './format.js';

export const TRAINED_ON = 'trained_on.json';

export function writeTrainedOn(dir: string, keys: ReadonlySet<string>): void {
  writeAtomically(join(dir, TRAINED_ON), `${JSON.stringify({ format: 1, keys: [...keys].sort() })}\n`);
}

/** Undefined for a published model, and for a checkpoint of the first release. */
export function readTrainedOn(dir: string): readonly string[] | undefined {
  return readRecord<{ keys: string[] }>(join(dir, TRAINED_ON))?.keys;
}
