import { Ajv } from 'ajv';
import { Random } from '#core/base/random.js';
import { imageFromRgb } from '#core/model/images/image.js';
import { builtins } from '#plugins/index.js';

const ajv = new Ajv({ useDefaults: true, strict: false });

/** A built-in plugin, with its schema's defaults under these options. */
export function created(slot, name, options = {}, context = {}) {
  const plugin = builtins.find((each) => each.slot === slot && each.name === name);
  const filled = structuredClone(options);
  if (!ajv.validate(plugin.schema, filled)) throw new Error(ajv.errorsText());
  return plugin.create(filled, context);
}

export function corrupted(session, name, options, seed = 0) {
  return created('corruption', name, options).wrap(session, new Random(seed));
}

export function flatImage(width, height, level = 100) {
  return imageFromRgb(width, height, new Uint8Array(width * height * 3).fill(level));
}
