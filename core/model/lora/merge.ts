// Writes a trained model whole, as transformers saves one.
import { rename } from 'node:fs/promises';
import { join } from 'node:path';
import sumBy from 'lodash/sumBy.js';
import { writeJson } from '../../base/files.js';
import { BackendProcess } from '../../tensor/backend/process.js';
import { elementCount } from '../../tensor/data.js';
import { dependencies } from '../../tensor/graph.js';
import type { Tensor } from '../../tensor/index.js';
import type { StoredTensor, StoredType } from '../../tensor/safetensors.js';
import type { ModelFiles } from '../hub/model-files.js';
import type { Architecture } from '../layers/architecture.js';
import { traceBatch } from '../policy/batch-layout.js';
import { adapterTensors, baseTensors, copyCompanions, withDtype } from '../policy/checkpoint.js';
import { Parameters, type Precision } from '../policy/parameters.js';
import { Program } from '../policy/program.js';
import { untiedConfig, withStoredHead } from '../policy/tied-head.js';
import { WeightStore } from '../policy/weights.js';
import { readAdapter } from './peft.js';

export interface MergeParts {
  readonly files: ModelFiles;
  readonly architecture: Architecture;
  readonly adapterDir?: string;
  /** An adapter that trained over rounded weights is added to those. */
  readonly quantization?: Precision['quantization'];
  readonly dtype: StoredType;
  /** A shard is worked out in memory, so it is closed at so many values. */
  readonly shardValues?: number;
  readonly signal?: AbortSignal;
}

type Shard = [name: string, tensor: Tensor][];

const valuesIn = (shard: Shard): number => sumBy(shard, ([, { shape }]) => elementCount(shape as number[]));

function inShards(tensors: Shard, most: number): Shard[] {
  const shards: Shard[] = [];
  for (const entry of tensors) {
    const last = shards.at(-1);
    if (last && valuesIn([...last, entry]) <= most) last.push(entry);
    else shards.push([entry]);
  }
  return shards;
}

/** Each shard has a process of its own, whose end frees its memory. */
async function writeShard(
  file: string,
  shard: Shard,
  parameters: Parameters,
  stored: Readonly<Record<string, StoredTensor>>,
  dtype: StoredType,
): Promise<void> {
  const backend = new BackendProcess({ device: 'cpu', threads: 0, workers: 1, timeout: 0 });
  try {
    await backend.start();
    const read = new Set(dependencies(shard.map(([, tensor]) => tensor)));
    const store = new WeightStore([backend], parameters, 'sampling');
    await store.read(Object.fromEntries(parameters.all.filter(({ tensor }) => read.has(tensor)).map(({ name }) => [name, stored[name]!])));
    const computed = shard.filter(([, { op }]) => op !== 'Input').map(([name, tensor]) => [`merged:${name}`, tensor] as const);
    const keep = Object.fromEntries(computed.map(([name]) => [name, name]));
    if (computed.length > 0) await new Program(backend, () => Object.fromEntries(computed)).run({ keep });
    const heldAs = (name: string, { op, attributes }: Tensor): string => (op === 'Input' ? attributes.name! : `merged:${name}`);
    const entries = shard.map(([name, one]) => ({ name, shape: one.shape as number[], dtype, worker: 0, held: heldAs(name, one) }));
    await store.write(file, parameters.inPieces(entries));
  } finally {
    await backend.dispose();
  }
}

/** Fills the empty folder `dir` with the model, its adapter added in. */
export async function writeMerged(dir: string, parts: MergeParts): Promise<void> {
  const { adapterDir, quantization, dtype, shardValues = 2 ** 28, signal } = parts;
  const saved = adapterDir === undefined ? undefined : readAdapter(adapterDir, parts.architecture.currentName);
  const { files, architecture } = withStoredHead(parts, await parts.files.weights());
  const parameters = new Parameters(saved && { ...saved, targetModules: [], restoreFrom: saved.dir }, saved, { quantization });
  architecture.head(parameters, architecture.states(parameters, traceBatch(architecture)));
  const stored = { ...adapterTensors(parameters, saved), ...(await baseTensors(files, architecture, parameters, saved)) };

  const tensors: Shard = [...parameters.merged].map(([name, trace]) => [name, trace()]);
  const shards = inShards(tensors, shardValues);
  const numbered = (count: number): string => String(count).padStart(5, '0');
  const names = shards.map((_, at) => `model-${numbered(at + 1)}-of-${numbered(shards.length)}.safetensors`);
  for (const [at, shard] of shards.entries()) {
    signal?.throwIfAborted();
    await writeShard(join(dir, names[at]!), shard, parameters, stored, dtype);
  }
  if (shards.length === 1) await rename(join(dir, names[0]!), join(dir, 'model.safetensors'));
  else {
    const listed = (shard: Shard): string[] => shard.flatMap(([name]) => parameters.pieces.get(name)?.names ?? name);
    writeJson(join(dir, 'model.safetensors.index.json'), {
      metadata: { total_size: valuesIn(tensors) * (dtype === 'float32' ? 4 : 2) },
      weight_map: Object.fromEntries(shards.flatMap((shard, at) => listed(shard).map((name) => [name, names[at]]))),
    });
  }
  writeJson(join(dir, 'config.json'), withDtype(parameters.untied ? untiedConfig(files) : files.config, dtype));
  await copyCompanions(files, dir);
}
