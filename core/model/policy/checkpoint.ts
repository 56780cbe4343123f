// Weights on disk, in the forms that transformers and PEFT read.
import { existsSync } from 'node:fs';
import { copyFile, mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import sumBy from 'lodash/sumBy.js';
import { InputError } from '../../base/errors.js';
import { writeJson } from '../../base/files.js';
import { Random } from '../../base/random.js';
import { elementCount, floats, type FloatData } from '../../tensor/data.js';
import { listTensors, readTensor, type Pieces, type StoredTensor, type StoredType } from '../../tensor/safetensors.js';
import { sameShape, show } from '../../tensor/shape.js';
import { WEIGHTS, WEIGHTS_INDEX, type ModelFiles } from '../hub/model-files.js';
import { saveImageOverrides } from '../images/processor-config.js';
import type { Architecture } from '../layers/architecture.js';
import { ModelSettings } from '../layers/model-settings.js';
import type { Adapter } from '../lora/adapter.js';
import { ADAPTER_CONFIG, ADAPTER_WEIGHTS, adapterConfig, freshLayout, readAdapter, settingsIn, type SavedAdapter } from '../lora/peft.js';
import { checkTargets } from '../lora/targets.js';
import type { Parameter, Parameters } from './parameters.js';
import type { WeightStore } from './weights.js';

/** What a saved model needs beside `config.json` and its weights. */
export const COMPANIONS = new Set([
  'generation_config.json',
  'tokenizer.json',
  'tokenizer_config.json',
  'vocab.json',
  'merges.txt',
  'added_tokens.json',
  'special_tokens_map.json',
  'chat_template.json',
  'additional_chat_templates/tool_use.jinja',
  'chat_template.jinja',
  'processor_config.json',
  'preprocessor_config.json',
  'video_preprocessor_config.json',
]);

export interface WeightSources {
  readonly files: ModelFiles;
  readonly seed: number;
  /** Start from random weights, and read none. */
  readonly fromScratch?: boolean;
  /** A PEFT adapter to continue. */
  readonly adapterDir?: string;
}

function initial({ name, shape, init, rank }: Parameter, { files, seed }: WeightSources): FloatData {
  const settings = new ModelSettings(files.name, files.config);
  const std = settings.get('initializer_range', settings.section('text_config').get('initializer_range', 0.02));
  const data = new Float32Array(elementCount(shape)).fill(init === 'ones' ? 1 : 0);
  const random = new Random(seed, 'init', name);
  if (typeof init === 'function') for (let i = 0; i < data.length; i++) data[i] = init(random);
  if (init === 'normal') for (let i = 0; i < data.length; i++) data[i] = std * random.normal();
  if (init === 'unit') for (let i = 0; i < data.length; i++) data[i] = random.normal();
  if (init === 'uniform') for (let i = 0; i < data.length; i++) data[i] = (2 * random.next() - 1) / Math.sqrt(shape[1]!);
  if (init === 'xavier') for (let i = 0; i < data.length; i++) data[i] = Math.sqrt(2 / (rank! + shape[1]!)) * random.normal();
  if (init === 'gaussian') for (let i = 0; i < data.length; i++) data[i] = random.normal() / rank!;
  return floats(data, shape);
}

/** One that has `pieces` may be stored whole, or as those. */
export function locate(
  wanted: readonly (Pick<Parameter, 'name' | 'shape'> & { readonly pieces?: Pieces })[],
  stored: readonly StoredTensor[],
  source: string,
): Record<string, StoredTensor> {
  const byName = new Map(stored.map((tensor) => [tensor.name, tensor]));
  const find = (name: string, shape: readonly number[]): StoredTensor => {
    const tensor = byName.get(name);
    if (!tensor) throw new InputError(`${source} lacks the tensor ${name}, which its settings call for`);
    if (sameShape(tensor.shape, shape)) return tensor;
    throw new InputError(`${source} has ${name} in the shape ${show(tensor.shape)}, but its settings call for ${show(shape)}`);
  };
  return Object.fromEntries(
    wanted.map(({ name, shape, pieces }) => {
      if (!pieces || byName.has(name)) return [name, find(name, shape)];
      const found = pieces.names.map((piece) => find(piece, pieces.shape));
      const [first, odd] = [found[0]!, found.find(({ dtype }) => dtype !== found[0]!.dtype)];
      if (odd) throw new InputError(`${source} has ${odd.name} as ${odd.dtype}, but ${first.name} as ${first.dtype}\n  save both alike`);
      return [name, { ...first, name, shape, bytes: sumBy(found, 'bytes'), pieces: found }];
    }),
  );
}

/** The adapter of an earlier stage or a checkpoint, which the settings must describe, or else that of `lora.restore_from`. */
export function continuedAdapter(adapter: Adapter | undefined, { currentName }: Architecture, earlier?: string): SavedAdapter | undefined {
  const dir = earlier ?? adapter?.restoreFrom;
  if (dir === undefined) return undefined;
  const saved = readAdapter(dir, currentName);
  if (adapter?.restoreFrom !== undefined) return saved;
  const { rank, alpha, rslora } = saved;
  if (!adapter || adapter.rank !== rank || adapter.alpha !== alpha || (adapter.rslora ?? false) !== rslora) {
    const fix = `set lora=standard lora.rank=${rank} lora.alpha=${alpha} lora.rslora=${rslora}`;
    throw new InputError(`${dir} holds an adapter that the lora settings do not fit\n  ${fix}`);
  }
  return saved;
}

/** Refuses what can be refused without the base model's weights. */
export function adapterTensors(parameters: Parameters, saved: SavedAdapter | undefined): Record<string, StoredTensor> {
  const { adapter, layers, stacks, adapted, trainable } = parameters;
  if (adapter && adapter.restoreFrom === undefined) checkTargets(adapter, [...layers, ...[...stacks.values()].flat()]);
  if (!saved) return {};
  if (adapter!.restoreFrom === undefined) {
    const wanted = freshLayout(adapter!);
    const odd = [...layers].find((layer) => adapted.has(layer) !== Boolean(settingsIn(wanted, layer, stacks)));
    const [has, which] = odd !== undefined && adapted.has(odd) ? ['adapts', 'leaves out'] : ['does not adapt', 'names'];
    const keys = adapter!.excludeModules?.length ? 'lora.target_modules, less lora.exclude_modules,' : 'lora.target_modules';
    if (odd !== undefined) throw new InputError(`${saved.dir} ${has} ${odd}, which ${keys} ${which}`);
  }
  const located = locate(trainable, saved.tensors, saved.dir);
  const extra = saved.tensors.find(({ name }) => !Object.hasOwn(located, name));
  if (!extra) return located;
  throw new InputError(`${saved.dir} has the tensor ${extra.name}, for which the model has no place\n  is the adapter for another model?`);
}

/** PEFT would put these in the place of the base model's, so they may differ only by rounding. */
function checkEchoes({ dir, echoes }: SavedAdapter, base: readonly StoredTensor[], model: string): void {
  const named = (name: string): StoredTensor | undefined => base.find((tensor) => tensor.name === name);
  for (const echo of echoes) {
    const tied = echo.name === 'lm_head.weight' ? base.find(({ name }) => name.endsWith('.embed_tokens.weight')) : undefined;
    const original = named(echo.name) ?? tied;
    const [theirs, ours] = [readTensor(echo).data, original && readTensor(original).data];
    const isClose = (value: number, at: number): boolean => Math.abs(value - theirs[at]!) <= Math.abs(value) / 128 + 1e-7;
    if (ours?.length === theirs.length && ours.every(isClose)) continue;
    throw new InputError(`${dir} holds another ${echo.name} than ${model} does\n  name the model that the adapter was trained on`);
  }
}

/** Where each of the base model's parameters lies. */
export async function baseTensors(
  files: ModelFiles,
  { currentName = (name): string => name }: Architecture,
  parameters: Parameters,
  saved?: SavedAdapter,
): Promise<Record<string, StoredTensor>> {
  const shards = await files.weights();
  if (shards.length === 0) {
    throw new InputError(`${files.name} has no safetensors weights\n  to train it anew, set policy.from_scratch=true`);
  }
  const tensors = shards.flatMap(listTensors).map((tensor) => ({ ...tensor, name: currentName(tensor.name) }));
  const located = locate(parameters.inPieces(parameters.all.filter(({ inAdapter }) => !inAdapter)), tensors, files.name);
  const placed = new Set([...parameters.merged.keys(), ...[...parameters.pieces.values()].flatMap(({ names }) => names)]);
  // Heads for other tasks lie outside `model.`, and old checkpoints store their rotary frequencies.
  const unused = tensors.find(({ name }) => name.startsWith('model.') && !name.endsWith('.inv_freq') && !placed.has(name));
  if (unused) throw new InputError(`${files.name} has the tensor ${unused.name}, for which its config.json leaves no place`);
  if (saved) checkEchoes(saved, tensors, files.name);
  return located;
}

/** Puts every parameter into the store. `meanwhile` is work for the time in which the backends read. */
export async function loadWeights(
  store: WeightStore,
  architecture: Architecture,
  sources: WeightSources,
  saved?: SavedAdapter,
  meanwhile?: () => void,
): Promise<void> {
  const { parameters } = store;
  const { files, fromScratch } = sources;
  const stored = adapterTensors(parameters, saved);
  if (fromScratch && parameters.adapter) throw new InputError('policy.from_scratch trains random weights, so it needs lora=none');
  if (!fromScratch) Object.assign(stored, await baseTensors(files, architecture, parameters, saved));
  const reading = store.read(stored);
  const fresh = parameters.all.filter(({ name }) => !Object.hasOwn(stored, name));
  // An adapter is small enough to be drawn whole, while the backend reads.
  const draw = async (): Promise<void> => {
    meanwhile?.();
    for (const some of parameters.adapter ? [fresh] : fresh.map((one) => [one])) {
      await store.put(new Map(some.map((parameter) => [parameter, initial(parameter, sources)])));
    }
  };
  await Promise.all([reading, draw()]);
}

/** transformers loads a model in the type that its config names, at the top and in each section. */
export function withDtype(config: object, dtype: StoredType): unknown {
  const named = (key: string, value: unknown): unknown => (key === 'dtype' || key === 'torch_dtype' ? dtype : value);
  return JSON.parse(JSON.stringify(config, named));
}

/** The file of a checkpoint that holds the weights that train. */
export function trainedFile(dir: string, { adapter }: Parameters): string {
  return join(dir, adapter ? ADAPTER_WEIGHTS : 'model.safetensors');
}

export async function saveWeights(store: WeightStore, files: ModelFiles, dir: string, dtype: StoredType): Promise<void> {
  const { adapter, layout, adapted, stacks } = store.parameters;
  await mkdir(dir, { recursive: true });
  await store.writeWeights(trainedFile(dir, store.parameters), dtype);
  if (adapter) {
    return writeJson(join(dir, ADAPTER_CONFIG), {
      ...adapterConfig(layout!, [...adapted.keys()], adapter.dropout ?? 0, stacks),
      base_model_name_or_path: files.name,
      revision: files.revision ?? null,
    });
  }
  // Without an index, vLLM takes every safetensors file in the folder for weights, and fails on the optimizer's.
  const weight_map = Object.fromEntries(store.parameters.all.map(({ name }) => [name, WEIGHTS]));
  writeJson(join(dir, WEIGHTS_INDEX), { metadata: {}, weight_map });
  writeJson(join(dir, 'config.json'), withDtype(files.config, dtype));
  await copyCompanions(files, dir);
}

export async function copyCompanions(files: ModelFiles, dir: string): Promise<void> {
  for (const name of [...COMPANIONS].filter((one) => existsSync(join(files.dir, one)))) {
    await mkdir(dirname(join(dir, name)), { recursive: true });
    await copyFile(join(files.dir, name), join(dir, name));
  }
  await saveImageOverrides(files, dir);
}
