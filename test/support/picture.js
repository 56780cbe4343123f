import { createHash } from 'node:crypto';
import sharp from 'sharp';
import { imageFromRgb } from '#core/model/images/image.js';

/** The same pixels as `picture` in test/oracle/chat.py. */
export function picture(width, height) {
  const rgb = new Uint8Array(width * height * 3);
  for (let y = 0, i = 0; y < height; y++) {
    for (let x = 0; x < width; x++) {
      const stripe = Math.floor(x / 5);
      const isEdge = (stripe + Math.floor(y / 3)) % 3 === 0;
      for (let channel = 0; channel < 3; channel++) {
        rgb[i++] = isEdge ? 255 * (stripe % 2) : (x * x * 7 + y * y * 13 + x * y * 3 + channel * 101) % 256;
      }
    }
  }
  return imageFromRgb(width, height, rgb);
}

/** As `digest` in test/oracle/tiles.py. */
export function digestOf(patches) {
  return patches.reduce((hash, { pixels }) => hash.update(pixels), createHash('sha256')).digest('hex');
}

export function fileFor({ width, height, rgb }, format) {
  return sharp(rgb, { raw: { width, height, channels: 3 } }).toFormat(format).toBuffer();
}
