import { InputError } from '../../core/errors.js';
import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/env/mobilegym.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'env',
  name: 'mobilegym',
  schema,
  create(): never {
    throw new InputError(
      "env mobilegym: this version has no driver for MobileGym's simulator, so the paper's run cannot start\n" +
        '  that run also needs a built checkout of https://github.com/Purewhiter/mobilegym, and 2 GPUs of 96 GB for the 4B model\n' +
        "  scale=laptop runs the same loop on pocket, a small bundled phone that is not the paper's environment",
    );
  },
});
