// Replaces each screenshot with one flat grey, which shows how much of a result comes from the screen.
import { definePlugin, type Image } from 'recipe-rl';
import { imageFromRgb } from 'recipe-rl/env';
import { repainting } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import type { BlankOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/corruption/blank.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'corruption',
  name: 'blank',
  schema,
  create({ level }: BlankOptions) {
    let blank: Image | undefined;
    return repainting(({ width, height }) => {
      if (blank?.width === width && blank.height === height) return blank;
      return (blank = imageFromRgb(width, height, new Uint8Array(width * height * 3).fill(level)));
    });
  },
});
