// Files out of a Python wheel, which is a zip file. No Python is needed.
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join, resolve, sep } from 'node:path';
import { text } from 'node:stream/consumers';
import { unzipSync } from 'fflate';
import { RecipeError } from '../errors.js';
import { assertAccepted, chunksOf, download, proxyFetch, type DownloadOptions } from './download.js';
import { withRetries } from './retry.js';

export interface Wheel {
  readonly project: string;
  readonly file: string;
  readonly sha256: string;
}

export interface UnpackOptions extends Pick<DownloadOptions, 'onProgress'> {
  /** The package index. null: `PIP_INDEX_URL`, else PyPI. */
  readonly index: string | null;
  /** Chooses among the folder's files, by their paths within it. Default: all. */
  readonly wanted?: (name: string) => boolean;
}

const PYPI = 'https://pypi.org/simple';

/** Reads the project's page of links, which every index serves (PEP 503). */
async function wheelUrl(index: string, { project, file }: Wheel): Promise<string> {
  const url = `${index.replace(/\/+$/, '')}/${project}/`;
  const response = await proxyFetch(url, { headers: { accept: 'text/html' } });
  await assertAccepted(url, response);
  const page = await text(chunksOf(url, response));
  const links = [...page.matchAll(/href=["']([^"'#]*)/gi)].map(([, link]) => link!.replaceAll('&amp;', '&'));
  const link = links.find((candidate) => candidate.split('?')[0]!.endsWith(file));
  if (link === undefined) throw new RecipeError(`the package index does not list ${file}`);
  return new URL(link, response.url || url).href;
}

async function unzip(archive: Uint8Array, prefix: string, folder: string, wanted: (name: string) => boolean): Promise<void> {
  const filter = ({ name }: { name: string }): boolean =>
    name.startsWith(prefix) && !name.endsWith('/') && wanted(name.slice(prefix.length));
  for (const [name, bytes] of Object.entries(unzipSync(archive, { filter }))) {
    const file = resolve(folder, name.slice(prefix.length));
    if (!file.startsWith(folder + sep)) throw new RecipeError(`the archive's entry ${name} leads outside its folder`);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, bytes);
  }
}

/**
 * Downloads a wheel, checks its hash, and makes `root` of its folder `prefix`, unless `root` exists. It works in a folder of its own,
 * so `root` appears whole or not at all, also when several runs start together.
 */
export async function unpackWheel(wheel: Wheel, prefix: string, root: string, options: UnpackOptions): Promise<void> {
  if (existsSync(root)) return;
  const { index, wanted = (): boolean => true, onProgress } = options;
  const url = await withRetries(() => wheelUrl(index ?? (process.env.PIP_INDEX_URL || PYPI), wheel));
  await mkdir(dirname(root), { recursive: true });
  const work = await mkdtemp(`${root}.incomplete-`);
  try {
    await download(url, join(work, wheel.file), { sha256: wheel.sha256, onProgress });
    await unzip(await readFile(join(work, wheel.file)), prefix, join(work, 'files'), wanted);
    await rename(join(work, 'files'), root);
  } catch (error) {
    if (!existsSync(root)) throw error;
  } finally {
    await rm(work, { recursive: true, force: true });
  }
}
