// From a model's name to its files: `bundled:<name>`, a folder, or a model on the Hugging Face hub.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type { DownloadProgress } from '../../base/display.js';
import { InputError } from '../../base/errors.js';
import type { JsonObject } from '../../base/json.js';
import { expandHome, packageRoot } from '../../base/paths.js';
import { ModelCache } from './cache.js';
import { hubSettings } from './environment.js';
import { CONFIG, readModelJson, staysInside, weightsIn, type ModelFiles } from './model-files.js';
import { RemoteModel } from './remote.js';

export interface OpenOptions {
  /** A branch, tag or commit of a hub model; `main` by default. */
  readonly revision?: string;
  readonly onProgress?: (progress: DownloadProgress) => void;
}

const BUNDLED = 'bundled:';

function isHubName(name: string): boolean {
  return /^(\w[\w.-]*\/)?\w[\w.-]*$/.test(name) && !/--|\.\./.test(name);
}

const BUNDLED_ROOT = join(packageRoot, 'models');

/** Each as `bundled:<name>`. */
export function bundledModels(): string[] {
  const entries = existsSync(BUNDLED_ROOT) ? readdirSync(BUNDLED_ROOT) : [];
  return entries.filter((entry) => existsSync(join(BUNDLED_ROOT, entry, CONFIG))).map((entry) => BUNDLED + entry);
}

function bundledFolder(name: string): string {
  const names = bundledModels();
  if (names.includes(BUNDLED + name)) return join(BUNDLED_ROOT, name);
  throw new InputError(`There is no model ${BUNDLED}${name}. The bundled ones are: ${names.join(', ')}.`);
}

async function readConfig(dir: string): Promise<JsonObject> {
  const config = await readModelJson(dir, CONFIG);
  if (config) return config;
  const isAdapter = existsSync(join(dir, 'adapter_config.json'));
  const advice = isAdapter ? 'It holds a LoRA adapter: name its base model' : "Name the folder that transformers' save_pretrained wrote";
  throw new InputError(`${dir} is not a model folder: it has no ${CONFIG}. ${advice}.`);
}

async function openFolder(name: string, dir: string): Promise<ModelFiles> {
  return { name, dir, config: await readConfig(dir), weights: () => weightsIn(dir) };
}

async function openRemote(name: string, { revision = 'main', onProgress }: OpenOptions): Promise<ModelFiles> {
  const remote = new RemoteModel(name, revision, hubSettings(), onProgress);
  const commit = await remote.open();
  const dir = remote.cache.snapshot(commit);
  return { name, dir, revision: commit, config: await readConfig(dir), weights: () => remote.weights(commit) };
}

/** Undefined for a model on the hub. */
async function openLocal(name: string, { revision = 'main' }: OpenOptions): Promise<ModelFiles | undefined> {
  if (name.startsWith(BUNDLED)) return openFolder(name, bundledFolder(name.slice(BUNDLED.length)));
  if (name.trim() === '') throw new InputError('The model has no name. Set policy.model_name to a Hugging Face name or a folder.');
  const path = resolve(expandHome(name));
  if (existsSync(path)) {
    if (statSync(path).isDirectory()) return openFolder(name, path);
    throw new InputError(`The model ${name} is a file. Name the folder that holds its ${CONFIG} and weights.`);
  }
  if (isHubName(name)) {
    if (staysInside(revision)) return undefined;
    throw new InputError(`${JSON.stringify(revision)} is not a branch, tag or commit of the model ${name}.`);
  }
  throw new InputError(`The model ${name} was not found: there is no folder ${path}, and a Hugging Face name looks like owner/model.`);
}

/** Opens `bundled:<name>`, a folder, or else a model on the Hugging Face hub. */
export async function openModel(name: string, options: OpenOptions = {}): Promise<ModelFiles> {
  return (await openLocal(name, options)) ?? openRemote(name, options);
}

/** Like `openModel`, but it asks no server and writes nothing. Undefined for a hub model whose config is not in the cache. */
export async function findModel(name: string, options: Pick<OpenOptions, 'revision'> = {}): Promise<ModelFiles | undefined> {
  const local = await openLocal(name, options);
  if (local) return local;
  const cache = new ModelCache(name, hubSettings());
  const commit = await cache.commitOf(options.revision ?? 'main');
  if (!commit || !cache.has(commit, CONFIG)) return undefined;
  return { ...(await openFolder(name, cache.snapshot(commit))), revision: commit };
}
