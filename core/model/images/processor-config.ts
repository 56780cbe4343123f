// The settings of a model's image processor: those of its files, with `policy.image_processor_kwargs` laid over them.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../../base/errors.js';
import { writeJson } from '../../base/files.js';
import { isJsonObject, type JsonObject } from '../../base/json.js';
import { readModelJson, type ModelFiles } from '../hub/model-files.js';

const [PROCESSOR, PREPROCESSOR] = ['processor_config.json', 'preprocessor_config.json'];

/** Undefined for a text model. transformers 5 saves them inside processor_config.json, and prefers those when it loads. */
export async function readImageSettings({ dir, imageOverrides }: ModelFiles): Promise<JsonObject | undefined> {
  const nested = (await readModelJson(dir, PROCESSOR))?.image_processor;
  const own = isJsonObject(nested) ? nested : await readModelJson(dir, PREPROCESSOR);
  return own && { ...own, ...imageOverrides };
}

/** Writes the overrides into the settings that were copied to `dir`, so that a saved model sees images as it did in training. */
export async function saveImageOverrides({ imageOverrides }: ModelFiles, dir: string): Promise<void> {
  if (!imageOverrides) return;
  const whole = await readModelJson(dir, PROCESSOR);
  if (isJsonObject(whole?.image_processor)) {
    writeJson(join(dir, PROCESSOR), { ...whole, image_processor: { ...whole.image_processor, ...imageOverrides } });
  }
  if (existsSync(join(dir, PREPROCESSOR))) {
    writeJson(join(dir, PREPROCESSOR), { ...(await readModelJson(dir, PREPROCESSOR)), ...imageOverrides });
  }
}

export function refuseSettings({ name }: ModelFiles, problem: string): never {
  throw new InputError(`Cannot use the image settings of ${name} (${PREPROCESSOR}): ${problem}.`);
}

export function isCount(value: unknown): value is number {
  return Number.isInteger(value) && (value as number) > 0;
}

export function countOf(files: ModelFiles, key: string, value: unknown): number {
  return isCount(value) ? value : refuseSettings(files, `${key} must be a positive integer`);
}

export function sectionOf(settings: JsonObject, key: string): JsonObject {
  return isJsonObject(settings[key]) ? settings[key] : {};
}
