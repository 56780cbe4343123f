// A checkpoint's folder, `checkpoints/step-<n>/`: weights, optimizer state, the state of plugins, and `checkpoint.json` with the hash of
// every other file. It gets its name only when it is complete, and is checked against those hashes when it is opened.
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { filesUnder, flush, namesIn, sha256Of } from '../../base/disk.js';
import { InputError, messageOf } from '../../base/errors.js';
import { createAtomically, writeAtomically, writeJson } from '../../base/files.js';
import { readRecord, refuseLater } from '../../base/versioned.js';
import type { Lifecycle } from '../../plugin/define.js';
import { BEFORE_MODEL } from '../../plugin/wiring.js';
import type { ModelSource } from '../../recipe/lineage.js';
import { CHECKPOINTS } from '../folder/layout.js';

export const CHECKPOINT_RECORD = 'checkpoint.json';

/** The prompt that an agent and a chat template make of one fixed episode. */
export interface Fingerprint {
  readonly sha256: string;
  readonly text: string;
}

/** `checkpoint.json` */
export interface CheckpointRecord {
  readonly format: 1;
  readonly stage: string;
  /** Counted over the whole run, as in the folder's name. */
  readonly step: number;
  readonly stage_step: number;
  readonly prompt?: Fingerprint;
  /** Saved outside `checkpointing.save_period`; it stays only while it is the last or the best. */
  readonly recovery?: true;
  /** The numbers in its step's line of `metrics.jsonl`. */
  readonly metrics?: Readonly<Record<string, number>>;
  /** For an adapter, what it adapts: a model, or a checkpoint beside this one. */
  readonly base?: { readonly name: string; readonly revision?: string } | { readonly checkpoint: string };
  /** Every other file in the folder. */
  readonly files?: Readonly<Record<string, { readonly bytes: number; readonly sha256: string }>>;
}

export interface Checkpoint {
  readonly dir: string;
  readonly record: CheckpointRecord;
}

export class DamagedCheckpoint extends InputError {
  constructor(
    readonly dir: string,
    readonly finding: string,
  ) {
    super(`the checkpoint ${dir} is damaged: ${finding}\n  copy it again, or name an earlier checkpoint`);
  }
}

/** As `summary.json` names it. */
export function pathInRun({ dir }: Pick<Checkpoint, 'dir'>): string {
  return `${CHECKPOINTS}/${basename(dir)}`;
}

/** `write` fills a folder, which gets its name only once all of it is on the disk. */
export async function saveCheckpoint(
  runDir: string,
  facts: Omit<CheckpointRecord, 'format' | 'base' | 'files'>,
  start: ModelSource,
  write: (dir: string) => Promise<void>,
): Promise<Checkpoint> {
  const parent = join(runDir, CHECKPOINTS);
  const dir = join(parent, `step-${facts.step}`);
  const fill = async (partial: string): Promise<CheckpointRecord> => {
    mkdirSync(partial);
    await write(partial);
    const files: [string, { bytes: number; sha256: string }][] = [];
    for (const name of filesUnder(partial)) {
      const file = join(partial, name);
      flush(file);
      files.push([name, { bytes: statSync(file).size, sha256: await sha256Of(file) }]);
    }
    const { name, revision } = start;
    const adapted = dirname(name) === parent ? { checkpoint: basename(name) } : { name, revision };
    const base = existsSync(join(partial, 'adapter_config.json')) ? adapted : undefined;
    const record: CheckpointRecord = { format: 1, ...facts, base, files: Object.fromEntries(files) };
    writeJson(join(partial, CHECKPOINT_RECORD), record);
    for (const path of [join(partial, CHECKPOINT_RECORD), partial]) flush(path);
    return record;
  };
  const record = await createAtomically(dir, fill, join(parent, `.partial-${facts.step}`));
  for (const path of [parent, runDir]) flush(path);
  return { dir, record };
}

/** It loses its name first, so that a kill leaves no half of it to be found. */
export function removeCheckpoint(dir: string): void {
  const hidden = join(dirname(dir), `.removed-${basename(dir)}`);
  renameSync(dir, hidden);
  rmSync(hidden, { recursive: true, force: true });
}

export function sourceOf({ dir, record: { base } }: Checkpoint): ModelSource {
  if (!base) return { name: dir };
  if ('checkpoint' in base) return { name: join(dirname(dir), base.checkpoint), adapterDir: dir };
  return { name: base.name, revision: base.revision, adapterDir: dir };
}

/** Earliest first. */
export function checkpointFolders(runDir: string): { dir: string; step: number }[] {
  const parent = join(runDir, CHECKPOINTS);
  const names = namesIn(parent).filter((name) => /^step-\d+$/.test(name));
  return names.map((name) => ({ dir: join(parent, name), step: Number(name.slice('step-'.length)) })).sort((a, b) => a.step - b.step);
}

