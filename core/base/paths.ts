// Where things are on this machine: the package, the user's cache, and `~`.
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { attempt } from './errors.js';

/** The folder that holds package.json, `recipes/` and `models/`. This file runs from `dist/core/base/`. */
export const packageRoot: string = fileURLToPath(new URL('../../..', import.meta.url));

/** For what is downloaded once and used by many runs. */
export function cacheFolder(): string {
  const { RECIPE_CACHE, XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  if (RECIPE_CACHE) return resolve(RECIPE_CACHE);
  const base = process.platform === 'win32' ? LOCALAPPDATA : XDG_CACHE_HOME;
  return resolve(base || join(homedir(), '.cache'), 'recipe');
}

export function expandHome(path: string): string {
  return path.replace(/^~(?=$|[\\/])/, () => homedir());
}

export function versionIn(dir: string): string | undefined {
  return attempt(() => JSON.parse(readFileSync(join(dir, 'package.json'), 'utf8')).version);
}

export function ownVersion(): string {
  return versionIn(packageRoot)!;
}
