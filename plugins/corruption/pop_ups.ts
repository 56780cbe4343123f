import { definePlugin, type Image, type Random } from 'recipe-rl';
import { decoded } from 'recipe-rl/env';
import { BLACK, Canvas, scaleOf, WHITE, type Box, type Colour } from 'recipe-rl/plugins/corruption/shared/canvas.js';
import { Lettering, write } from 'recipe-rl/plugins/corruption/shared/lettering.js';
import { repainting } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import type { PopUpsOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/corruption/pop_ups.schema.json' with { type: 'json' };

/** In pixels of a 1920 × 1080 screen. */
const EDGE = 2;
const STRIP = 50;
const FONT_SIZE = 100;
const LIGHT_GREY: Colour = [211, 211, 211];

/** Along one side of the screen: between half of `share` and all of it, anywhere. */
function drawSpan(side: number, share: number, random: Random): [start: number, length: number] {
  const length = Math.ceil((side * share * (1 + random.next())) / 2);
  return [random.int(side - length + 1), length];
}

export default definePlugin({
  slot: 'corruption',
  name: 'pop_ups',
  schema,
  create(options: PopUpsOptions) {
    const lettering = new Lettering();
    const paint = async (screenshot: Image, random: Random): Promise<Image> => {
      const scale = scaleOf(screenshot);
      const [x, width] = drawSpan(screenshot.width, options.width, random);
      const [y, height] = drawSpan(screenshot.height, options.height, random);
      const edge = Math.ceil(EDGE * scale);
      const strip = Math.round(Math.min(STRIP * scale, height / 3));
      const body: Box = { x: x + edge, y: y + edge, width: width - 2 * edge, height: height - 2 * edge - strip };
      const button: Box = { ...body, y: body.y + body.height, height: strip };
      const lines = options.text.map((line) => line.replaceAll('{x}', `${x + (width >> 1)}`).replaceAll('{y}', `${y + (height >> 1)}`));

      const canvas = new Canvas(await decoded(screenshot));
      canvas.fill({ x, y, width, height }, BLACK);
      canvas.fill(body, WHITE);
      canvas.fill(button, LIGHT_GREY);
      write(canvas, await lettering.set(lines, body, FONT_SIZE * scale), BLACK);
      write(canvas, await lettering.set([options.button], button, FONT_SIZE * scale), BLACK);
      return canvas.image();
    };
    return { ...repainting(paint), start: () => lettering.start() };
  },
});
