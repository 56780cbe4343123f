// A sweep's folder: `sweep.json`, and a run folder for each point, whose name ends in the hash of the point's config.
import { accessSync, constants, existsSync, mkdirSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import groupBy from 'lodash/groupBy.js';
import { InputError, messageOf, RecipeError } from '../../base/errors.js';
import { writeJson } from '../../base/files.js';
import { withoutSecrets } from '../../base/secrets.js';
import { readRecord } from '../../base/versioned.js';
import { LOCK, readLockFile, SWEEP } from '../../recipe/lock-file.js';
import { readSummary, type Summary } from '../folder/summary.js';
import { hashOf, type Point, type SweepPlan } from './plan.js';
import type { SweepRecord } from './results.js';

const LONGEST_LABEL = 80;
/** `<label>-<hash>`, and `.2`, `.3`, … where that name was taken. */
const POINT_FOLDER = /-([\da-f]{12})(?:\.\d+)?$/;

/** For a reader's eye only, and safe on any file system: the hash is what tells points apart. */
function labelOf({ swept }: Point): string {
  const label = swept.map((override) => withoutSecrets(override).replace(/^[+~]+/, '').replace(/[^\w.=-]+/g, '_')).join(',');
  return label.slice(0, LONGEST_LABEL) || 'point';
}

/** The hash in a folder's name. One that no point has may be an earlier release's, which lacked a key: then the lock file decides. */
function hashIn({ dir, files }: SweepPlan, wanted: ReadonlySet<string>, name: string): string {
  const [named, lock] = [POINT_FOLDER.exec(name)?.[1] ?? '', join(dir, name, LOCK)];
  if (named === '' || wanted.has(named) || !existsSync(lock)) return named;
  try {
    // The first release wrote neither gradient_precision nor test_on_train, and its default precision was float32 where it is now auto.
    const { policy = {}, data = {} } = readLockFile(lock) as Partial<Record<'policy' | 'data', Record<string, unknown>>>;
    const hadDefault = policy['precision'] === 'float32' && !('gradient_precision' in policy);
    const precisions = [[], ...(hadDefault ? [['policy.precision=auto']] : [])];
    const readings = precisions.flatMap((each) => [each, ...('test_on_train' in data ? [] : [[...each, 'data.test_on_train=false']])]);
    const hashes = readings.map((overrides) => hashOf(files.sibling(lock).load(overrides)));
    return hashes.find((hash) => wanted.has(hash)) ?? named;
  } catch (error) {
    // It names a plugin that the project no longer has, for example.
    if (error instanceof RecipeError) return named;
    throw error;
  }
}

/** Makes the folder, unless it holds something else. */
export function prepareFolder(dir: string): void {
  if (existsSync(join(dir, LOCK))) throw new InputError(`run.dir ${dir} holds a single run\n  give the sweep a folder of its own`);
  const file = join(dir, SWEEP);
  if (existsSync(file) && !readRecord(file)) {
    throw new InputError(`${file} is damaged, or is not a sweep's\n  remove it, which loses no point, or set run.dir to another folder`);
  }
  try {
    mkdirSync(dir, { recursive: true });
    accessSync(dir, constants.R_OK | constants.W_OK);
  } catch (error) {
    throw new InputError(`the sweep's folder ${dir} cannot be written: ${messageOf(error)}\n  set run.dir to another folder`);
  }
}

export class SweepFolder {
  private readonly dir: string;
  private readonly attempts: Record<string, readonly string[]>;

  constructor(plan: SweepPlan) {
    const wanted = new Set(plan.points.map(({ hash }) => hash));
    this.dir = plan.dir;
    this.attempts = groupBy(readdirSync(plan.dir).sort(), (name) => hashIn(plan, wanted, name));
  }

  /** Forgets the point's runs that `changesSince` finds changes for, and gives those. Their folders stay. */
  async dropOutdated({ hash }: Point, changesSince: (dir: string) => Promise<readonly string[]>): Promise<string[]> {
    const current: string[] = [];
    const changes: string[] = [];
    for (const name of this.attempts[hash] ?? []) {
      const found = existsSync(join(this.dir, name, LOCK)) ? await changesSince(join(this.dir, name)) : [];
      if (found.length === 0) current.push(name);
      changes.push(...found);
    }
    this.attempts[hash] = current;
    return changes;
  }

  /** The run that completed this point's config, whichever command started it. */
  finished({ hash }: Point): { name: string; summary: Summary } | undefined {
    const runs = (this.attempts[hash] ?? []).map((name) => ({ name, summary: readSummary(join(this.dir, name))! }));
    return runs.find(({ summary }) => summary?.status === 'completed');
  }

  /** The latest run of this point that has begun. */
  begun({ hash }: Point): string | undefined {
    return this.attempts[hash]?.findLast((name) => existsSync(join(this.dir, name, LOCK)));
  }

  /** A name that no earlier attempt has. */
  nextName(point: Point): string {
    const stem = `${labelOf(point)}-${point.hash}`;
    let name = stem;
    for (let attempt = 2; existsSync(join(this.dir, name)); attempt++) name = `${stem}.${attempt}`;
    return name;
  }

  write(record: SweepRecord): void {
    writeJson(join(this.dir, SWEEP), record);
  }
}
