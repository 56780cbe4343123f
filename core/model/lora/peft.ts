// Adapters as PEFT saves them.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import partition from 'lodash/partition.js';
import { InputError, messageOf } from '../../base/errors.js';
import { isJsonObject, type JsonObject } from '../../base/json.js';
import { listTensors, type StoredTensor } from '../../tensor/safetensors.js';
import { PEFT_PREFIX, type Adapter, type AdapterLayout, type LayerSettings } from './adapter.js';
import { isAdapted, isTarget } from './targets.js';

export const ADAPTER_CONFIG = 'adapter_config.json';
export const ADAPTER_WEIGHTS = 'adapter_model.safetensors';

export interface SavedAdapter extends AdapterLayout {
  readonly dir: string;
  /** Those that train, under the names that the model asks for. */
  readonly tensors: readonly StoredTensor[];
  /** Frozen weights that PEFT saves beside an adapted embedding or head, under the base model's names. */
  readonly echoes: readonly StoredTensor[];
}

/** Settings that are followed, that the tensors' names settle, or that do not change a trained adapter's output. Any other must be off. */
const UNDERSTOOD = new Set([
  ...['peft_type', 'r', 'lora_alpha', 'use_rslora', 'use_dora', 'alpha_pattern', 'rank_pattern', 'bias', 'modules_to_save'],
  ...['target_modules', 'target_parameters', 'exclude_modules', 'layers_to_transform', 'layers_pattern', 'init_lora_weights'],
  ...['auto_mapping', 'base_model_name_or_path', 'revision', 'task_type', 'inference_mode', 'peft_version', 'lora_dropout'],
  ...['fan_in_fan_out', 'megatron_core', 'qalora_group_size', 'eva_config', 'runtime_config'],
]);
/** The others, such as PiSSA, also change the base model. */
const PLAIN_STARTS: readonly unknown[] = [undefined, true, false, 'gaussian', 'eva', 'orthogonal'];

const isOff = (value: unknown): boolean => !value || (typeof value === 'object' && Object.keys(value).length === 0);

export function freshLayout(adapter: Adapter): AdapterLayout {
  const { rank, alpha, rslora = false } = adapter;
  const layer: AdapterLayout['layer'] = (name) => (isAdapted(adapter, name) ? { rank, alpha } : undefined);
  // As in PEFT, layers that are joined have the sum of their ranks, and keep their scale.
  const stack: AdapterLayout['stack'] = (name, parts) => {
    const [named, left] = partition(parts, layer);
    if (named.length === 0) return layer(name);
    if (left.length === 0) return { rank: rank * parts.length, alpha: alpha * parts.length };
    const fix = 'name both in lora.target_modules, or neither';
    throw new InputError(`${named[0]} cannot be adapted without ${left[0]}: the experts hold them as one matrix\n  ${fix}`);
  };
  return { rank, alpha, layer, stack, rslora, dora: false, copies: new Map(), copySettings: {} };
}

/** Of any layer. `stacks` has the parts of each of the experts' stacks. */
export function settingsIn(layout: AdapterLayout, name: string, stacks: ReadonlyMap<string, readonly string[]>): LayerSettings | undefined {
  return stacks.has(name) ? layout.stack(name, stacks.get(name)!) : layout.layer(name);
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
  const parameters = config['target_parameters'] ?? [];
  if (!Array.isArray(parameters) || parameters.some((name) => typeof name !== 'string')) refuse('target_parameters');
  const alphas = Object.entries(config['alpha_pattern'] ?? {}).map(([key, alpha]) => [`alpha_pattern.${key}`, alpha]);
  for (const [key, value] of [['r', config['r']], ['lora_alpha', config['lora_alpha']], ...alphas]) {
    if (typeof value !== 'number') throw new InputError(`${file} must give ${key} as a number`);
  }
  return config;
}

/** As PEFT does it: the first key that, as a regular expression, matches the end of the layer's name. */
function settingOf(setting: 'rank' | 'alpha', layer: string, config: JsonObject, file: string): number {
  const matches = (key: string): boolean => {
    try {
      return new RegExp(`^(.*\\.)?(${key})$`).test(layer);
    } catch (error) {
      throw new InputError(`${file}: the key ${key} of ${setting}_pattern cannot be read: ${messageOf(error)}`);
    }
  };
  const usual = config[setting === 'rank' ? 'r' : 'lora_alpha'];
  return (Object.entries(config[`${setting}_pattern`] ?? {}).find(([key]) => matches(key))?.[1] ?? usual) as number;
}

/** `currentName` is the architecture's. */
export function readAdapter(dir: string, currentName = (stored: string): string => stored): SavedAdapter {
  const [file, weights] = [join(dir, ADAPTER_CONFIG), join(dir, ADAPTER_WEIGHTS)];
  const config = readConfig(file);
  if (!existsSync(weights)) throw new InputError(`${dir} has no ${ADAPTER_WEIGHTS}\n  save the adapter with safe_serialization=True`);

  const isParameter = (name: string): boolean => ((config['target_parameters'] ?? []) as string[]).some((target) => isTarget(name, target));
  const alphaOf = (name: string): number => settingOf('alpha', isParameter(`${name}.weight`) ? `${name}.weight` : name, config, file);
  const layers = new Map<string, LayerSettings>();
  const copies = new Map<string, string>();
  const [tensors, echoes]: [StoredTensor[], StoredTensor[]] = [[], []];
  for (const tensor of listTensors(weights)) {
    const written = tensor.name.startsWith(PEFT_PREFIX) ? tensor.name.slice(PEFT_PREFIX.length) : tensor.name;
    const name = currentName(written);
    const layer = /^(.*)\.lora_(?:A\.weight|embedding_A)$/.exec(written)?.[1];
    if (layer) layers.set(currentName(layer), { rank: tensor.shape[0]!, alpha: alphaOf(layer) });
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
    stack: (name) => {
      const experts = name.slice(0, name.lastIndexOf('.'));
      if ([...layers.keys()].some((layer) => layer.startsWith(`${experts}.0.`))) {
        const fix = 'load it with PEFT on transformers 5, and save it again';
        throw new InputError(`${weights} has matrices for each expert of ${experts}, as PEFT saved them on transformers 4\n  ${fix}`);
      }
      return layers.has(experts) && isParameter(name) ? { rank: settingOf('rank', name, config, file), alpha: alphaOf(name) } : undefined;
    },
    rslora: config['use_rslora'] === true,
    dora: config['use_dora'] === true,
    copies,
    copySettings: { bias: config['bias'] ?? 'none', modules_to_save: config['modules_to_save'] ?? null },
    tensors,
    echoes,
  };
}

/** adapter_config.json for the layers `adapted`. `stacks` has the parts of those that are the experts'. */
export function adapterConfig(
  layout: AdapterLayout,
  adapted: readonly string[],
  dropout: number,
  stacks: ReadonlyMap<string, readonly string[]> = new Map(),
): object {
  const { rank, alpha } = layout;
  const [parameters, modules] = partition(adapted, (name) => stacks.has(name));
  const exceptions = (key: 'rank' | 'alpha', usual: number): object =>
    Object.fromEntries(adapted.map((name) => [name, settingsIn(layout, name, stacks)![key]]).filter(([, value]) => value !== usual));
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
    target_modules: modules,
    ...(parameters.length > 0 && { target_parameters: parameters }),
  };
}
