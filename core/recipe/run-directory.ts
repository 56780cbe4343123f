// A lock file's relative paths and project plugins belong to the directory that its run was started in. The lock records that
// directory, and a command on it works there, so that any plugin finds its files without knowing of this.
import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import maxBy from 'lodash/maxBy.js';
import { namesIn } from '../base/disk.js';
import { Display, type Output } from '../base/display.js';
import { InputError, messageOf } from '../base/errors.js';
import { childOf, entriesIn, fromPlain, keysIn, nodeAt, toPlain, type MapNode } from '../config/node.js';
import { collecting } from '../config/problem.js';
import { isFile, isFolder, Source } from '../config/source.js';
import type { Plugin } from '../plugin/define.js';
import { DEFAULT } from './fill-defaults.js';
import { isRecipe, lockFileAt, recipesNamed } from './find.js';
import { liesIn, pathFrom, pathsIn } from './paths.js';
import { openProject, settingsFileFor } from './project.js';

/** `lock.directory` */
export interface RunDirectory {
  readonly path: string;
  /** From the lock file's folder. */
  readonly relative: string;
  /** What the run reads from there. They tell whether it is still there, or has moved with the lock file. */
  readonly files: readonly string[];
}

interface Options {
  /** Those that need no project. */
  readonly plugins: readonly Plugin[];
  /** `ref` is a path, even if a recipe has its name. */
  readonly isPath?: boolean;
  /** Told of a change of directory. */
  readonly progress?: Output;
}

/** Variables that hold a path, which goes on meaning what it does in the user's shell. */
const PATH_VARIABLES = ['RECIPE_PYTHON', 'RECIPE_CACHE', 'HF_HOME', 'HF_HUB_CACHE', 'HUGGINGFACE_HUB_CACHE', 'TMPDIR'];

// A process has one working directory, so these are the process's too.
/** The directory that was left. */
let typed: string | undefined;
/** The lock files that the commands under way are on. */
const locks = new Set<string | undefined>();
let commands = 0;
/** The way back, which the last command to end takes. */
let leave: (() => void) | undefined;

/** Where the command was given. New run folders and the paths of overrides start here. */
export function typedDirectory(): string {
  return typed ?? process.cwd();
}

/** The working directory, while it is the one that was entered for this lock file. */
export function directoryEnteredFor(file: string | undefined): string | undefined {
  return locks.has(file) ? process.cwd() : undefined;
}

function ancestorsOf(dir: string): string[] {
  return dirname(dir) === dir ? [dir] : [dir, ...ancestorsOf(dirname(dir))];
}

/** For a lock file of `config` in `runDir`. Undefined when the run reads nothing from the working directory. */
export function runDirectory(runDir: string, config: object): RunDirectory | undefined {
  const path = process.cwd();
  const settings = settingsFileFor(path);
  // `.` and `..` exist everywhere, so something in them is named.
  const telling = (file: string): string => {
    const inside = /^[./]+$/.test(file) ? namesIn(resolve(path, file)).find((name) => !name.startsWith('.')) : undefined;
    return inside === undefined ? file : `${file}/${inside}`;
  };
  const files = [...pathsIn(fromPlain(config, DEFAULT) as MapNode, path).map(telling), ...(settings ? [pathFrom(path, settings)] : [])];
  // `runs` may be a link out of the project, or the project may have been reached through one.
  const real = realpathSync(runDir);
  return files.length === 0 ? undefined : { path, relative: pathFrom(liesIn(path, real) ? real : runDir, path), files };
}

export function recordedDirectory(root: MapNode): RunDirectory | undefined {
  const { path, relative, files } = (toPlain(nodeAt(root, ['lock', 'directory'])) ?? {}) as Partial<RunDirectory>;
  return typeof path === 'string' && typeof relative === 'string' && Array.isArray(files) ? { path, relative, files } : undefined;
}

