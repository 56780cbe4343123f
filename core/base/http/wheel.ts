// Files out of a Python wheel, which is a zip file. No Python is needed.
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join, resolve, sep } from 'node:path';
import { text } from 'node:stream/consumers';
import { unzipSync } from 'fflate';
import { RecipeError } from '../errors.js';
import { createAtomically } from '../files.js';
import { assertAccepted, chunksOf, download, type DownloadOptions } from './download.js';
import { proxyFetch } from './fetch.js';
import { withRetries } from './retry.js';

export interface Wheel {
  readonly project: string;
  readonly file: string;
  readonly sha256: string;
}

export interface UnpackOptions extends Pick<DownloadOptions, 'onProgress'> {
  /** The package index, with `user:password@` if it needs a login. null: `PIP_INDEX_URL`, else PyPI. */
  readonly index: string | null;
  /** Chooses among the folder's files, by their paths within it. Default: all. */
  readonly wanted?: (name: string) => boolean;
}

const PYPI = 'https://pypi.org/simple';

/** Reads the project's page of links, which every index serves (PEP 503). */
async function wheelUrl(index: string, { project, file }: Wheel): Promise<string> {
  const url = `${index.replace(/\/+$/, '')}/${project}/`;
  if (!URL.canParse(url)) throw new RecipeError("the package index's address is no URL; in a password, write / ? # as %2F %3F %23");
  const response = await proxyFetch(url, { headers: { accept: 'text/html' } });
  await assertAccepted(url, response);
  const page = await text(chunksOf(url, response));
  const links = [...page.matchAll(/href=["']([^"'#]*)/gi)].map(([, link]) => link!.replaceAll('&amp;', '&'));
  const link = links.find((candidate) => candidate.split('?')[0]!.endsWith(file));
  if (link === undefined) throw new RecipeError(`the package index does not list ${file}`);
  const [found, { origin, username, password }] = [new URL(link, response.url || url), new URL(url)];
  // As in pip, the index's login also serves for the files on its own host.
  return (found.origin === origin && !found.username ? Object.assign(found, { username, password }) : found).href;
}

async function unzip(archive: Uint8Array, prefix: string, folder: string, wanted: (name: string) => boolean): Promise<void> {
  const filter = ({ name }: { name: string }): boolean =>
    name.startsWith(prefix) && !name.endsWith('/') && wanted(name.slice(prefix.length));
  const files = Object.entries(unzipSync(archive, { filter }));
  if (files.length === 0) throw new RecipeError(`the archive has no files in ${prefix}`);
  for (const [name, bytes] of files) {
    const file = resolve(folder, name.slice(prefix.length));
    if (!file.startsWith(folder + sep)) throw new RecipeError(`the archive's entry ${name} leads outside its folder`);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, bytes);
  }
}

/** Downloads a wheel, checks its hash, and makes `root` of its folder `prefix`, whole or not at all, unless `root` exists. */
export async function unpackWheel(wheel: Wheel, prefix: string, root: string, options: UnpackOptions): Promise<void> {
  if (existsSync(root)) return;
  const { index, wanted = (): boolean => true, onProgress } = options;
  const url = await withRetries(() => wheelUrl(index ?? (process.env.PIP_INDEX_URL || PYPI), wheel));
  await createAtomically(root, async (folder) => {
    const archive = join(folder, wheel.file);
    await download(url, archive, { sha256: wheel.sha256, onProgress });
    await unzip(await readFile(archive), prefix, folder, wanted);
    await rm(archive);
  }).catch((error: unknown) => {
    // Another run may have been first.
    if (!existsSync(root)) throw error;
  });
}
