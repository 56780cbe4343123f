import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { RecipeConfig } from '../../schemas/options.js';
import { InputError, messageOf } from '../errors.js';
import type { Policy } from '../policy/types.js';
import { writeJson } from '../files.js';
import { CHECKPOINTS } from './folder.js';

const RECORD = 'checkpoint.json';

/** The weights that a stage starts from. */
export interface ModelSource {
  /** What `openModel` takes. */
  readonly name: string;
  readonly revision?: string;
  readonly fromScratch?: boolean;
  /** An adapter to continue, on top of that model. */
  readonly adapterDir?: string;
}

/** `checkpoint.json` */
export interface CheckpointRecord {
  readonly format: 1;
  readonly stage: string;
  /** Counted over the whole run, as in the folder's name. */
  readonly step: number;
  readonly stage_step: number;
  /** For an adapter, what it adapts: a model, or a checkpoint beside this one. */
  readonly base?: { readonly name: string; readonly revision?: string } | { readonly checkpoint: string };
}

export interface Checkpoint {
  readonly dir: string;
  readonly record: CheckpointRecord;
}

export async function saveCheckpoint(
  runDir: string,
  policy: Policy,
  at: Pick<CheckpointRecord, 'stage' | 'step' | 'stage_step'>,
  start: ModelSource,
  { dtype }: RecipeConfig['checkpointing'],
): Promise<Checkpoint> {
  const parent = join(runDir, CHECKPOINTS);
  const dir = join(parent, `step-${at.step}`);
  const partial = join(parent, `.partial-${at.step}`);
  mkdirSync(partial, { recursive: true });
  try {
    await policy.save(partial, { dtype });
    const { name, revision } = start;
    const base = dirname(name) === parent ? { checkpoint: basename(name) } : { name, revision };
    const record: CheckpointRecord = { format: 1, ...at, base: existsSync(join(partial, 'adapter_config.json')) ? base : undefined };
    writeJson(join(partial, RECORD), record);
    renameSync(partial, dir);
    return { dir, record };
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
}

export function sourceOf({ dir, record: { base } }: Checkpoint): ModelSource {
  if (!base) return { name: dir };
  if ('checkpoint' in base) return { name: join(dirname(dir), base.checkpoint), adapterDir: dir };
  return { name: base.name, revision: base.revision, adapterDir: dir };
}

export function lastCheckpoint(runDir: string): Checkpoint | undefined {
  const parent = join(runDir, CHECKPOINTS);
  const steps = (existsSync(parent) ? readdirSync(parent) : []).flatMap((name) => /^step-(\d+)$/.exec(name)?.[1] ?? []);
  if (steps.length === 0) return undefined;
  const dir = join(parent, `step-${Math.max(...steps.map(Number))}`);
  try {
    const record = JSON.parse(readFileSync(join(dir, RECORD), 'utf8'));
    if (record.format !== 1) throw new Error(`its format is ${record.format}, and this version of recipe reads format 1`);
    return { dir, record };
  } catch (error) {
    throw new InputError(`${join(dir, RECORD)} cannot be read: ${messageOf(error)}\n  move that checkpoint away to use the one before it`);
  }
}
