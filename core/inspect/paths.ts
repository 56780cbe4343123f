import { readdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { isFolder } from '../config/source.js';
import { expandHome } from '../hub/settings.js';
import type { Candidate } from './shells.js';

/** Folders, and the files that `pattern` matches. */
export function pathCandidates(typed: string, pattern: RegExp, cwd: string): Candidate[] {
  const prefix = typed.slice(0, typed.lastIndexOf('/') + 1);
  const folder = resolve(cwd, expandHome(prefix));
  const start = typed.slice(prefix.length);
  const names = isFolder(folder) ? readdirSync(folder).filter((name) => name.startsWith(start) && (start || !name.startsWith('.'))) : [];
  return names.flatMap((name) => {
    if (isFolder(resolve(folder, name))) return { word: `${prefix}${name}/` };
    return pattern.test(name) ? { word: prefix + name } : [];
  });
}
