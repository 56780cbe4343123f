// Where a report is written. It replaces nothing but an earlier report, and a run's own only with that run's.
import { closeSync, existsSync, lstatSync, openSync, readSync, realpathSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { InputError, messageOf } from '../../base/errors.js';
import { writeAtomically } from '../../base/files.js';
import { LOCK, SWEEP } from '../../recipe/lock-file.js';
import { REPORT } from '../folder/layout.js';

/** How every report begins, which tells it from a file of the user's own. */
export const OPENING = '<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="recipe-rl">';

/** For several runs, in a folder whose `report.html` is its own. */
const COMPARISON = 'comparison.html';

function hasOwnReport(dir: string): boolean {
  return [LOCK, SWEEP].some((name) => existsSync(join(dir, name)));
}

function isReport(file: string): boolean {
  if (!lstatSync(file).isFile()) return false;
  const [start, descriptor] = [Buffer.alloc(OPENING.length), openSync(file, 'r')];
  try {
    readSync(descriptor, start);
  } finally {
    closeSync(descriptor);
  }
  return start.toString() === OPENING;
}

function onlyFolder(dirs: readonly string[]): string | undefined {
  const folders = new Set(dirs.map((dir) => realpathSync(dir)));
  return folders.size === 1 ? [...folders][0] : undefined;
}

export function defaultOutput(dirs: readonly string[]): string {
  return onlyFolder(dirs) ? resolve(dirs[0]!, REPORT) : resolve(hasOwnReport('.') ? COMPARISON : REPORT);
}

/** `dirs` are the folders that the page is about. */
export function writeReport(file: string, page: string, dirs: readonly string[]): void {
  try {
    const folder = realpathSync(dirname(file));
    if (basename(file).toLowerCase() === REPORT && hasOwnReport(folder) && onlyFolder(dirs) !== folder) {
      throw new Error("it is that folder's own report");
    }
    if (lstatSync(file, { throwIfNoEntry: false }) && !isReport(file)) throw new Error('it exists, and is not a report');
    writeAtomically(file, page);
  } catch (error) {
    throw new InputError(`${file} cannot be written: ${messageOf(error)}\n  name another file with recipe report --output`);
  }
}
