import { decoded, imageFromRgb } from '../../core/model/images/image.js';
import { resizeBicubic } from '../../core/model/images/resize.js';
import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/corruption/resolution.schema.json' with { type: 'json' };
import type { ResolutionOptions } from '../../schemas/options.js';
import { repainting } from './shared/wrappers.js';

export default definePlugin({
  slot: 'corruption',
  name: 'resolution',
  schema,
  create: ({ scale }: ResolutionOptions) =>
    repainting(async (screenshot) => {
      const shrunk = (side: number): number => Math.max(1, Math.floor(side / scale));
      const [width, height] = [shrunk(screenshot.width), shrunk(screenshot.height)];
      return imageFromRgb(width, height, resizeBicubic(await decoded(screenshot), width, height));
    }),
});
