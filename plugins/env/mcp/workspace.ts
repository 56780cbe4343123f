// The folder that an episode's server runs in: a copy of `env.folder` with the row's `files`, made for the episode and removed after it.
import type { Stats } from 'node:fs';
import { cp, lstat, mkdir, mkdtemp, readdir, readFile, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, win32 } from 'node:path';
import { refuseRow, type Row } from 'recipe-rl/env';
import { isJsonObject, tryParseJson } from 'recipe-rl/experimental';
import { valueAt } from 'recipe-rl/plugins/shared/data/fields.js';

/** Texts by their relative paths, which have slashes on every platform. */
export type Files = Readonly<Record<string, string>>;

/** What a verdict holds of the folder: a larger file is null, and further ones are left out. */
const [MOST_FILES, MOST_BYTES] = [256, 65_536];

function isOutside(path: string): boolean {
  return win32.parse(path).root !== '' || path.split(/[\\/]/).some((step) => /^\.{0,2}$|\0/.test(step));
}

export function filesIn(row: Row): Files {
  const given = valueAt(row, 'files') || {};
  const files = typeof given === 'string' ? tryParseJson(given) : given;
  if (!isJsonObject(files) || Object.values(files).some((text) => typeof text !== 'string')) {
    return refuseRow(row, 'has files that are no map from paths to texts', 'write it like {"notes/todo.txt": "buy milk"}');
  }
  const paths = Object.keys(files);
  const wrong = paths.find((path) => isOutside(path) || paths.some((other) => other.startsWith(`${path}/`)));
  if (wrong !== undefined) refuseRow(row, `has the file ${JSON.stringify(wrong)}`, "give a file's relative path, with no . or .. in it");
  return files as Files;
}

export class Workspace {
  /** The paths of the files that the episode began with, and the state of those that came from `env.folder`. */
  private initial: readonly string[] = [];
  private copied: ReadonlyMap<string, Stats> = new Map();

  private constructor(readonly dir: string) {}

  static async create(folder: string | null, files: Files): Promise<Workspace> {
    const workspace = new Workspace(await realpath(await mkdtemp(join(tmpdir(), 'recipe-mcp-'))));
    try {
      // Through a link that was copied as one, an episode would write to the original.
      if (folder !== null) await cp(folder, workspace.dir, { recursive: true, dereference: true });
      for (const [path, text] of Object.entries(files)) {
        // On a queue's worker, the task comes from a job and not from a row that was checked here.
        if (isOutside(path)) throw new Error(`the task's file ${JSON.stringify(path)} is not within its folder`);
        await mkdir(dirname(join(workspace.dir, path)), { recursive: true });
        await writeFile(join(workspace.dir, path), text);
      }
      const stats = [...(await workspace.stats())];
      workspace.initial = stats.map(([path]) => path);
      workspace.copied = new Map(stats.filter(([path]) => !Object.hasOwn(files, path)));
    } catch (error) {
      await workspace.remove();
      throw error;
    }
    return workspace;
  }

  /** The folder's name is random, and would make equal episodes differ. */
  relative(text: string): string {
    return text.replaceAll(this.dir, '.');
  }

  /** What a reward needs to know of the folder. `env.folder` may be large, so of its files only the changed ones are read. */
  async facts(): Promise<{ final_files: Record<string, string | null>; removed_files: string[] }> {
    const now = await this.stats();
    const changed = [...now].filter(([path, { size, ctimeMs }]) => {
      const copy = this.copied.get(path);
      return copy?.size !== size || copy.ctimeMs !== ctimeMs;
    });
    const texts: [string, string | null][] = [];
    for (const [path, { size }] of changed.slice(0, MOST_FILES)) {
      const text = size > MOST_BYTES ? null : await readFile(join(this.dir, path), 'utf8');
      texts.push([path, text?.includes('\0') ? null : text]);
    }
    return { final_files: Object.fromEntries(texts), removed_files: this.initial.filter((path) => !now.has(path)).slice(0, MOST_FILES) };
  }

  remove(): Promise<void> {
    return rm(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }

  /** Each file by its path, the shallowest first. No link is followed, since the model may have made it. */
  private async stats(): Promise<Map<string, Stats>> {
    const [found, folders] = [new Map<string, Stats>(), ['']];
    for (const folder of folders) {
      for (const name of (await readdir(join(this.dir, folder))).sort()) {
        const stats = await lstat(join(this.dir, folder, name));
        if (stats.isDirectory()) folders.push(`${folder}${name}/`);
        if (stats.isFile()) found.set(folder + name, stats);
      }
    }
    return found;
  }
}
