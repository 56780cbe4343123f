import t from 'tap';
import { TOPICS } from '#plugins/env/pocket/lexicon.js';
import { crop, Painter } from '#plugins/env/pocket/painter.js';
import { sceneOf } from '#plugins/env/pocket/session.js';
import { view } from '#plugins/env/pocket/view.js';
import { pocketSplits } from '../../../support/pocket.js';

const views = pocketSplits({ train_size: 1, test_size: 30 }).test.map((task) => view(sceneOf(task).phone));
const painter = new Painter();
t.teardown(() => painter.dispose());
await painter.start();

t.test('pixels do not depend on what else is drawn, or on where on the sheet', async (t) => {
  const together = await Promise.all(views.map((tiles) => painter.paint(tiles)));
  // A comment changes no pixel, but makes each tile new to the cache.
  const again = views.toReversed().map((tiles) => tiles.map((tile) => ({ ...tile, html: `${tile.html}<!---->` })));
  const redrawn = (await Promise.all(again.map((tiles) => painter.paint(tiles)))).reverse();
  t.strictSame(redrawn.map((image) => image.hash), together.map((image) => image.hash));
  t.equal(new Set(together.map((image) => image.hash)).size, new Set(views.map((tiles) => JSON.stringify(tiles))).size);
  t.equal(await painter.paint(views[0]), together[0], 'a screen that was drawn is reused');
});

t.test('tiles land where the view puts them', async (t) => {
  const image = await painter.paint(views[0]);
  const pixel = (x, y) => [...crop(image, { x, y, width: 1, height: 1 })];
  t.match(image, { width: 128, height: 256 });
  t.strictSame([pixel(100, 31), pixel(1, 32), pixel(1, 255)], [[0x54, 0x6e, 0x7a], [255, 255, 255], [0xf1, 0xf3, 0xf7]]);
});

t.test('any two words differ within their first cell', async (t) => {
  const words = [...new Set(Object.values(TOPICS).flatMap((list) => list.flatMap(Object.values)))];
  const cells = words.map((word) => painter.paint([{ x: 0, y: 0, width: 32, height: 32, html: `<div class="row label">${word}</div>` }]));
  t.equal(new Set((await Promise.all(cells)).map((image) => image.hash)).size, words.length);
});

t.test('a failed drawing is not remembered', async (t) => {
  const tiles = [{ x: 0, y: 0, width: 32, height: 32, html: '<div>new</div>' }];
  painter.drawSheet = () => Promise.reject(new Error('page crashed'));
  await t.rejects(painter.paint(tiles), /page crashed/);
  delete painter.drawSheet;
  await t.resolves(painter.paint(tiles));
});
