import { isJsonObject, type JsonObject } from '../../core/model/hub/model-files.js';
import { definePlugin } from '../../core/plugin/define.js';
import { BackendProcess } from '../../core/tensor/backend/process.js';
import schema from '../../schemas/backend/onnx.schema.json' with { type: 'json' };
import type { OnnxOptions } from '../../schemas/options.js';

/** The bundled models are narrower, and SmolLM2-135M is wider. */
const TINY_WIDTH = 512;

const isTiny = (config: JsonObject): boolean => Number((isJsonObject(config.text_config) ? config.text_config : config).hidden_size) < TINY_WIDTH;

export default definePlugin({
  slot: 'backend',
  name: 'onnx',
  schema,
  // The model is open by the time a device is chosen.
  create: (options: OnnxOptions, context) => new BackendProcess({ ...options, isTiny: () => isTiny(context.modelFiles.config) }),
});
