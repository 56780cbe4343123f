import countBy from 'lodash/countBy.js';
import range from 'lodash/range.js';
import t from 'tap';
import { markNumbers, placeMarks, withMarks } from '#plugins/shared/browser/marks.js';
import { BrowserPool } from '#plugins/shared/browser/pool.js';

const size = { width: 10, height: 10 };
const box = (x, y, width, height = 10) => ({ x, y, width, height });

t.test('a number says nothing of its element', async (t) => {
  for (const [count, place] of [[1, 0], [3, 0], [3, 2], [12, 11]]) {
    const most = Math.max(count, 9);
    const counts = countBy(range(300 * most), (key) => markNumbers(count, key)[place]);
    t.strictSame(Object.keys(counts).map(Number), range(1, most + 1));
    // Four standard deviations.
    t.ok(Object.values(counts).every((times) => Math.abs(times - 300) < 66), `element ${place + 1} of ${count}`);
  }
  t.equal(new Set(markNumbers(30, 'key')).size, 30);
  t.strictSame(markNumbers(5, 'key'), markNumbers(5, 'key'));
});

t.test('a mark goes after its label, unless text, another mark or the edge is there', async (t) => {
  const places = (labels, texts = []) =>
    placeMarks({ screen: { width: 200, height: 100 }, labels, texts }, range(1, labels.length + 1), size).map(({ x, y }) => [x, y]);
  t.strictSame(places([box(50, 40, 30)]), [[82, 40]]);
  t.strictSame(places([box(50, 40, 30)], [box(84, 40, 48)]), [[38, 40]]);
  t.strictSame(places([box(50, 40, 30)], [box(0, 40, 200)]), [[60, 30]]);
  t.strictSame(places([box(126, 40, 30), box(170, 40, 30)]), [[158, 40], [180, 30]]);
});

t.test('marks are in the screenshot, take no clicks, and leave the page as it was', async (t) => {
  const pool = new BrowserPool({ pages: 1, viewport: { width: 200, height: 100 } });
  t.teardown(() => pool.dispose());
  await pool.use(async (page) => {
    await page.setContent('<div style="height: 60px; padding-left: 40px"><b>A</b> <i style="margin-left: 40px">Alice</i></div>');
    const marked = async (numbers, capture = () => page.screenshot()) =>
      withMarks(page, await page.evaluateHandle(() => [...document.querySelectorAll('div')]), { numbers, size }, capture);
    const [html, plain] = [await page.content(), await page.screenshot()];
    const seven = await marked([7]);
    t.notOk(Buffer.from(seven).equals(plain));
    t.notOk(Buffer.from(seven).equals(await marked([8])));
    t.ok(Buffer.from(seven).equals(await marked([7])));

    const inspect = () => {
      const { x, y } = document.documentElement.lastChild.firstChild.getBoundingClientRect();
      const gap = x - document.querySelector('i').getBoundingClientRect().right;
      return { gap, hit: document.body.contains(document.elementFromPoint(x + 2, y + 2)) };
    };
    const { gap, hit } = await marked([7], () => page.evaluate(inspect));
    t.ok(gap >= 1 && gap <= 3, "a row's mark is after its first word, not its avatar");
    t.ok(hit);
    t.equal(await page.content(), html);
  });
});
