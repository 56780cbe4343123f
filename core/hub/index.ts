import { existsSync, readdirSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { InputError } from '../errors.js';
import { packageRoot } from '../package.js';
import { CONFIG, type Json, readModelJson, staysInside, weightsIn } from './folder.js';
import { RemoteModel } from './remote.js';
import { expandHome, hubSettings } from './settings.js';
import type { DownloadProgress, ModelFiles } from './types.js';

export interface OpenOptions {
  /** A branch, tag or commit of a hub model; `main` by default. */
  readonly revision?: string;
  readonly onProgress?: (progress: DownloadProgress) => void;
}

const BUNDLED = 'bundled:';

function isHubName(name: string): boolean {
  return /^(\w[\w.-]*\/)?\w[\w.-]*$/.test(name) && !/--|\.\./.test(name);
}

function bundledFolder(name: string): string {
  const root = join(packageRoot, 'models');
  const names = existsSync(root) ? readdirSync(root).filter((entry) => existsSync(join(root, entry, CONFIG))) : [];
  if (names.includes(name)) return join(root, name);
  throw new InputError(`There is no model ${BUNDLED}${name}. The bundled ones are: ${names.map((each) => BUNDLED + each).join(', ')}.`);
}

async function readConfig(dir: string): Promise<Json> {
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
  if (!staysInside(revision)) throw new InputError(`${JSON.stringify(revision)} is not a branch, tag or commit of the model ${name}.`);
  const remote = new RemoteModel(name, revision, hubSettings(), onProgress);
  const commit = await remote.open();
  const dir = remote.cache.snapshot(commit);
  return { name, dir, revision: commit, config: await readConfig(dir), weights: () => remote.weights(commit) };
}

/** Opens `bundled:<name>`, a folder, or else a model on the Hugging Face hub. */
export async function openModel(name: string, options: OpenOptions = {}): Promise<ModelFiles> {
  if (name.startsWith(BUNDLED)) return openFolder(name, bundledFolder(name.slice(BUNDLED.length)));
  if (name.trim() === '') throw new InputError('The model has no name. Set policy.model_name to a Hugging Face name or a folder.');
  const path = resolve(expandHome(name));
  if (existsSync(path)) {
    if (statSync(path).isDirectory()) return openFolder(name, path);
    throw new InputError(`The model ${name} is a file. Name the folder that holds its ${CONFIG} and weights.`);
  }
  if (isHubName(name)) return openRemote(name, options);
  throw new InputError(`The model ${name} was not found: there is no folder ${path}, and a Hugging Face name looks like owner/model.`);
}
