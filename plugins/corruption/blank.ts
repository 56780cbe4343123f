import type { Image } from '../../core/model/chat/messages.js';
import { imageFromRgb } from '../../core/model/images/image.js';
import { definePlugin } from '../../core/plugin/define.js';
import schema from '../../schemas/corruption/blank.schema.json' with { type: 'json' };
import type { BlankOptions } from '../../schemas/options.js';
import { repainting } from './shared/wrappers.js';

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
