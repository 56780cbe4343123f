import { accessSync, constants, existsSync, mkdirSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { InputError, messageOf } from '../errors.js';

export const LOCK = 'recipe.lock.yaml';
export const METRICS = 'metrics.jsonl';
export const SUMMARY = 'summary.json';
export const EPISODES = 'episodes';
export const CHECKPOINTS = 'checkpoints';

/** Where a run will be written. Nothing is made until `claim`, so a recipe that cannot start leaves no folder. */
export interface Destination {
  claim(): string;
}

function holdsRun(dir: string): boolean {
  return [LOCK, METRICS, SUMMARY, EPISODES, CHECKPOINTS].some((name) => existsSync(join(dir, name)));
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

/** Creating the lock file is exclusive, so of two runs that want one folder only one gets it. */
function tryClaim(dir: string): boolean {
  if (holdsRun(dir)) return false;
  mkdirSync(dir, { recursive: true });
  try {
    writeFileSync(join(dir, LOCK), '', { flag: 'wx' });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
}

/** The folder that `run.dir` names. */
export function givenDestination(path: string): Destination {
  const dir = resolve(path);
  const taken = new InputError(`run.dir ${dir} holds another run\n  choose a new folder, or remove that one`);
  if (holdsRun(dir)) throw taken;
  checkWritable(dir);
  return {
    claim() {
      if (!tryClaim(dir)) throw taken;
      return dir;
    },
  };
}

/** `<parent>/<name>-<UTC date>-<UTC time>`, with a number added if that is taken. */
export function timestampedDestination(parent: string, name: string): Destination {
  const stamp = new Date().toISOString().slice(0, 19).replace(/[-:]/g, '').replace('T', '-');
  const stem = resolve(parent, `${name}-${stamp}`);
  checkWritable(stem);
  return {
    claim() {
      let dir = stem;
      for (let number = 2; !tryClaim(dir); number++) dir = `${stem}-${number}`;
      return dir;
    },
  };
}
