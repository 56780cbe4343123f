import { createHash } from 'node:crypto';
import { join } from 'node:path';
import t from 'tap';
import { decodeImage } from '#core/model/images/image.js';
import { pixelsOf } from '#core/model/images/patches.js';
import { loadImageProcessor } from '#core/model/images/processors.js';
import { resizeBicubic } from '#core/model/images/resize.js';
import { goldenDir, readGolden } from '../../../support/chat-golden.js';
import { fileFor, picture } from '../../../support/picture.js';

const { sizes } = readGolden('images.json');

function summary({ rows, columns, pixels }) {
  return { rows, columns, sha256: createHash('sha256').update(pixels).digest('hex') };
}

await t.test("every byte is that of transformers' processor", async (t) => {
  const processor = await loadImageProcessor({ dir: join(goldenDir, 'vision') });
  for (const { width, height, ...expected } of sizes) {
    t.strictSame(summary(processor.expand(picture(width, height))[0]), expected, `${width} × ${height}`);
  }
});

await t.test('and so are those of a file, when they are awaited', async (t) => {
  const processor = await loadImageProcessor({ dir: join(goldenDir, 'vision') });
  for (const { width, height, ...expected } of sizes.slice(0, 7)) {
    const [patches] = processor.expand(await decodeImage(await fileFor(picture(width, height), 'png')));
    t.strictSame(summary({ rows: patches.rows, columns: patches.columns, pixels: await pixelsOf(patches) }), expected);
  }
});

await t.test('settings nested in processor_config.json win, and min_pixels and max_pixels win over size', async (t) => {
  const size = { shortest_edge: 1, longest_edge: 2 };
  const nested = { patch_size: 8, merge_size: 2, min_pixels: 32 * 32, max_pixels: 96 * 96, size };
  const dir = t.testdir({ 'processor_config.json': JSON.stringify({ image_processor: nested }), 'preprocessor_config.json': '{}' });
  const processor = await loadImageProcessor({ dir });
  for (const { width, height, ...expected } of sizes.slice(5, 7)) {
    t.strictSame(summary(processor.expand(picture(width, height))[0]), expected);
  }
});

const fitting = picture(16, 8);
t.equal(resizeBicubic(fitting, 16, 8), fitting.rgb, 'an image that fits is not copied');
