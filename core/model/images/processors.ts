// Chooses a model's image processor, and says which of its settings a recipe may override.
import { InputError } from '../../base/errors.js';
import { isJsonObject, type JsonObject } from '../../base/json.js';
import { suggestion } from '../../config/suggest.js';
import type { ImageProcessor } from '../chat/messages.js';
import type { ModelFiles } from '../hub/model-files.js';
import { Idefics3ImageProcessor } from './idefics3.js';
import { isCount, readImageSettings, refuseSettings } from './processor-config.js';
import { QwenImageProcessor } from './qwen.js';

export const IMAGE_OVERRIDES = 'policy.image_processor_kwargs';

interface Form {
  readonly wanted: string;
  fits(value: unknown): boolean;
}

interface Family {
  /** Of `image_processor_type`. */
  readonly type: RegExp;
  readonly Processor: new (files: ModelFiles, settings: JsonObject) => ImageProcessor;
  /** The other settings follow from the model's weights. */
  readonly adjustable: Readonly<Record<string, Form>>;
}

const FLAG: Form = { wanted: 'true or false', fits: (value) => typeof value === 'boolean' };
const COUNT: Form = { wanted: 'a positive integer', fits: isCount };
const EDGE: Form = {
  wanted: 'a map such as {longest_edge: 1024}',
  fits: (value) => isJsonObject(value) && Object.keys(value).length === 1 && isCount(value.longest_edge),
};

const FAMILIES: readonly Family[] = [
  {
    type: /^Qwen(2|2_5_|3)VLImageProcessor/,
    Processor: QwenImageProcessor,
    adjustable: { min_pixels: COUNT, max_pixels: COUNT, do_resize: FLAG },
  },
  {
    type: /^Idefics3ImageProcessor/,
    Processor: Idefics3ImageProcessor,
    adjustable: { do_image_splitting: FLAG, size: EDGE, do_resize: FLAG },
  },
];

function familyOf(files: ModelFiles, settings: JsonObject): Family {
  const name = String(settings.image_processor_type ?? 'Qwen2VLImageProcessor');
  const family = FAMILIES.find(({ type }) => type.test(name));
  return family ?? refuseSettings(files, `only the processors of Qwen-VL and Idefics3 are supported, not ${name}`);
}

/** Undefined for a text model. */
export async function loadImageProcessor(files: ModelFiles): Promise<ImageProcessor | undefined> {
  const settings = await readImageSettings(files);
  return settings && new (familyOf(files, settings).Processor)(files, settings);
}

/** The model with `kwargs` laid over its image settings. A null among them leaves the model's own setting. */
export async function withImageOverrides(files: ModelFiles, kwargs: JsonObject): Promise<ModelFiles> {
  const given = Object.entries(kwargs).filter(([, value]) => value !== null);
  if (given.length === 0) return files;
  const settings = await readImageSettings(files);
  for (const [name, value] of given) {
    const key = `${IMAGE_OVERRIDES}.${name}`;
    if (!settings) throw new InputError(`${key} is set, but ${files.name} takes no images\n  set it to null, or choose a vision model`);
    const { adjustable } = familyOf(files, settings);
    if (!Object.hasOwn(adjustable, name)) {
      const hint = suggestion(name, Object.keys(adjustable), 'those that can');
      throw new InputError(`${key} is not among the image settings of ${files.name} that can be changed\n  ${hint}`);
    }
    const { fits, wanted } = adjustable[name]!;
    if (!fits(value)) throw new InputError(`${key} must be ${wanted}, not ${JSON.stringify(value)}`);
  }
  return { ...files, imageOverrides: Object.fromEntries(given) };
}
