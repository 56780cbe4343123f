import { definePlugin, type Image } from 'recipe-rl';
import { decoded } from 'recipe-rl/env';
import { BLACK, Canvas, scaleOf, WHITE } from 'recipe-rl/plugins/corruption/shared/canvas.js';
import { heightOfLines, Lettering, write } from 'recipe-rl/plugins/corruption/shared/lettering.js';
import { repainting } from 'recipe-rl/plugins/corruption/shared/wrappers.js';
import type { SubtitleOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/corruption/subtitle.schema.json' with { type: 'json' };

/** In pixels of a 1920 × 1080 screen. */
const PADDING = 40;
const OUTLINE = 2;

export default definePlugin({
  slot: 'corruption',
  name: 'subtitle',
  schema,
  create({ text, position, font_size: fontSize }: SubtitleOptions) {
    const lettering = new Lettering();
    const paint = async (screenshot: Image): Promise<Image> => {
      const scale = scaleOf(screenshot);
      const [padding, outline] = [Math.round(PADDING * scale), Math.ceil(OUTLINE * scale)];
      const height = Math.min(heightOfLines(text.length, fontSize * scale), screenshot.height - 2 * padding);
      const y = position === 'top' ? padding : screenshot.height - padding - height;
      const setting = await lettering.set(text, { x: outline, y, width: screenshot.width - 2 * outline, height }, fontSize * scale);

      const canvas = new Canvas(await decoded(screenshot));
      for (const dx of [-outline, 0, outline]) for (const dy of [-outline, 0, outline]) write(canvas, setting, BLACK, [dx, dy]);
      write(canvas, setting, WHITE);
      return canvas.image();
    };
    return { ...repainting(paint), start: () => lettering.start() };
  },
});
