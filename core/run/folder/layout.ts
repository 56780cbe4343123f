import { accessSync, constants, existsSync, lstatSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { InputError, messageOf, RecipeError } from '../../base/errors.js';
import { makeFolder } from '../../base/files.js';
import { FolderInUse, lockFolder } from '../../base/folder-lock.js';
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

/** All that a run writes, reads back as its own, or removes. The rest of `logs/` may be the user's, as a job's output often is. */
const RUN_FILES = [LOCK, METRICS, SUMMARY, EPISODES, CHECKPOINTS, TASKS, REPORT, 'logs/tensorboard', 'logs/mlflow', 'logs/wandb'];

/** Those that are in `dir`, be it only as broken links. */
function runFilesIn(dir: string): string[] {
  return RUN_FILES.filter((name) => {
    try {
      return lstatSync(join(dir, name), { throwIfNoEntry: false }) !== undefined;
    } catch {
      // A file stands in the path, or the folder cannot be read: writing to it will say so.
      return false;
    }
  });
}

function holdsRun(dir: string): boolean {
  return runFilesIn(dir).length > 0;
}

function checkWritable(dir: string): void {
  let existing = dir;
  while (!existsSync(existing) && dirname(existing) !== existing) existing = dirname(existing);
  try {
    if (!statSync(existing).isDirectory()) throw new Error(`${existing} is a file`);
    accessSync(existing, constants.W_OK);
  } catch (error) {
    throw new InputError(`the run folder ${dir} cannot be written: ${messageOf(error)}\n  set run.dir to another folder`);
  }
}

function tryClaim(dir: string): Claim | undefined {
  if (holdsRun(dir)) return undefined;
  const removeIfEmpty = makeFolder(dir);
  try {
    const letGo = lockFolder(dir);
    const release = (): void => {
      letGo();
      removeIfEmpty();
    };
    // A whole run may have come and gone since the first look.
    if (!holdsRun(dir)) return { dir, release };
    release();
  } catch (error) {
    if (!(error instanceof FolderInUse)) throw error;
  }
  return undefined;
}

/** The folder that `run.dir` names. */
export function givenDestination(path: string): Destination {
  const dir = resolve(path);
  const taken = new InputError(
    `run.dir ${dir} holds another run\n  choose a new folder, or go on with that run: recipe run --resume ${dir}`,
  );
  const present = runFilesIn(dir);
  if (present.includes(LOCK)) throw taken;
  if (existsSync(join(dir, SWEEP))) throw new InputError(`run.dir ${dir} holds a sweep\n  add --multirun, or choose a new folder`);
  if (present.length > 0) {
    const names = present.join(', ');
    throw new InputError(`run.dir ${dir} holds ${names}, which a run would take for its own\n  choose a new folder, or move that away`);
  }
  checkWritable(dir);
  return {
    claim() {
      const claim = tryClaim(dir);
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
      let claim = tryClaim(stem);
      for (let number = 2; !claim; number++) claim = tryClaim(`${stem}-${number}`);
      return claim;
    },
  };
}

/** `given` is the value of `run.dir`. */
export function newDestination(given: string | null, parent: string, name: string): Destination {
  return given === null ? timestampedDestination(parent, name) : givenDestination(given);
}

/** Without `dir`, the run's folder could not even be made. */
export function diskFull(dir?: string): RecipeError {
  if (dir === undefined) return new RecipeError('the disk is full\n  make room, or set run.dir to a folder on another disk');
  const remedy = 'make room, or move the folder; checkpointing.keep_top_k and run.keep_episodes_mb make a run smaller';
  return new RecipeError(`the disk is full, so ${dir} cannot be written; its earlier checkpoints are unharmed\n  ${remedy}`);
}
