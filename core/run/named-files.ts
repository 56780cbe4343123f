// Hashes of the user's files that a stage reads besides its tasks: code with what it imports from beside it, and data such as a corpus.
import { createHash } from 'node:crypto';
import { readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { isFile, isFolder } from '../config/source.js';
import { filesUnder, sha256Of } from './disk.js';

/** Above this many bytes a file counts by its size, since a corpus may take minutes to read. */
const MOST_HASHED = 2 ** 28;
const SCRIPT = /\.[cm]?[jt]s$/;

export async function hashOfFiles(files: readonly string[]): Promise<string | undefined> {
  const hashes: string[] = [];
  for (const file of files) {
    const { size } = statSync(file);
    hashes.push(size > MOST_HASHED ? `${size}` : await sha256Of(file));
  }
  if (hashes.length === 0) return undefined;
  return `sha256:${(hashes.length === 1 ? hashes[0]! : createHash('sha256').update(hashes.join()).digest('hex')).slice(0, 12)}`;
}

/** The file at `path`, or those in the folder there. */
export function filesAt(path: string): string[] {
  if (!isFolder(path)) return isFile(path) ? [path] : [];
  return filesUnder(path).filter((name) => !/(^|\/)(\.|__pycache__)/.test(name)).map((name) => join(path, name));
}

/** Where the imports in a source file may lead. Installed packages are not followed. */
function importedBy(file: string): string[] {
  const [text, dir] = [readFileSync(file, 'utf8'), dirname(file)];
  if (SCRIPT.test(file)) {
    const paths = [...text.matchAll(/\b(?:from|import|require)\s*\(?\s*(['"`])(\.{1,2}\/[^'"`\n]+)\1/g)].map((match) =>
      resolve(dir, match[2]!),
    );
    return paths.flatMap((path) => [path, `${path}.js`, join(path, 'index.js')]);
  }
  return [...text.matchAll(/^[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+)?import[ \t]+(\([^)]*\)|.*)/gm)].flatMap(
    ([, dots = '', from = '', names]) => {
      const base = join(dir, '../'.repeat(Math.max(dots.length - 1, 0)), ...from.split('.'));
      const paths = [base, ...(names!.match(/\w[\w.]*/g) ?? []).map((name) => join(base, ...name.split('.')))];
      return paths.flatMap((path) => [`${path}.py`, join(path, '__init__.py')]);
    },
  );
}

/** What a JavaScript or Python file imports by a relative path or from its own folder, and so on from those. */
export function importsOf(file: string): string[] {
  const found = new Set([resolve(file)]);
  // The set grows while it is walked.
  for (const each of found) {
    if (SCRIPT.test(each) || each.endsWith('.py')) for (const path of importedBy(each).filter(isFile)) found.add(path);
  }
  return [...found].slice(1);
}
