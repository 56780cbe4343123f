// The folder that an episode's server runs in: a copy of `env.folder` with the row's `files`, made for the episode and removed after it.
import { cp, mkdir, mkdtemp, readdir, readFile, realpath, rm, stat, writeFile } from 'node:fs/promises';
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
  private constructor(readonly dir: string) {}

  static async create(folder: string | null, files: Files): Promise<Workspace> {
    const workspace = new Workspace(await realpath(await mkdtemp(join(tmpdir(), 'recipe-mcp-'))));
    try {
      // Through a link that was copied as one, an episode would write to the original.
      if (folder !== null) await cp(folder, workspace.dir, { recursive: true, dereference: true });
      for (const [path, text] of Object.entries(files)) {
        await mkdir(dirname(join(workspace.dir, path)), { recursive: true });
        await writeFile(join(workspace.dir, path), text);
      }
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

  /** The files that are there now, the shallowest first. No link is followed, since the model may have made it. */
  async read(): Promise<Record<string, string | null>> {
    const found: [string, string | null][] = [];
    const folders = [''];
    for (const folder of folders) {
      const entries = await readdir(join(this.dir, folder), { withFileTypes: true });
      for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
        if (entry.isDirectory()) folders.push(`${folder}${entry.name}/`);
        if (!entry.isFile()) continue;
        if (found.length === MOST_FILES) return Object.fromEntries(found);
        const file = join(this.dir, folder, entry.name);
        const text = (await stat(file)).size > MOST_BYTES ? null : await readFile(file, 'utf8');
        found.push([folder + entry.name, text?.includes('\0') ? null : text]);
      }
    }
    return Object.fromEntries(found);
  }

  remove(): Promise<void> {
    return rm(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }
}
