import { BackendProcess } from '../../core/backend/process.js';
import { InputError } from '../../core/errors.js';
import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/backend/onnx.schema.json' with { type: 'json' };
import type { OnnxOptions } from '../../schemas/options.js';

export default definePlugin({
  slot: 'backend',
  name: 'onnx',
  schema,
  create: ({ device, threads }: OnnxOptions) => {
    if (device !== 'auto' && device !== 'cpu') {
      throw new InputError(`backend.device is ${device}, but this version runs on the CPU alone\n  set backend.device=cpu`);
    }
    return new BackendProcess({ threads });
  },
});
