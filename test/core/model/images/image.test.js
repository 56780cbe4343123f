import sharp from 'sharp';
import t from 'tap';
import { checkedImage, decoded, decodeImage, encodePng, fileOf, imageFromRgb } from '#core/model/images/image.js';
import { isBlank } from '#core/train/screen-check.js';
import { goldenPath, readJson } from '../../../support/golden.js';
import { fileFor, picture } from '../../../support/picture.js';

const original = picture(7, 5);
t.strictSame((await decodeImage(await encodePng(original))).rgb, original.rgb, 'a PNG keeps the pixels');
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

await t.test("every mode and orientation gives the pixels of transformers' load_image", async (t) => {
  for (const [name, { file, size, rgb }] of Object.entries(readJson(goldenPath('image-modes.json')))) {
    const image = await checkedImage(Buffer.from(file, 'base64'));
    t.strictSame([image.width, image.height, Buffer.from((await decoded(image)).rgb).toString('base64')], [...size, rgb], name);
  }
});

t.throws(() => imageFromRgb(2, 2, new Uint8Array(16)), /has 12 bytes, not 16/);
t.throws(() => imageFromRgb(0, 2, new Uint8Array(0)), /positive integers/);
await t.rejects(decodeImage(Uint8Array.of(1, 2, 3)), /Cannot decode an image of 3 bytes/);
await t.rejects(decodeImage(new Uint8Array(0)), /Cannot decode an image of 0 bytes/);

for (const format of ['png', 'jpeg', 'webp']) {
  await t.test(`a ${format} file stays that file, and reads as sharp's pixels`, async (t) => {
    const [bytes, other] = [await fileFor(picture(70, 50), format), await fileFor(picture(50, 70), format)];
    const given = Buffer.from(bytes);
    const image = await decodeImage(given);
    given.fill(0);
    t.strictSame([image.width, image.height, fileOf(image)], [70, 50, { format, bytes: new Uint8Array(bytes) }]);
    t.ok((await sharp(bytes).raw().toBuffer()).equals(image.rgb), 'at once');
    t.ok((await sharp(other).raw().toBuffer()).equals((await decoded(await decodeImage(other))).rgb), 'and when awaited');
    t.equal((await decodeImage(bytes)).hash, image.hash);
    t.not((await decodeImage(other)).hash, image.hash);
    t.equal(fileOf({ ...image, hash: 'changed' }), undefined, 'a copy may have other pixels');
  });
}

await t.test('a file of another format is decoded at once', async (t) => {
  t.strictSame(await decodeImage(await sharp(await encodePng(original)).tiff({ compression: 'lzw' }).toBuffer()), original);
});

await t.test('a file that is cut short is refused when it is checked or read', async (t) => {
  const cut = (await fileFor(picture(300, 300), 'png')).subarray(0, 2000);
  const message = /^Cannot decode an image of 2000 bytes: \w/;
  await t.rejects(checkedImage(cut), { message });
  const image = await decodeImage(cut);
  t.throws(() => image.rgb, { message });
  t.equal((await decodeImage(await fileFor(picture(3, 2), 'png'))).rgb.length, 18, 'and the next one is read');
});

await t.test('a file is blank only if every pixel is equal', async (t) => {
  const flat = new Uint8Array(64 * 64 * 3).fill(90);
  const blank = async (rgb, format) => isBlank(await decodeImage(await fileFor(imageFromRgb(64, 64, rgb), format)));
  const found = [blank(flat, 'png'), blank(flat, 'jpeg'), blank(flat.with(0, 91), 'png'), blank(flat.with(-1, 91), 'png')];
  t.strictSame(await Promise.all(found), [true, true, false, false]);
});
