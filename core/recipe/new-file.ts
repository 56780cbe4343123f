// Writes the files that `recipe init`, `import` and `export` make. None replaces a file that exists, which may hold the user's edits.
import { InputError, messageOf } from '../base/errors.js';
import { createFile } from '../base/files.js';
import { displayPath } from '../config/problem.js';

/** Gives the function that undoes it, or nothing when something of that name is there. */
export function writeIfAbsent(file: string, text: string): (() => void) | undefined {
  try {
    return createFile(file, text);
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === 'EEXIST' && syscall === 'open') return undefined;
    const isBlocked = code === 'EEXIST' || code === 'ENOTDIR';
    throw new InputError(`cannot write ${displayPath(file)}: ${isBlocked ? 'a file stands where its folder should be' : messageOf(error)}`);
  }
}

export function writeNew(file: string, text: string): void {
  if (!writeIfAbsent(file, text)) throw new InputError(`${file} exists already\n  name a new file, or remove that one`);
}