/** A project that has moved or been copied with the lock file comes before the one that it was written in. */
function findRecorded({ path, relative, files }: RunDirectory, folder: string): string | undefined {
  const count = (dir: string): number => files.filter((file) => existsSync(resolve(dir, String(file)))).length;
  const near = resolve(folder, relative);
  if (count(near) > 0 || (near === path && isFolder(near))) return near;
  return ancestorsOf(folder).find((dir) => count(dir) === files.length) ?? (count(path) > 0 ? path : undefined);
}

/** The first release recorded no directory: it is the present one, unless one above the lock file has more of what the run needs. */
function findUnrecorded(root: MapNode, folder: string, plugins: readonly Plugin[]): string {
  const stages = entriesIn(nodeAt(root, ['lock', 'stages']));
  const used = stages.flatMap(([, facts]) => keysIn(childOf(facts, 'plugins'))).filter((key) => key.includes('/'));
  const needsProject = used.some((key) => !plugins.some(({ slot, name }) => key === `${slot}/${name}`));
  const settings = needsProject ? settingsFileFor(folder) : undefined;
  const evidence = (dir: string): number =>
    pathsIn(root, dir, true).length + Number(settings !== undefined && settingsFileFor(dir) === settings);
  return maxBy([typedDirectory(), ...(settings ? [dirname(settings)] : []), ...ancestorsOf(folder)], evidence)!;
}

/** A file that cannot be read is left for the loader to report. */
async function destinationOf(ref: string, { plugins, isPath }: Options): Promise<{ lock: string; directory: string } | undefined> {
  const path = resolve(typedDirectory(), ref);
  const lock = lockFileAt(path);
  const file = lock === undefined ? undefined : collecting([], () => new Source([]).read(lock));
  if (!file || !isRecipe(file)) return undefined;
  const isName = !isPath && basename(ref) === ref && !isFile(path);
  if (isName && recipesNamed(ref, (await openProject(typedDirectory(), plugins)).recipeFolders).length > 0) return undefined;
  const [root, folder] = [file.root as MapNode, dirname(file.path)];
  const recorded = recordedDirectory(root);
  const found = recorded ? findRecorded(recorded, folder) : findUnrecorded(root, folder, plugins);
  return { lock: lock!, directory: found === undefined ? typedDirectory() : realpathSync(found) };
}

/** Gives the way back. */
function enter(directory: string, lock: string): () => void {
  const from = process.cwd();
  const variables = PATH_VARIABLES.flatMap((name) => {
    const value = process.env[name];
    return value && !value.startsWith('~') && (name !== 'RECIPE_PYTHON' || basename(value) !== value) ? [[name, value] as const] : [];
  });
  try {
    if (commands > 0) throw new Error('another run of this process is under way');
    process.chdir(directory);
  } catch (error) {
    throw new InputError(`${lock} needs the working directory ${directory}: ${messageOf(error)}\n  start the process there`);
  }
  for (const [name, value] of variables) process.env[name] = resolve(from, value);
  typed = from;
  return () => {
    typed = leave = undefined;
    for (const [name, value] of variables) process.env[name] = value;
    if (isFolder(from)) process.chdir(from);
  };
}

/**
 * Does `work` in the directory of the run that `ref` names: a run folder, a checkpoint or a lock file. For any other recipe nothing
 * changes. `work` gets `ref` as it reads from there; the command's other paths must be made absolute first. Commands that need the same
 * directory share it.
 */
export async function inRunDirectory<T>(ref: string, options: Options, work: (ref: string) => Promise<T>): Promise<T> {
  const { lock, directory = typedDirectory() } = (await destinationOf(ref, options)) ?? {};
  if (directory !== process.cwd()) {
    if (typed !== undefined) throw new InputError(`another run of this process works in ${process.cwd()}\n  wait for it to end`);
    leave = enter(directory, lock!);
  }
  commands++;
  try {
    if (lock !== undefined) locks.add(lock);
    if (typed === undefined) return await work(ref);
    new Display(options.progress).note(`working in the run's directory, ${directory}`);
    return await work(resolve(typed, ref));
  } finally {
    if (--commands === 0) {
      locks.clear();
      leave?.();
    }
  }
}
