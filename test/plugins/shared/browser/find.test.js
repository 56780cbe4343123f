import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { findBrowser } from '#plugins/shared/browser/find.js';
import { BrowserPool } from '#plugins/shared/browser/pool.js';

const suffix = process.platform === 'win32' ? '.exe' : '';
const folder = t.testdir({ [`chromium${suffix}`]: '', [`mine${suffix}`]: '' });
const [chromium, mine] = ['chromium', 'mine'].map((name) => join(folder, name + suffix));
for (const file of [chromium, mine]) chmodSync(file, 0o755);

t.test('RECIPE_BROWSER wins over PATH, as a path or as a name', async (t) => {
  t.equal(findBrowser({ PATH: folder }), chromium);
  t.equal(findBrowser({ PATH: folder, RECIPE_BROWSER: mine }), mine);
  t.equal(findBrowser({ PATH: folder, RECIPE_BROWSER: 'mine' }), mine);
});

t.test('a RECIPE_BROWSER that is no program is an error, not a reason to look elsewhere', async (t) => {
  for (const wrong of [join(folder, 'absent'), folder]) {
    const env = { PATH: folder, RECIPE_BROWSER: wrong };
    t.throws(() => findBrowser(env), { message: /no browser at .*RECIPE_BROWSER[^]*install/, exitCode: 1 });
  }
});

t.test('a program that is not a browser gives one message', async (t) => {
  process.env.RECIPE_BROWSER = process.execPath;
  const pool = new BrowserPool({ pages: 1 });
  await t.rejects(pool.start(), { message: /did not start[^]*RECIPE_BROWSER/, exitCode: 1 });
  await pool.dispose();
});
