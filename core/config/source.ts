// Where composition gets its files: the folders that hold a config's groups and options.
import { readdirSync, statSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import { LIMITS } from './limits.js';
import type { Origin } from './node.js';
import { displayPath, fail } from './problem.js';
import { compareText } from './python.js';
import { readText } from './read-text.js';
import { parseYaml, type YamlDocument } from './yaml.js';

export interface ConfigFile extends YamlDocument {
  readonly path: string;
  /** From its `# @package` line. */
  readonly package?: string;
}

function statOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function isFile(path: string): boolean {
  return statOf(path)?.isFile() ?? false;
}

export function isFolder(path: string): boolean {
  return statOf(path)?.isDirectory() ?? false;
}

/** Refuses to include `path` from the files of `trail` if that makes a cycle or passes a limit. `count` is of all files so far. */
export function checkInclusion(path: string, trail: readonly string[], count: number, origin: Origin): void {
  if (trail.includes(path)) fail(origin, `defaults include each other in a cycle: ${[...trail, path].map(displayPath).join(' → ')}`);
  if (trail.length >= LIMITS.depth) fail(origin, `defaults are nested deeper than the limit of ${LIMITS.depth} files`);
  if (count > LIMITS.files) fail(origin, `defaults include more than the limit of ${LIMITS.files} files`);
}

/** The header is the `# @key value` lines before any other comment or content. */
function packageHeader(text: string, file: string): string | undefined {
  let found: string | undefined;
  for (const [index, line] of /^(?:[ \t]*(?:#[ \t]*@.*)?(?:\n|$))*/.exec(text)![0].split('\n').entries()) {
    const words = line.replace('#', '').split(/\s+/).filter(Boolean);
    if (words.length > 0 && words.length !== 2) {
      fail({ kind: 'file', file, line: index + 1, column: 1 }, 'a header line is a name and one value', 'for example: # @package _global_');
    }
    if (words[0] === '@package') found = words[1];
  }
  return found;
}

/** The files and groups under some folders, of which the first wins. Each file is read once. */
export class Source {
  private readonly files = new Map<string, ConfigFile>();
  private readonly groups = new Map<string, boolean>();

  constructor(
    readonly folders: readonly string[],
    /** Added to the error when a defaults list names a file that is not there. */
    readonly absenceHint?: string,
  ) {}

  read(path: string): ConfigFile {
    let file = this.files.get(path);
    if (!file) {
      const text = readText(path);
      file = { path, ...parseYaml(text, path), package: packageHeader(text, path) };
      this.files.set(path, file);
    }
    return file;
  }

  /** `name` is a path from the config root, such as `optim/sgd`. */
  find(name: string): ConfigFile | undefined {
    const path = this.folders.map((folder) => join(folder, name.endsWith('.yaml') ? name : `${name}.yaml`)).find(isFile);
    return path === undefined ? undefined : this.read(path);
  }

  /** A file that the defaults entry `name` in `from` extends as a whole: it merges in place, whatever folder it is in. */
  base?(name: string, from: ConfigFile): ConfigFile | undefined;

  /** What else a defaults entry could have named. */
  baseNames?(): readonly string[];

  hasGroup(group: string): boolean {
    if (!this.groups.has(group)) this.groups.set(group, this.foldersOf(group).length > 0);
    return this.groups.get(group)!;
  }

  options(group: string, extension: string = '.yaml'): string[] {
    const files = this.foldersOf(group).flatMap((folder) => readdirSync(folder));
    const names = files.filter((file) => file.endsWith(extension)).map((file) => file.slice(0, -extension.length));
    return [...new Set(names)].sort(compareText);
  }

  private foldersOf(group: string): string[] {
    return this.folders.map((folder) => join(folder, group)).filter(isFolder);
  }
}
