import memoize from 'lodash/memoize.js';
import { decoded } from '../../core/model/images/image.js';
import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/corruption/marks.schema.json' with { type: 'json' };
import type { MarksOptions } from '../../schemas/options.js';
import { Canvas, maskOf, scaleOf, type Colour, type Mask } from './shared/canvas.js';
import { repainting } from './shared/wrappers.js';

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
