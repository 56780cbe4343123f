// Scatters red stars over each screenshot. These are not the numbered marks by which an agent names elements.
import memoize from 'lodash/memoize.js';
import { definePlugin } from 'recipe-rl';
import { decoded } from 'recipe-rl/env';
import { Canvas, maskOf, scaleOf, type Colour, type Mask } from 'recipe-rl/plugins/corruption/shared/canvas.js';
import { repainting } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import type { MarksOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/corruption/marks.schema.json' with { type: 'json' };

const RED: Colour = [255, 0, 0];
const INNER_RADIUS = 0.4;

/** Corner i lies at 90° + 36° i, on the outer circle for even i and on the inner for odd. */
function star(radius: number): Promise<Mask> {
  const side = Math.ceil(2 * radius);
  const corners = Array.from({ length: 10 }, (_, i) => {
    const [angle, reach] = [Math.PI / 2 + (i * Math.PI) / 5, i % 2 === 0 ? radius : radius * INNER_RADIUS];
    return `${side / 2 + reach * Math.cos(angle)},${side / 2 - reach * Math.sin(angle)}`;
  });
  return maskOf(side, side, `<polygon points="${corners.join(' ')}"/>`);
}

export default definePlugin({
  slot: 'corruption',
  name: 'marks',
  schema,
  create({ count, size }: MarksOptions) {
    const starOf = memoize(star);
    return repainting(async (screenshot, random) => {
      const mask = await starOf(size * scaleOf(screenshot));
      const canvas = new Canvas(await decoded(screenshot));
      for (let drawn = 0; drawn < count; drawn++) {
        canvas.stamp(mask, random.int(screenshot.width - mask.width + 1), random.int(screenshot.height - mask.height + 1), RED);
      }
      return canvas.image();
    });
  },
});
