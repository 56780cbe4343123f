import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { zipSync } from 'fflate';
import t from 'tap';
import { askedPause, BusyError, withRetries } from '#core/base/http/retry.js';
import { unpackWheel } from '#core/base/http/wheel.js';
import { openModel } from '#core/model/hub/open.js';
import { mockHub, serve, sha256, skipPauses, useEnvironment } from '../../../support/mock-hub.js';

const NAME = 'acme/tiny';
const FAULTS = {
  429: (response) => response.writeHead(429).end(),
  502: (response) => response.writeHead(502).end(),
  reset: (response) => response.socket.resetAndDestroy(),
  'a body cut short': (response) => response.writeHead(200, { 'content-length': 999 }).write('<', () => response.destroy()),
};

async function withHub(t, intercept) {
  const hub = Object.assign(await mockHub(t, { 'config.json': '{}', 'model.safetensors': 'weights' }), { intercept });
  useEnvironment(t, { HF_HOME: t.testdir(), HF_ENDPOINT: hub.url });
  return hub;
}

await t.test('a model arrives though the first look-up and download of each file fail', async (t) => {
  skipPauses(t);
  const seen = new Set();
  const faults = [FAULTS[429], FAULTS.reset, FAULTS[502]];
  await withHub(t, ({ method, url }, response) => {
    if (!url.includes('/resolve/') || seen.has(method + url)) return undefined;
    return faults[(seen.add(method + url).size - 1) % faults.length](response);
  });
  t.equal(readFileSync((await (await openModel(NAME)).weights())[0], 'utf8'), 'weights');
  t.ok(seen.size > 10);
});

await t.test('a cached model does not wait for a busy hub, and a long wait is named', async (t) => {
  const hub = await withHub(t);
  await openModel(NAME);
  hub.requests.length = 0;
  hub.intercept = (_, response) => response.writeHead(429, { 'retry-after': 200 }).end();
  t.equal((await openModel(NAME)).revision, hub.main);
  hub.intercept = (_, response) => response.writeHead(429, { 'retry-after': 3600 }).end();
  await t.rejects(openModel('acme/other'), { exitCode: 1, message: /HTTP 429, and asks to wait 3600 s[^]*Try again later/ });
  t.equal(hub.requests.length, 2);
});

await t.test('the pause is the one that the server asks for', async (t) => {
  const pauseOf = (headers) => askedPause(new Headers(headers));
  t.equal(pauseOf({ 'retry-after': '120' }), 120);
  t.equal(Math.round(pauseOf({ 'retry-after': new Date(Date.now() + 7_200_000).toUTCString() }) / 3600), 2);
  t.equal(pauseOf({ ratelimit: '"resolvers";r=0;t=55' }), 55);
  const none = [{}, { 'retry-after': 'soon' }, { 'retry-after': new Date(0).toUTCString() }, { ratelimit: '"api";r=9;t=55' }];
  t.same(none.map(pauseOf), [0, 0, 0, 0]);

  const pauses = skipPauses(t);
  const busy = () => Promise.reject(new BusyError('origin', 429, pauses.length === 0 ? 3 : 0));
  const written = t.capture(process.stderr, 'write');
  await t.rejects(withRetries(busy), /HTTP 429/);
  t.same(pauses, [3000, 500, 1000, 2000, 4000, 8000, 16_000]);
  t.match(written.args(), [[/again in 8 s/], [/again in 16 s/]]);
});

await t.test("a package index's page is asked for again", async (t) => {
  useEnvironment(t, {});
  const [archive, folder] = [zipSync({ 'pkg/a.txt': Buffer.from('a') }), t.testdir()];
  const wheel = { project: 'pkg', file: 'pkg.whl', sha256: sha256(archive) };
  const unpackDespite = async ([name, fault]) => {
    const server = await serve(t, ({ url }, response) => {
      return server.requests.length === 1 ? fault(response) : response.end(url === '/pkg/' ? '<a href="/pkg.whl">' : archive);
    });
    await unpackWheel(wheel, 'pkg/', join(folder, name), { index: server.url });
    t.equal(readFileSync(join(folder, name, 'a.txt'), 'utf8'), 'a', name);
  };
  await Promise.all(Object.entries(FAULTS).map(unpackDespite));
});

await t.test("PIP_INDEX_URL's login goes to the index and its files, and to no other host or message", async (t) => {
  const [archive, folder] = [zipSync({ 'pkg/a.txt': Buffer.from('a') }), t.testdir()];
  const login = `Basic ${btoa('me:p@ss/word')}`;
  const storage = await serve(t, (_, response) => response.end(archive));
  const index = await serve(t, ({ url, headers }, response) => {
    if (headers.authorization !== login) return response.writeHead(401).end();
    if (url === '/moved.whl') return response.writeHead(302, { location: storage.url }).end();
    return response.end(url === '/pkg/' ? `<a href="/own.whl"><a href="/moved.whl"><a href="${storage.url}/far.whl">` : archive);
  });
  useEnvironment(t, {});
  const unpack = (password, file) => {
    process.env.PIP_INDEX_URL = index.url.replace('//', `//me:${password}@`);
    return unpackWheel({ project: 'pkg', file, sha256: sha256(archive) }, 'pkg/', join(folder, file), { index: null });
  };
  for (const file of ['own.whl', 'moved.whl', 'far.whl']) {
    await unpack('p%40ss%2Fword', file);
    t.same(readdirSync(join(folder, file)), ['a.txt'], file);
  }
  t.same(storage.requests.map(({ headers }) => headers.authorization), [undefined, undefined]);
  await t.rejects(unpack('wrong', 'no.whl'), { message: `Cannot download ${index.url}/pkg/: the server answered HTTP 401.` });
  await t.rejects(unpack('pass/word', 'no.whl'), { message: /^the package index's address is no URL; in a password, write/ });
});
