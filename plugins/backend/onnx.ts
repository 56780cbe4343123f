// ONNX Runtime, on the CPU, CUDA or WebGPU, in a child process.
import { definePlugin } from 'recipe-rl';
import { BackendProcess, isJsonObject, type JsonObject } from 'recipe-rl/experimental';
import type { OnnxOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/backend/onnx.schema.json' with { type: 'json' };

/** The bundled models are narrower, and SmolLM2-135M is wider. */
const TINY_WIDTH = 512;

function isTiny(config: JsonObject): boolean {
  return Number((isJsonObject(config.text_config) ? config.text_config : config).hidden_size) < TINY_WIDTH;
}

export default definePlugin({
  slot: 'backend',
  name: 'onnx',
  schema,
  // The model is open by the time a device is chosen.
  create: (options: OnnxOptions, context) => new BackendProcess({ ...options, isTiny: () => isTiny(context.modelFiles.config) }),
});
