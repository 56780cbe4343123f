// Adapters as PEFT saves them.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { InputError, messageOf } from '../../base/errors.js';
import { listTensors, type StoredTensor } from '../../tensor/safetensors.js';
import { isJsonObject, type JsonObject } from '../hub/model-files.js';
import { PEFT_PREFIX, type Adapter, type AdapterLayout } from './adapter.js';
import { isAdapted } from './targets.js';

export const ADAPTER_CONFIG = 'adapter_config.json';
export const ADAPTER_WEIGHTS = 'adapter_model.safetensors';

export interface SavedAdapter extends AdapterLayout {
  readonly dir: string;
  readonly rank: number;
  readonly alpha: number;
  /** Those that train, under the names that the model asks for. */
  readonly tensors: readonly StoredTensor[];
  /** Frozen weights that PEFT saves beside an adapted embedding or head, under the base model's names. */
  readonly echoes: readonly StoredTensor[];
}

/** Settings that are followed, that the tensors' names settle, or that do not change a trained adapter's output. Any other must be off. */
const UNDERSTOOD = new Set([
  ...['peft_type', 'r', 'lora_alpha', 'use_rslora', 'use_dora', 'alpha_pattern', 'rank_pattern', 'bias', 'modules_to_save'],
  ...['target_modules', 'exclude_modules', 'layers_to_transform', 'layers_pattern', 'init_lora_weights'],
  ...['auto_mapping', 'base_model_name_or_path', 'revision', 'task_type', 'inference_mode', 'peft_version', 'lora_dropout'],
  ...['fan_in_fan_out', 'megatron_core', 'qalora_group_size', 'eva_config', 'runtime_config'],
]);
/** The others, such as PiSSA, also change the base model. */
const PLAIN_STARTS: readonly unknown[] = [undefined, true, false, 'gaussian', 'eva', 'orthogonal'];

const isOff = (value: unknown): boolean => !value || (typeof value === 'object' && Object.keys(value).length === 0);

export function freshLayout(adapter: Adapter): AdapterLayout {
  const { rank, alpha, rslora = false } = adapter;
  const layer: AdapterLayout['layer'] = (name) => (isAdapted(adapter, name) ? { rank, alpha } : undefined);
  return { layer, rslora, dora: false, copies: new Map(), copySettings: {} };
}

function readConfig(file: string): JsonObject {
  let config: unknown;
  try {
    config = JSON.parse(new TextDecoder().decode(readFileSync(file)));
  } catch (error) {
    throw new InputError(`cannot read ${file}: ${messageOf(error)}\n  name the folder that PEFT's save_pretrained wrote, or a checkpoint`);
  }
  if (!isJsonObject(config)) throw new InputError(`${file} must hold a JSON object`);
  const refuse = (key: string): never => {
    const instead = "merge the adapter with PEFT's merge_and_unload, and name the result in policy.model_name";
    throw new InputError(`${file} has ${key} = ${JSON.stringify(config[key])}, which is not supported\n  ${instead}`);
  };
  if (config['peft_type'] !== 'LORA') refuse('peft_type');
  if (!PLAIN_STARTS.includes(config['init_lora_weights'])) refuse('init_lora_weights');
  for (const [key, value] of Object.entries(config)) if (!UNDERSTOOD.has(key) && !isOff(value)) refuse(key);
  for (const key of ['use_rslora', 'use_dora']) if (typeof (config[key] ?? false) !== 'boolean') refuse(key);
  const alphas = Object.entries(config['alpha_pattern'] ?? {}).map(([key, alpha]) => [`alpha_pattern.${key}`, alpha]);
  for (const [key, value] of [['r', config['r']], ['lora_alpha', config['lora_alpha']], ...alphas]) {
    if (typeof value !== 'number') throw new InputError(`${file} must give ${key} as a number`);
  }
  return config;
}

/** As PEFT does it: the first key that, as a regular expression, matches the end of the layer's name. */
function alphaOf(layer: string, config: JsonObject, file: string): number {
  const matches = (key: string): boolean => {
    try {
      return new RegExp(`^(.*\\.)?(${key})$`).test(layer);
    } catch (error) {
      throw new InputError(`${file}: the key ${key} of alpha_pattern cannot be read: ${messageOf(error)}`);
    }
  };
  return (Object.entries(config['alpha_pattern'] ?? {}).find(([key]) => matches(key))?.[1] ?? config['lora_alpha']) as number;
}

/** `currentName` is the architecture's. */
export function readAdapter(dir: string, currentName = (stored: string): string => stored): SavedAdapter {
  const [file, weights] = [join(dir, ADAPTER_CONFIG), join(dir, ADAPTER_WEIGHTS)];
  const config = readConfig(file);
  if (!existsSync(weights)) throw new InputError(`${dir} has no ${ADAPTER_WEIGHTS}\n  save the adapter with safe_serialization=True`);

  const layers = new Map<string, { rank: number; alpha: number }>();
  const copies = new Map<string, string>();
  const [tensors, echoes]: [StoredTensor[], StoredTensor[]] = [[], []];
  for (const tensor of listTensors(weights)) {
    const written = tensor.name.startsWith(PEFT_PREFIX) ? tensor.name.slice(PEFT_PREFIX.length) : tensor.name;
    const name = currentName(written);
    const layer = /^(.*)\.lora_(?:A\.weight|embedding_A)$/.exec(written)?.[1];
    if (layer) layers.set(currentName(layer), { rank: tensor.shape[0]!, alpha: alphaOf(layer, config, file) });
    const inBase = name.replace('.base_layer.', '.');
    const isCopy = config['modules_to_save'] ? true : name.endsWith('.bias');
    if (name.endsWith('.base_layer.weight') || (!name.includes('.lora_') && !isCopy)) echoes.push({ ...tensor, name: inBase });
    else {
      tensors.push({ ...tensor, name: PEFT_PREFIX + name });
      if (!name.includes('.lora_')) copies.set(inBase, PEFT_PREFIX + name);
    }
  }
  if (layers.size === 0) throw new InputError(`${weights} holds no LoRA matrices`);
  return {
    dir,
    rank: config['r'] as number,
    alpha: config['lora_alpha'] as number,
    layer: (name) => layers.get(name),
    rslora: config['use_rslora'] === true,
    dora: config['use_dora'] === true,
    copies,
    copySettings: { bias: config['bias'] ?? 'none', modules_to_save: config['modules_to_save'] ?? null },
    tensors,
    echoes,
  };
}

/** adapter_config.json for the layers `adapted`. */
export function adapterConfig(layout: AdapterLayout, adapted: readonly string[], dropout: number): object {
  const { rank, alpha } = layout.layer(adapted[0]!)!;
  const exceptions = (key: 'rank' | 'alpha', usual: number): object =>
    Object.fromEntries(adapted.map((name) => [name, layout.layer(name)![key]]).filter(([, value]) => value !== usual));
  return {
    peft_type: 'LORA',
    task_type: 'CAUSAL_LM',
    r: rank,
    lora_alpha: alpha,
    rank_pattern: exceptions('rank', rank),
    alpha_pattern: exceptions('alpha', alpha),
    lora_dropout: dropout,
    use_rslora: layout.rslora,
    use_dora: layout.dora,
    bias: 'none',
    ...layout.copySettings,
    // Whole names, since a short one such as `proj` would make PEFT adapt a convolution too.
    target_modules: adapted,
  };
}
