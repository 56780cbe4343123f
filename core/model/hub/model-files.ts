// A model's folder, as transformers' `save_pretrained` writes it: its JSON files, and its weights in one file or in shards.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError, messageOf } from '../../base/errors.js';
import { isJsonObject, type JsonObject } from '../../base/json.js';

/** A Hugging Face model on this machine. Its small files are there; the weights come on demand. */
export interface ModelFiles {
  /** As the user gave it: a hub name or a folder. */
  readonly name: string;
  /** Holds `config.json`, the tokenizer's files, and whichever of the generation and image settings the model has. */
  readonly dir: string;
  /** The commit of a hub model. */
  readonly revision?: string;
  /** `config.json`, parsed. */
  readonly config: Readonly<Record<string, unknown>>;
  /** Settings that take the place of those in its image processor's file. */
  readonly imageOverrides?: Readonly<Record<string, unknown>>;
  /** Paths of the safetensors files, downloaded if need be. Empty for a folder that holds none. */
  weights(): Promise<string[]>;
}

export const CONFIG = 'config.json';
export const WEIGHTS = 'model.safetensors';
export const WEIGHTS_INDEX = 'model.safetensors.index.json';

/** One of a model's JSON files, or undefined if it has none of that name. */
export async function readModelJson(dir: string, file: string): Promise<JsonObject | undefined> {
  const path = join(dir, file);
  if (!existsSync(path)) return undefined;
  try {
    const value: unknown = JSON.parse((await readFile(path, 'utf8')).replace(/^\uFEFF/, ''));
    if (!isJsonObject(value)) throw new Error('it holds no JSON object');
    return value;
  } catch (error) {
    throw new InputError(`Cannot read ${path}: ${messageOf(error)}. Repair the file or fetch the model again.`);
  }
}

/** True of a relative path that cannot leave its folder on any system. */
export function staysInside(path: string): boolean {
  return !/[\\:\0]/.test(path) && path.split('/').every((part) => !/^[. ]*$/.test(part));
}

/** The files that the index in `dir` spreads the weights over. */
export async function shardNames(dir: string): Promise<string[]> {
  const index = join(dir, WEIGHTS_INDEX);
  const weightMap = (await readModelJson(dir, WEIGHTS_INDEX))?.weight_map;
  const names = isJsonObject(weightMap) ? [...new Set(Object.values(weightMap))] : [];
  if (names.length === 0) throw new InputError(`${index} names no shards: it needs a weight_map from tensor names to files.`);
  for (const name of names) {
    if (typeof name !== 'string' || !staysInside(name) || !name.endsWith('.safetensors')) {
      throw new InputError(`${index} names the shard ${JSON.stringify(name)}, which is not a safetensors file inside the model's folder.`);
    }
  }
  return (names as string[]).sort();
}

/** A single file wins over an index, as in transformers. */
export async function weightsIn(dir: string): Promise<string[]> {
  if (existsSync(join(dir, WEIGHTS))) return [join(dir, WEIGHTS)];
  if (!existsSync(join(dir, WEIGHTS_INDEX))) return [];
  const shards = (await shardNames(dir)).map((name) => join(dir, name));
  const missing = shards.find((shard) => !existsSync(shard));
  if (missing) throw new InputError(`${missing} is missing, though ${WEIGHTS_INDEX} names it. Copy or download the whole model.`);
  return shards;
}
