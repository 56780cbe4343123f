import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { strToU8, zipSync } from 'fflate';
import t from 'tap';
import { findPages } from '#plugins/env/miniwob/pages.js';
import { downloadedRoot } from '#plugins/env/miniwob/wheel.js';

process.env.no_proxy = '127.0.0.1';

/** A package index that lists one wheel, and an empty cache. */
async function serveWheel(t, files) {
  const bytes = zipSync(Object.fromEntries(Object.entries(files).map(([name, text]) => [name, strToU8(text)])));
  const routes = {
    '/simple/miniwob/': '<a href="../../miniwob-8.tar.gz">old</a> <a href="../../files/miniwob-9-py3-none-any.whl#sha256=0">new</a>',
    '/files/miniwob-9-py3-none-any.whl': bytes,
  };
  const server = createServer(({ url }, response) => {
    response.writeHead(url in routes ? 200 : 404, { connection: 'close' }).end(routes[url]);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close());
  const cache = t.testdir();
  process.env.RECIPE_CACHE = cache;
  const wheel = { version: '9', sha256: createHash('sha256').update(bytes).digest('hex') };
  return { index: `http://127.0.0.1:${server.address().port}/simple/`, wheel, cache, server };
}

t.test('the pages are unpacked once, also by two runs at a time, and then need no index', async (t) => {
  const { index, wheel, cache, server } = await serveWheel(t, { 'miniwob/html/miniwob/a.html': 'page', 'miniwob/env.py': 'code' });
  const [root, same] = await Promise.all([downloadedRoot(index, wheel), downloadedRoot(index, wheel)]);
  t.equal(root, same);
  t.equal(readFileSync(join(root, 'miniwob', 'a.html'), 'utf8'), 'page');
  t.same(readdirSync(cache, { recursive: true }), ['miniwob-9', join('miniwob-9', 'miniwob'), join('miniwob-9', 'miniwob', 'a.html')]);
  server.close();
  t.equal(await downloadedRoot(index, wheel), root);
});

t.test('a failed download leaves nothing, and names the other ways to get the pages', async (t) => {
  const { index, wheel, cache } = await serveWheel(t, { 'miniwob/html/a.html': 'page', 'miniwob/html/../../outside.html': 'page' });
  await t.rejects(downloadedRoot(index, { ...wheel, sha256: '0'.repeat(64) }), /checksum is wrong[^]*env.root/);
  await t.rejects(downloadedRoot(index, wheel), /leads outside its folder/);
  await t.rejects(downloadedRoot(index, { ...wheel, version: '10' }), /does not list miniwob-10/);
  await t.rejects(downloadedRoot(`${index}elsewhere`, wheel), /HTTP 404/);
  t.same(readdirSync(cache), []);
});

const noPython = spawnSync(process.platform === 'win32' ? 'python' : 'python3', ['--version']).status !== 0;

t.test('an installed package is found without being imported', { skip: noPython && 'needs Python' }, async (t) => {
  const folder = t.testdir({ miniwob: { '__init__.py': 'raise SystemExit(1)', html: { miniwob: { 'a.html': '' } } } });
  process.env.PYTHONPATH = folder;
  t.same([...(await findPages({ root: null, tasks: ['a'] }))], [['a', join(folder, 'miniwob', 'html', 'miniwob', 'a.html')]]);
});

t.test('a wrong root or task is bad input', async (t) => {
  await t.rejects(findPages({ root: t.testdir(), tasks: ['a'] }), { message: /env.root: .* holds no folder miniwob/, exitCode: 2 });
  await t.rejects(findPages({ root: 'bundled:miniwob-grpo', tasks: ['a'] }), { message: /env.tasks: a is not a page/, exitCode: 2 });
});
