import { definePlugin } from 'recipe-rl';
import { decoded, imageFromRgb, resizeBicubic } from 'recipe-rl/env';
import { repainting } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import type { ResolutionOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/corruption/resolution.schema.json' with { type: 'json' };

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
