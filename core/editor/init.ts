import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { displayPath } from '../config/problem.js';
import { isFile } from '../config/source.js';
import { readText } from '../config/text.js';
import { InputError, messageOf } from '../errors.js';
import { createFile } from '../files.js';
import type { Plugin } from '../plugin/define.js';
import { SEARCH_PLACES } from '../recipe/settings.js';
import { PLUGIN_FILE, SETTINGS_FILE, projectFiles } from './template.js';

export interface NewProject {
  /** Paths from the project's folder. */
  readonly written: readonly string[];
  /** Those that were there already, and are as they were. */
  readonly kept: readonly string[];
  /** The project's earlier settings file, when it does not list the new plugin. */
  readonly settingsToEdit?: string;
}

function holdsSettings(file: string, name: string): boolean {
  if (!isFile(file)) return false;
  if (name !== 'package.json') return true;
  try {
    return JSON.parse(readText(file))?.recipe != null;
  } catch (error) {
    throw new InputError(`cannot read ${displayPath(file)}: ${messageOf(error)}\n  mend it, and run recipe init again`);
  }
}

/** Gives the function that undoes it, or nothing when something of that name is there. */
function writeNew(file: string, text: string): (() => void) | undefined {
  try {
    return createFile(file, text);
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === 'EEXIST' && syscall === 'open') return undefined;
    const isBlocked = code === 'EEXIST' || code === 'ENOTDIR';
    throw new InputError(`cannot write ${displayPath(file)}: ${isBlocked ? 'a file stands where its folder should be' : messageOf(error)}`);
  }
}

/** Writes the files of a project that `dir` lacks, and changes none that it has. If one cannot be written, none stays. */
export function initProject(dir: string, builtins: readonly Plugin[]): NewProject {
  const settings = SEARCH_PLACES.find((name) => holdsSettings(join(dir, name), name));
  const lacksPlugin = settings && !readFileSync(join(dir, settings), 'utf8').includes(PLUGIN_FILE);
  const written = new Map<string, () => void>();
  const kept = new Set<string>();
  try {
    for (const [path, text] of Object.entries(projectFiles(builtins))) {
      // A second settings file would hide the first, or be hidden by it.
      const rival = path === SETTINGS_FILE ? settings : undefined;
      const undo = rival === undefined && writeNew(join(dir, path), text);
      if (undo) written.set(path, undo);
      else kept.add(rival ?? path);
    }
  } catch (error) {
    for (const undo of [...written.values()].reverse()) undo();
    throw error;
  }
  return { written: [...written.keys()], kept: [...kept], ...(lacksPlugin && { settingsToEdit: settings }) };
}
