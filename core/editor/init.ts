import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { displayPath } from '../config/problem.js';
import { isFile } from '../config/source.js';
import { readText } from '../config/text.js';
import { InputError, messageOf } from '../errors.js';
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

/** False when something of that name is there, be it only a broken link. */
function writeNew(file: string, text: string): boolean {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text, { flag: 'wx' });
    return true;
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === 'EEXIST' && syscall === 'open') return false;
    const isBlocked = code === 'EEXIST' || code === 'ENOTDIR';
    throw new InputError(`cannot write ${displayPath(file)}: ${isBlocked ? 'a file stands where its folder should be' : messageOf(error)}`);
  }
}

/** Writes the files of a project that `dir` lacks, and changes none that it has. */
export function initProject(dir: string, builtins: readonly Plugin[]): NewProject {
  const settings = SEARCH_PLACES.find((name) => holdsSettings(join(dir, name), name));
  const written: string[] = [];
  const kept = new Set<string>();
  for (const [path, text] of Object.entries(projectFiles(builtins))) {
    // A second settings file would hide the first, or be hidden by it.
    if (path === SETTINGS_FILE && settings) kept.add(settings);
    else if (writeNew(join(dir, path), text)) written.push(path);
    else kept.add(path);
  }
  const lacksPlugin = settings && !readFileSync(join(dir, settings), 'utf8').includes(PLUGIN_FILE);
  return { written, kept: [...kept], ...(lacksPlugin && { settingsToEdit: settings }) };
}
