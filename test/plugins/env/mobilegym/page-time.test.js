import t from 'tap';
import { installPageTime } from '#plugins/env/mobilegym/page-time.js';
import { BrowserPool } from '#plugins/shared/browser/pool.js';

const pool = new BrowserPool({ pages: 1 });
t.teardown(() => pool.dispose());

/** What `source` has left in `seen` once `ms` are skipped. */
function after(ms, source) {
  return pool.use(async (page) => {
    await page.goto('about:blank');
    await page.evaluate(installPageTime, 0);
    return page.evaluate(`{ const seen = []; ${source}; pageTime.skip(${ms}).then(() => [...seen]) }`);
  });
}

t.test('fires the timers that are due, in their order', async (t) => {
  const timers = `
    setTimeout(() => seen.push('late'), 900_000);
    setTimeout(() => seen.push('third'), 500_000);
    setTimeout(() => (seen.push('first'), setTimeout(() => seen.push('second'), 100_000)), 200_000);`;
  t.strictSame(await after(600_000, timers), ['first', 'second', 'third']);
});

t.test('waits for a render in slices, and for frames that change the document', async (t) => {
  const slices = `
    const { port1, port2 } = new MessageChannel();
    let left = 30;
    port1.onmessage = () => {
      for (const end = performance.now() + 5; performance.now() < end; );
      if (--left > 0) port2.postMessage(null);
      else seen.push('rendered');
    };
    setTimeout(() => port2.postMessage(null), 500_000);`;
  t.strictSame(await after(600_000, slices), ['rendered']);
  const frames = 'const move = () => (document.body.append(seen.push(0)), seen.length < 8 && requestAnimationFrame(move)); move()';
  t.equal((await after(0, frames)).length, 8);
});

t.test('does not wait for a canvas that is painted without end', async (t) => {
  const endless = 'const paint = () => (seen.push(0), requestAnimationFrame(paint)); paint()';
  const painted = (await after(0, endless)).length;
  t.ok(painted < 12, `${painted} frames`);
});
