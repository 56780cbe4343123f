import { definePlugin, type Image, type Random } from 'recipe-rl';
import { imageFromRgb } from 'recipe-rl/env';
import { disturbing } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import schema from 'recipe-rl/schemas/corruption/wallpaper.schema.json' with { type: 'json' };

const MOST_CRESTS = 4;

/** Each colour channel is a sine wave with its own direction, length and phase. */
function waves({ width, height }: Image, random: Random): Image {
  const rgb = new Uint8Array(width * height * 3);
  const rate = (side: number): number => (2 * Math.PI * MOST_CRESTS * (2 * random.next() - 1)) / side;
  for (let channel = 0; channel < 3; channel++) {
    const [across, down, phase] = [rate(width), rate(height), 2 * Math.PI * random.next()];
    for (let y = 0, at = channel; y < height; y++) {
      for (let x = 0; x < width; x++, at += 3) rgb[at] = Math.round(128 + 100 * Math.sin(across * x + down * y + phase));
    }
  }
  return imageFromRgb(width, height, rgb);
}

export default definePlugin({
  slot: 'corruption',
  name: 'wallpaper',
  schema,
  create: () => disturbing('wallpaper', {}, ({ screenshot }, random) => ({ type: 'wallpaper', image: waves(screenshot!, random) })),
});
