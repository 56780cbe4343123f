// A project's settings, in `recipe.config.*` or under `recipe` in package.json: its recipe folders, its plugins and its site defaults.
import { existsSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { cosmiconfig } from 'cosmiconfig';
import attempt from 'lodash/attempt.js';
import { InputError, messageOf } from '../base/errors.js';
import { packageRoot } from '../base/paths.js';
import { LIMITS } from '../config/limits.js';
import { childOf, fromPlain, isList, isMap, type MapNode, type Node, type Origin } from '../config/node.js';
import { ConfigError, displayPath, fail } from '../config/problem.js';
import { readText } from '../config/read-text.js';
import { isFile, isFolder } from '../config/source.js';
import { suggestion } from '../config/suggest.js';
import { parseYaml } from '../config/yaml.js';
import type { Plugin } from '../plugin/define.js';
import { SLOT_NAMES } from './catalog.js';

export interface Project {
  /** Where recipes are looked for by name; the built-in ones come last. */
  readonly recipeFolders: readonly string[];
  /** The given plugins, then the project's. */
  readonly plugins: readonly Plugin[];
  /** Site defaults, which lie under every recipe. */
  readonly defaults?: MapNode;
}

const KEYS = ['recipes', 'plugins', 'defaults'];
const SEARCH_PLACES = [
  'package.json',
  ...['yaml', 'yml', 'json', 'js', 'mjs', 'cjs', 'ts'].map((extension) => `recipe.config.${extension}`),
];

interface Settings {
  readonly file: string;
  readonly root: Node;
  /** Plugins that a JavaScript settings file gives as objects. */
  readonly inline: readonly unknown[];
}

/** The files in `dir` that may hold settings, in the order in which cosmiconfig tries them. */
function placesIn(dir: string): string[] {
  return SEARCH_PLACES.map((name) => join(dir, name)).filter((path) => existsSync(path) && !isFolder(path));
}

/** The same from `dir` up to the nearest package.json. */
function placesFrom(dir: string): string[] {
  return [...placesIn(dir), ...(isFile(join(dir, 'package.json')) || dirname(dir) === dir ? [] : placesFrom(dirname(dir)))];
}

function holdsSettings(file: string): boolean {
  if (basename(file) !== 'package.json') return isFile(file);
  try {
    return JSON.parse(readText(file))?.recipe != null;
  } catch (error) {
    throw new InputError(`cannot read ${displayPath(file)}: ${messageOf(error)}\n  mend it, and run the command again`);
  }
}

/** The settings file that is in `dir` itself. */
export function settingsFileIn(dir: string): string | undefined {
  return placesIn(dir).find(holdsSettings);
}

/** The file that `openProject` would read, without running it. A damaged package.json is left for that to report. */
export function settingsFileFor(dir: string): string | undefined {
  return placesFrom(dir).find((file) => attempt(holdsSettings, file) === true);
}

async function findSettings(cwd: string): Promise<Settings | undefined> {
  // cosmiconfig reads a file whole, whatever it is, before any loader sees it.
  for (const file of placesFrom(cwd).filter((path) => !isFile(path) || statSync(path).size > LIMITS.fileBytes)) {
    fail(undefined, `${displayPath(file)} cannot hold project settings: it is not a file of at most ${LIMITS.fileBytes / 2 ** 20} MiB`);
  }
  const yaml = (file: string): Node => parseYaml(readText(file), file).root;
  const json = (file: string): unknown => JSON.parse(readText(file));
  const loaders = { '.yaml': yaml, '.yml': yaml, '.json': json };
  const found = await cosmiconfig('recipe', { searchPlaces: SEARCH_PLACES, searchStrategy: 'project', loaders })
    .search(cwd)
    .catch((error: Error & { filepath?: string }) => {
      if (error instanceof ConfigError) throw error;
      if (/Cannot find (package|module) 'typescript'/.test(error.message)) {
        fail(undefined, 'recipe.config.ts needs the package typescript', 'run npm install --save-dev typescript, or use recipe.config.js');
      }
      return fail(
        undefined,
        `cannot load the project settings${error.filepath ? ` in ${displayPath(error.filepath)}` : ''}: ${messageOf(error)}`,
      );
    });
  if (!found || found.isEmpty) return undefined;
  const { filepath: file, config } = found;
  if (/\.ya?ml$/.test(file)) return { file, root: config, inline: [] };
  const origin: Origin = { kind: 'other', label: displayPath(file) };
  if (typeof config !== 'object' || !Array.isArray(config.plugins)) return { file, root: fromPlain(config, origin), inline: [] };
  const entries: unknown[] = config.plugins.flat();
  const root = fromPlain({ ...config, plugins: entries.filter((entry) => typeof entry === 'string') }, origin);
  return { file, root, inline: entries.filter((entry) => typeof entry !== 'string') };
}

function textsAt(root: Node, key: string): { text: string; origin: Origin }[] {
  const node = childOf(root, key);
  if (!node || node.value === null) return [];
  return (isList(node) ? node.value : [node]).map(({ value, origin }) => {
    return typeof value === 'string' ? { text: value, origin } : fail(origin, `${key} must be a list of paths`);
  });
}

function checkedPlugin(candidate: unknown, origin: Origin, what: string): Plugin {
  const { slot, name, schema, create } = (candidate ?? {}) as Partial<Plugin>;
  if (typeof slot !== 'string' || typeof name !== 'string' || typeof schema !== 'object' || !schema || typeof create !== 'function') {
    fail(origin, `${what} is not a plugin`, 'its default export must be definePlugin({slot, name, schema, create}), or an array of those');
  }
  if (!SLOT_NAMES.includes(slot)) fail(origin, `the plugin ${name} names the unknown slot ${slot}`, suggestion(slot, SLOT_NAMES, 'slots'));
  return candidate as Plugin;
}

/** The file that each of a project's plugins was imported from. */
export const pluginFiles = new WeakMap<object, string>();

/** The URL of a path or a package, seen from the settings file. */
async function urlOf(specifier: string, from: string): Promise<string> {
  const path = resolve(dirname(from), specifier);
  if (isFile(path) || specifier.startsWith('.')) return pathToFileURL(path).href;
  const { resolve: resolveImport } = await import('import-meta-resolve');
  const ways = [
    () => resolveImport(specifier, pathToFileURL(from).href),
    () => pathToFileURL(createRequire(from).resolve(specifier)).href,
    // A package that is installed beside this one, as global packages are.
    () => resolveImport(specifier, import.meta.url),
  ];
  const failures: unknown[] = [];
  for (const way of ways) {
    try {
      const url = way();
      if (isFile(fileURLToPath(url))) return url;
    } catch (error) {
      failures.push(error);
    }
  }
  throw failures[0];
}

async function importPlugins({ file, root, inline }: Settings): Promise<Plugin[]> {
  const plugins = inline.map((candidate) => checkedPlugin(candidate, root.origin, 'an entry of plugins'));
  for (const { text, origin } of textsAt(root, 'plugins')) {
    const refuse = (error: unknown): never => fail(origin, `cannot load the plugin ${text}: ${messageOf(error)}`);
    const url = await urlOf(text, file).catch(refuse);
    const module: { default?: unknown } = await import(url).catch(refuse);
    const imported = [module.default].flat().map((candidate) => checkedPlugin(candidate, origin, text));
    for (const plugin of imported) pluginFiles.set(plugin, fileURLToPath(url));
    plugins.push(...imported);
  }
  return plugins;
}

/** The project of a run's directory. That of `typed` adds the plugins that it lacks, for overrides to name, and replaces none. */
export async function openRunProject(directory: string, typed: string, builtins: readonly Plugin[]): Promise<Project> {
  const own = await openProject(directory, builtins);
  const other = await openProject(typed, []).catch((error: unknown) => (error instanceof ConfigError ? undefined : Promise.reject(error)));
  return { ...own, plugins: [...(other?.plugins ?? []), ...own.plugins] };
}

/** Reads `recipe.config.*` or `package.json#recipe`, from `cwd` up to the nearest package.json. */
export async function openProject(cwd: string, builtins: readonly Plugin[]): Promise<Project> {
  const bundled = join(packageRoot, 'recipes');
  const settings = await findSettings(cwd);
  if (!settings) return { recipeFolders: [...new Set([join(cwd, 'recipes'), bundled])], plugins: builtins };

  const { file, root } = settings;
  if (!isMap(root)) fail(root.origin, `the project settings must be a map of ${KEYS.join(', ')}`);
  for (const [key, { origin }] of root.value) {
    if (!KEYS.includes(String(key))) fail(origin, `${key} is not a known project setting`, suggestion(String(key), KEYS, 'settings'));
  }
  const defaults = childOf(root, 'defaults');
  if (defaults && defaults.value !== null && !isMap(defaults)) fail(defaults.origin, "defaults must be a map of a recipe's keys");
  const folders = textsAt(root, 'recipes').map(({ text, origin }) => {
    const folder = resolve(dirname(file), text);
    return isFolder(folder) ? folder : fail(origin, `recipes names ${text}, but there is no folder ${displayPath(folder)}`);
  });
  return {
    recipeFolders: [...new Set([...(folders.length > 0 ? folders : [join(dirname(file), 'recipes')]), bundled])],
    plugins: [...builtins, ...(await importPlugins(settings))],
    defaults: isMap(defaults) ? defaults : undefined,
  };
}