/** Reads its record alone. */
export function readCheckpoint(dir: string): Checkpoint {
  let record: CheckpointRecord;
  try {
    record = JSON.parse(readFileSync(join(dir, CHECKPOINT_RECORD), 'utf8'));
    if (!Number.isInteger(record.format) || record.format < 1) throw new Error('it has no format');
  } catch (error) {
    throw new DamagedCheckpoint(dir, `${CHECKPOINT_RECORD} cannot be read (${messageOf(error)})`);
  }
  refuseLater(dir, record.format);
  const named = /^step-(\d+)$/.exec(basename(dir))?.[1] ?? record.step;
  if (typeof record.stage !== 'string' || !Number.isInteger(record.stage_step) || record.step !== Number(named)) {
    throw new DamagedCheckpoint(dir, `${CHECKPOINT_RECORD} does not give its stage and step`);
  }
  return { dir, record };
}

/** Reads its record, and checks every file against it. */
export async function openCheckpoint(dir: string): Promise<Checkpoint> {
  if (!existsSync(dir)) throw new InputError(`the checkpoint ${dir} is needed, but is not there\n  put it back`);
  const checkpoint = readCheckpoint(dir);
  for (const [name, { bytes, sha256 }] of Object.entries(checkpoint.record.files ?? {})) {
    const size = statSync(join(dir, name), { throwIfNoEntry: false })?.size;
    if (size === undefined) throw new DamagedCheckpoint(dir, `${name} is missing`);
    if (size !== bytes) throw new DamagedCheckpoint(dir, `${name} has ${size} bytes, but was saved with ${bytes}`);
    if ((await sha256Of(join(dir, name))) !== sha256) throw new DamagedCheckpoint(dir, `${name} has changed since it was saved`);
  }
  return checkpoint;
}

/** The run's last intact checkpoint, and the damaged ones after it. */
export async function lastIntact(runDir: string): Promise<{ checkpoint?: Checkpoint; damaged: DamagedCheckpoint[] }> {
  const damaged: DamagedCheckpoint[] = [];
  for (const { dir } of checkpointFolders(runDir).reverse()) {
    try {
      return { checkpoint: await openCheckpoint(dir), damaged };
    } catch (error) {
      if (!(error instanceof DamagedCheckpoint)) throw error;
      damaged.push(error);
    }
  }
  return { damaged };
}

/** Those whose record can be read, earliest first. */
export function checkpointsOf(runDir: string): Checkpoint[] {
  return checkpointFolders(runDir).flatMap(({ dir }) => {
    try {
      return [readCheckpoint(dir)];
    } catch (error) {
      if (error instanceof DamagedCheckpoint) return [];
      throw error;
    }
  });
}

/** The keys of the tasks that the weights have trained on, in their own stage and in all before it. */
export const TRAINED_ON = 'trained_on.json';

export function writeTrainedOn(dir: string, keys: ReadonlySet<string>): void {
  writeAtomically(join(dir, TRAINED_ON), `${JSON.stringify({ format: 1, keys: [...keys].sort() })}\n`);
}

/** Undefined for a published model, and for a checkpoint of the first release. */
export function readTrainedOn(dir: string): readonly string[] | undefined {
  return readRecord<{ keys: string[] }>(join(dir, TRAINED_ON))?.keys;
}

const PLUGINS = 'plugins';

/** By the key of each plugin's options, such as `batch.replay`. */
export type Instances = ReadonlyMap<string, Lifecycle>;

export async function savePlugins(instances: Instances, checkpoint: string): Promise<void> {
  for (const [key, instance] of instances) {
    if (!instance.save) continue;
    const dir = join(checkpoint, PLUGINS, encodeURIComponent(key));
    mkdirSync(dir, { recursive: true });
    await instance.save(dir);
  }
}

/** Gives the keys of those that keep state, but of which the checkpoint has none. */
export async function restorePlugins(instances: Instances, checkpoint: string): Promise<string[]> {
  const saved = namesIn(join(checkpoint, PLUGINS));
  const fresh: string[] = [];
  for (const [key, instance] of instances) {
    if (!instance.restore) continue;
    if (saved.includes(encodeURIComponent(key))) await instance.restore(join(checkpoint, PLUGINS, encodeURIComponent(key)));
    else fresh.push(key);
  }
  return fresh;
}

/** True if a plugin that takes part in playing episodes keeps state, so that a step cannot be dropped halfway without a trace. */
export function changesInRollouts(instances: Instances): boolean {
  const playing: readonly string[] = [...BEFORE_MODEL, 'sampler'];
  return [...instances].some(([key, { save }]) => save && playing.includes(key.split('.')[0]!));
}
