import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { BrowserPool } from '#plugins/shared/browser/pool.js';
import { needsPs, processesInGroup, survivorsInGroup } from '../../../support/processes.js';

const browserProcess = (pool) => pool.use(async (page) => page.browser().process());
const profileOf = (args) => args.find((arg) => arg.startsWith('--user-data-dir=')).slice('--user-data-dir='.length);
const title = (page) => page.title();

t.test('one pool, from start to dispose', async (t) => {
  const pool = new BrowserPool({
    pages: 2,
    viewport: { width: 80, height: 60 },
    prepare: (page) => page.setContent('<title>ready</title><input>'),
  });
  t.teardown(() => pool.dispose());
  await pool.start();

  await t.test('lends each page to one user at a time, and opens no more than it may', async (t) => {
    const busy = new Set();
    const seen = new Set();
    const work = async (page) => {
      t.notOk(busy.has(page));
      busy.add(page);
      seen.add(page);
      await page.screenshot();
      const facts = await page.evaluate('[document.title, innerWidth, document.hasFocus()]');
      busy.delete(page);
      return facts;
    };
    t.same(await Promise.all(Array.from({ length: 6 }, () => pool.use(work))), Array(6).fill(['ready', 80, true]));
    t.ok(seen.size <= 2);
  });

  await t.test('a key finds its page again, and a third key takes the page that was idle longest', async (t) => {
    const pageFor = (key) => pool.use(async (page) => page, key);
    const [a, b] = [await pageFor('a'), await pageFor('b')];
    t.ok(a !== b);
    t.ok((await pageFor('a')) === a);
    t.ok((await pageFor('c')) === b);
  });

  await t.test('replaces a page whose work failed', async (t) => {
    await t.rejects(pool.use((page) => page.evaluate('document.title = "spoilt"; throw new Error("broken")'), 'a'), /broken/);
    t.equal(await pool.use(title, 'a'), 'ready');
  });

  await t.test('replaces a page that crashed', async (t) => {
    await t.rejects(pool.use(async (page) => (await page.createCDPSession()).send('Page.crash'), 'a'));
    t.equal(await pool.use(title, 'a'), 'ready');
  });

  await t.test('replaces a browser that died', async (t) => {
    const browser = await pool.use(async (page) => page.browser());
    const gone = new Promise((resolve) => browser.once('disconnected', resolve));
    browser.process().kill('SIGKILL');
    await gone;
    t.same(await Promise.all([pool.use(title), pool.use(title)]), ['ready', 'ready']);
    t.notOk(existsSync(profileOf(browser.process().spawnargs)), 'its profile is removed');
  });

  await t.test('dispose leaves no process and no profile, and fails the work that is left', { skip: needsPs }, async (t) => {
    const { pid, spawnargs } = await browserProcess(pool);
    t.ok(processesInGroup(pid).length > 1);
    const unfinished = Promise.allSettled(Array.from({ length: 4 }, () => pool.use((page) => page.evaluate('new Promise(() => {})'))));
    await pool.dispose();
    t.same((await unfinished).map(({ status }) => status), Array(4).fill('rejected'));
    t.same(await survivorsInGroup(pid), []);
    t.notOk(existsSync(profileOf(spawnargs)));
    await t.rejects(pool.use(title), /has been closed/);
  });
});

t.test('work that never ends runs out of time, and frees its place', async (t) => {
  const pool = new BrowserPool({ pages: 1, timeoutMs: 200 });
  t.teardown(() => pool.dispose());
  await t.rejects(pool.use((page) => page.evaluate('new Promise(() => {})')), /the page did not answer within 0.2 s/);
  t.equal(await pool.use(async (page) => page.isClosed()), false);
});

t.test('starts under a temporary folder whose path is too long for a socket', async (t) => {
  const folder = join(t.testdir({ ['x'.repeat(80)]: {} }), 'x'.repeat(80));
  const { env } = process;
  const original = env.TMPDIR;
  env.TMPDIR = folder;
  t.teardown(() => (original === undefined ? delete env.TMPDIR : (env.TMPDIR = original)));
  const pool = new BrowserPool({ pages: 1 });
  await t.resolves(pool.start());
  await pool.dispose();
});

t.test('the browser dies with a parent that is killed outright', { skip: needsPs }, async (t) => {
  const script = `
    import { BrowserPool } from '#plugins/shared/browser/pool.js';
    const { pid, spawnargs } = await new BrowserPool({ pages: 1 }).use(async (page) => page.browser().process());
    console.log(JSON.stringify({ pid, spawnargs }));`;
  const parent = spawn(process.execPath, ['--input-type=module', '-e', script], { stdio: ['ignore', 'pipe', 'inherit'] });
  const { pid, spawnargs } = JSON.parse(await once(parent.stdout, 'data'));
  t.teardown(() => rmSync(profileOf(spawnargs), { recursive: true, force: true }));
  t.ok(processesInGroup(pid).length > 0);
  parent.kill('SIGKILL');
  t.same(await survivorsInGroup(pid), []);
});
