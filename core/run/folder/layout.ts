// The names in a run folder, and how a new run gets a folder that holds no other run's files.
import { accessSync, constants, existsSync, lstatSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { nearestExisting } from '../../base/disk.js';
import { attempt, InputError, messageOf, RecipeError } from '../../base/errors.js';
import { makeFolder } from '../../base/files.js';
import { FolderInUse, lockFolder } from '../../base/folder-lock.js';
import type { Plugin } from '../../plugin/define.js';
import type { Recipe } from '../../recipe/load.js';
import { LOCK, SWEEP } from '../../recipe/lock-file.js';
import { typedDirectory } from '../../recipe/run-directory.js';

export const METRICS = 'metrics.jsonl';
export const SUMMARY = 'summary.json';
export const TASKS = 'tasks';
export const REPORT = 'report.html';
export const EPISODES = 'episodes';
export const CHECKPOINTS = 'checkpoints';

/** A folder that no other process writes until it is released. */
export interface Claim {
  readonly dir: string;
  release(): void;
}

/** Where a run will be written. Nothing is made until `claim`, so a recipe that cannot start leaves no folder. */
export interface Destination {
  claim(): Claim;
}

/** All that a run writes, reads back as its own, or removes, besides its loggers' folders. The rest of `logs/` may be the user's. */
const RUN_FILES = [LOCK, METRICS, SUMMARY, EPISODES, CHECKPOINTS, TASKS, REPORT];

/** Those that are in `dir`, be it only as broken links. If `dir` cannot be read, writing to it will say so. */
function runFilesIn(dir: string, plugins: readonly Plugin[]): string[] {
  const logs = plugins.flatMap(({ slot, name }) => (slot === 'logger' ? `logs/${name}` : []));
  return [...RUN_FILES, ...logs].filter((name) => attempt(() => lstatSync(join(dir, name))));
}

function checkWritable(dir: string): void {
  const existing = nearestExisting(dir);
  try {
    if (!statSync(existing).isDirectory()) throw new Error(`${existing} is a file`);
    accessSync(existing, constants.W_OK);
  } catch (error) {
    throw new InputError(`the run folder ${dir} cannot be written: ${messageOf(error)}\n  set run.dir to another folder`);
  }
}

function tryClaim(dir: string, plugins: readonly Plugin[]): Claim | undefined {
  const holdsRun = (): boolean => runFilesIn(dir, plugins).length > 0;
  if (holdsRun()) return undefined;
  const removeIfEmpty = makeFolder(dir);
  try {
    const unlock = lockFolder(dir);
    const release = (): void => {
      unlock();
      removeIfEmpty();
    };
    // A whole run may have come and gone since the first look.
    if (!holdsRun()) return { dir, release };
    release();
  } catch (error) {
    if (!(error instanceof FolderInUse)) throw error;
  }
  return undefined;
}

/** The folder that `run.dir` names. */
export function givenDestination(path: string, plugins: readonly Plugin[] = []): Destination {
  const dir = resolve(path);
  const remedy = `choose a new folder, or go on with that run: recipe run --resume ${dir}`;
  const taken = new InputError(`run.dir ${dir} holds another run\n  ${remedy}`);
  const present = runFilesIn(dir, plugins);
  if (present.includes(LOCK)) throw taken;
  if (existsSync(join(dir, SWEEP))) throw new InputError(`run.dir ${dir} holds a sweep\n  add --multirun, or choose a new folder`);
  if (present.length > 0) {
    const names = present.join(', ');
    throw new InputError(`run.dir ${dir} holds ${names}, which a run would take for its own\n  choose a new folder, or move that away`);
  }
  checkWritable(dir);
  return {
    claim() {
      const claim = tryClaim(dir, plugins);
      if (!claim) throw taken;
      return claim;
    },
  };
}

/** `<parent>/<name>-<UTC date>-<UTC time>`, with a number added if that is taken. */
export function timestampedDestination(parent: string, name: string): Destination {
  const stamp = new Date().toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
  const stem = resolve(typedDirectory(), parent, `${name}-${stamp}`);
  checkWritable(stem);
  return {
    claim() {
      let claim = tryClaim(stem, []);
      for (let number = 2; !claim; number++) claim = tryClaim(`${stem}-${number}`, []);
      return claim;
    },
  };
}

/** The folder that `run.dir` names, or else a new one in `parent`. */
export function newDestination({ config, name, plugins }: Recipe, parent = 'runs', suffix = ''): Destination {
  return config.run.dir === null ? timestampedDestination(parent, name + suffix) : givenDestination(config.run.dir, plugins);
}

/** A folder that is this process's already. */
export function claimed(dir: string): Destination {
  return { claim: () => ({ dir, release() {} }) };
}

/** Without `dir`, the run's folder could not even be made. */
export function diskFull(dir?: string): RecipeError {
  if (dir === undefined) return new RecipeError('the disk is full\n  make room, or set run.dir to a folder on another disk');
  const remedy = 'make room, or move the folder; checkpointing.keep_top_k and run.keep_episodes_mb make a run smaller';
  return new RecipeError(`the disk is full, so ${dir} cannot be written; its earlier checkpoints are unharmed\n  ${remedy}`);
}
