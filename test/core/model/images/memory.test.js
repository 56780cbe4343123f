import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import sharp from 'sharp';
import t from 'tap';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { decoded, decodeImage, imageFromRgb } from '#core/model/images/image.js';
import { isBlank } from '#core/train/screen-check.js';
import { goldenPath } from '../../../support/golden.js';

t.setTimeout(300_000);
setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');
const pixels = (level = 7) => new Uint8Array(1080 * 2400 * 3).fill(200).fill(level, 1000, 50_000);

async function settle() {
  await sleep(50);
  collect();
}

/** Whether the array is freed within so many collections. */
async function isFreed(array, tries) {
  for (let left = tries; left > 0; left--) {
    await settle();
    if (array.deref() === undefined) return true;
  }
  return false;
}

async function bytesHeld() {
  await settle();
  await settle();
  return process.memoryUsage().external;
}

t.test("a drawn picture's array is freed once it is old, and reads as before", async (t) => {
  const image = imageFromRgb(1080, 2400, pixels());
  const array = new WeakRef(image.rgb);
  t.equal(await isFreed(array, 1), false, 'not while it is new');

  const later = pixels(0);
  for (let bytes = 0; bytes <= 2 ** 29; bytes += later.length) imageFromRgb(1080, 2400, later);
  t.ok(await isFreed(array, 200));
  t.ok(Buffer.from(pixels()).equals(image.rgb));
  t.ok(image.rgb === { ...image }.rgb, 'it is expanded once while it is in use');
});

t.test('screenshots that are checked and prompted with are not decoded, and those that are decoded do not stay so', async (t) => {
  const chat = await loadChatFormat(await openModel(goldenPath('phone', 'qwen3-vl')));
  const jpeg = await sharp(pixels(), { raw: { width: 1080, height: 2400, channels: 3 } }).jpeg().toBuffer();
  const held = [];
  const before = await bytesHeld();
  for (let turn = 0; turn < 40; turn++) {
    // A decoder ignores what follows the picture.
    const image = await decodeImage(Buffer.concat([jpeg, Buffer.of(turn)]));
    held.push({ image, blank: await isBlank(image), prompt: await chat.prompt([{ role: 'user', content: [{ type: 'image', image }] }]) });
  }
  const after = await bytesHeld();
  t.ok(after - before < 2 * held.length * jpeg.length, `${after - before} bytes for ${held.length} files of ${jpeg.length}`);

  const first = new WeakRef(held[0].image.rgb);
  for (const { image } of held) await decoded(image);
  t.ok(await isFreed(first, 200));
});
