// Finds a recipe's file from its name, its path or a run's folder, and tells a recipe from a plain Hydra config.
import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, extname, join, resolve } from 'node:path';
import { childOf } from '../config/node.js';
import { collecting, displayPath, fail } from '../config/problem.js';
import { compareText } from '../config/python.js';
import { readText } from '../config/read-text.js';
import { isFile, isFolder, Source, type ConfigFile } from '../config/source.js';
import { suggestion } from '../config/suggest.js';

const IN_FOLDER = ['recipe.yaml', 'recipe.yml', 'recipe.lock.yaml'];

export function isRecipe(file: ConfigFile): boolean {
  return childOf(file.root, 'recipe')?.value === 1n;
}

/** The files around one that may turn out to be a plain config. */
export function plainSource(path: string): Source {
  return new Source([dirname(path)], 'to extend a recipe, add the top-level key "recipe: 1"; without it this is plain Hydra');
}

/** True for a file without `recipe: 1`, and for a YAML file that is not there. */
export function isPlainConfig(path: string, source: Source): boolean {
  return isFile(path) ? !isRecipe(source.read(path)) : /\.ya?ml$/.test(path);
}

/** `path` as a file, as a folder that holds a recipe or a run, or as a file without its extension. */
export function recipeAt(path: string): string | undefined {
  return [
    ...(/\.(ya?ml|json)$/i.test(path) ? [path] : []),
    ...IN_FOLDER.map((name) => join(path, name)),
    `${path}.yaml`,
    `${path}.yml`,
  ].find(isFile);
}

/** The lock file that `path` is, holds, or is a checkpoint of. It is not parsed, since `path` may be any large config. */
export function lockFileAt(path: string): string | undefined {
  const ofRun = basename(dirname(path)) === 'checkpoints' ? recipeAt(dirname(dirname(path))) : undefined;
  const file = recipeAt(path) ?? ofRun;
  return file !== undefined && /^lock:/m.test(collecting([], () => readText(file)) ?? '') ? file : undefined;
}

/** The recipes of one name, the one that wins first. */
export function recipesNamed(name: string, folders: readonly string[]): string[] {
  return /^[^./\\][^/\\]*$/.test(name) ? folders.flatMap((folder) => recipeAt(join(folder, name)) ?? []) : [];
}

export function recipeNames(folders: readonly string[]): string[] {
  const names = folders.filter(isFolder).flatMap((folder) => readdirSync(folder).map((entry) => entry.replace(/\.ya?ml$/, '')));
  return [...new Set(names)].filter((name) => recipesNamed(name, folders).length > 0).sort(compareText);
}

export function nameOf(file: string): string {
  return IN_FOLDER.includes(basename(file)) ? basename(dirname(file)) : basename(file, extname(file));
}

/** `ref` is a recipe's name, a YAML file, or the folder of a recipe or a run. */
export function findRecipe(ref: string, folders: readonly string[], cwd: string): string {
  const path = resolve(cwd, ref);
  const file = recipesNamed(ref, /\.ya?ml$/.test(ref) && isFile(path) ? [] : folders)[0] ?? recipeAt(path);
  if (file !== undefined) return file;
  if (isFile(path)) return path;
  if (ref.includes('=')) fail(undefined, `${ref} looks like an override`, 'name the recipe first, and then its overrides');
  if (isFolder(path)) fail(undefined, `the folder ${displayPath(path)} has no recipe.yaml or recipe.lock.yaml`);
  if (existsSync(path)) fail(undefined, `${displayPath(path)} is a pipe or a device`, 'a recipe must be a file: save it as one');
  if (/[/\\]|\.ya?ml$/.test(ref)) fail(undefined, `there is no file ${displayPath(path)}`);
  return fail(undefined, `${ref} is not a known recipe`, suggestion(ref, recipeNames(folders), 'recipes'));
}
