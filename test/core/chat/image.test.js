import sharp from 'sharp';
import t from 'tap';
import { decodeImage, encodePng, imageFromRgb } from '#core/chat/image.js';
import { picture } from '../../support/picture.js';

const original = picture(7, 5);
t.strictSame(await decodeImage(await encodePng(original)), original, 'a PNG keeps the pixels, and so the hash');
t.not(imageFromRgb(5, 7, original.rgb).hash, original.hash, 'the hash covers the size');
t.not(imageFromRgb(7, 5, original.rgb.with(50, original.rgb[50] ^ 1)).hash, original.hash, 'and every bit');

for (const [name, space, pixel, rgb] of [
  ['grey', 'b-w', [90], [90, 90, 90]],
  ['translucent', 'srgb', [10, 20, 30, 128], [10, 20, 30]],
]) {
  const raw = { width: 1, height: 1, channels: pixel.length };
  const png = await sharp(Uint8Array.from(pixel), { raw }).toColourspace(space).png().toBuffer();
  t.strictSame([...(await decodeImage(png)).rgb], rgb, `${name} becomes RGB`);
}

t.throws(() => imageFromRgb(2, 2, new Uint8Array(16)), /has 12 bytes, not 16/);
t.throws(() => imageFromRgb(0, 2, new Uint8Array(0)), /positive integers/);
await t.rejects(decodeImage(Uint8Array.of(1, 2, 3)), /Cannot decode an image of 3 bytes/);
