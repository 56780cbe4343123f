// The expected values are those of transformers' processor on Pillow, from test/oracle/tiles.py and models.py.
import { join } from 'node:path';
import t from 'tap';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { Idefics3ImageProcessor } from '#core/model/images/idefics3.js';
import { loadImageProcessor, withImageOverrides } from '#core/model/images/processors.js';
import { copyCheckpoint, editJson, goldenPath, readJson } from '../../../support/golden.js';
import { digestOf, picture } from '../../../support/picture.js';

const { tiny, published } = readJson(goldenPath('tiles.json'));
const files = await openModel(goldenPath('idefics3'));

t.test('every id and every byte', async (t) => {
  for (const { kwargs, width, height, ...expected } of tiny) {
    const model = await withImageOverrides(files, kwargs);
    const content = [{ type: 'image', image: picture(width, height) }, { type: 'text', text: '\nthis?' }];
    const { tokens, images } = await (await loadChatFormat(model)).prompt([{ role: 'user', content }]);
    const patches = images.map((image) => image.patches);
    const { count } = (await loadImageProcessor(model)).tokenGrids({ width, height });
    const found = { ids: tokens, sha256: digestOf(patches), hashes: new Set(patches.map(({ hash }) => hash)).size };
    t.strictSame(found, { ...expected, hashes: count }, `${width} × ${height} ${JSON.stringify(kwargs)}`);
  }
});

t.test("every byte, with SmolVLM's sizes", async (t) => {
  const config = { scale_factor: 4, vision_config: { image_size: 512, patch_size: 16 } };
  for (const { kwargs, width, height, ...expected } of published.cases) {
    const parts = new Idefics3ImageProcessor({ config }, { ...published.settings, ...kwargs }).expand(picture(width, height));
    const tiles = parts.filter((part) => typeof part !== 'string');
    t.strictSame({ tiles: tiles.length, sha256: digestOf(tiles) }, expected, `${width} × ${height} ${JSON.stringify(kwargs)}`);
  }
});

t.test('a demonstrated reply, as the history of a later turn, gives the ids of the template', async (t) => {
  const chat = await loadChatFormat(files);
  const { messages, tokens } = readJson(goldenPath('idefics3', 'expected', 'cases.json')).prompts[2];
  const sized = { wide: picture(32, 16), twin: picture(32, 16), tall: picture(8, 24) };
  const shown = ({ role, content }) => {
    if (role === 'assistant') return { role, content: 'never read', tokens: chat.reply(content) };
    return { role, content: typeof content === 'string' ? content : content.map((part) => ({ ...part, image: sized[part.image] })) };
  };
  t.strictSame((await chat.prompt(messages.map(shown))).tokens, tokens);
});

for (const [change, message] of [
  [{ resample: 3 }, /only Lanczos/],
  [{ size: { height: 28, width: 28 } }, /size.longest_edge must be a positive integer/],
  [{ max_image_size: { longest_edge: 28 } }, /tiles of 28 pixels, but the model takes 14/],
]) {
  t.test(`bad settings: ${message.source}`, async (t) => {
    const dir = copyCheckpoint(t, 'idefics3');
    editJson(join(dir, 'preprocessor_config.json'), (settings) => Object.assign(settings, change));
    await t.rejects(loadChatFormat(await openModel(dir)), { exitCode: 2, message });
  });
}
