import { InputError, messageOf } from '../../base/errors.js';
import { createFile } from '../../base/files.js';

/** Writes a conversion's result to a new file: one that exists may hold the user's edits. */
export function writeNew(file: string, text: string): void {
  try {
    createFile(file, text);
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === 'EEXIST' && syscall === 'open') throw new InputError(`${file} exists already\n  name a new file, or remove that one`);
    throw new InputError(`${file} cannot be written: ${messageOf(error)}`);
  }
}
