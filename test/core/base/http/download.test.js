import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readdirSync, readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { download } from '#core/base/http/download.js';
import { proxyFetch } from '#core/base/http/fetch.js';
import { mockProxy, sendBytes, serve, sha256, useEnvironment } from '../../../support/mock-hub.js';

const bytes = randomBytes(10_000);
const checked = { size: bytes.length, sha256: sha256(bytes) };
const whole = (request, response) => sendBytes(request, response, bytes);
const ranges = (server) => server.requests.map(({ headers }) => headers.range);

useEnvironment(t, {});

function target(t, partial) {
  const file = join(t.testdir(), 'file');
  if (partial) writeFileSync(`${file}.recipe.incomplete`, partial);
  return file;
}

function assertArrived(t, file) {
  t.ok(readFileSync(file).equals(bytes), 'the bytes are right');
  t.strictSame(readdirSync(dirname(file)), ['file'], 'nothing else is left');
}

/** Resolves once the process has reported progress, which it also does while it waits for another. */
async function downloadInProcess(t, url, file) {
  const script = `import { download } from '#core/base/http/download.js';
    await download(process.argv[1], process.argv[2], { onProgress: (received) => received > 0 && console.log(received) });`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', script, url, file], { cwd: import.meta.dirname });
  t.teardown(() => child.kill());
  const exited = once(child, 'exit');
  await once(child.stdout, 'data');
  return { child, exited };
}

await t.test('a connection that keeps breaking is continued each time', async (t) => {
  const server = await serve(t, (request, response) => sendBytes(request, response, bytes, { limit: 2000 }));
  const file = target(t);
  const progress = [];
  const onProgress = (received, total) => {
    const isNews = received > (progress.at(-1)?.[0] ?? 0);
    progress.push([received, total]);
    if (isNews && received % 2000 === 0 && received < total) server.server.closeAllConnections();
  };
  await download(server.url, file, { ...checked, onProgress });
  assertArrived(t, file);
  t.strictSame(ranges(server), [undefined, 'bytes=2000-', 'bytes=4000-', 'bytes=6000-', 'bytes=8000-']);
  t.strictSame(progress.at(-1), [10_000, 10_000]);
});

const ignoresRange = (_, response) => response.end(bytes);
const shiftsRange = (request, response) => whole({ headers: { range: request.headers.range && 'bytes=1-' } }, response);
for (const [name, partial, handle, options, expected] of [
  ['is continued', bytes.subarray(0, 3000), whole, checked, ['bytes=3000-']],
  ['that is complete needs no request', bytes, whole, checked, []],
  ['that is corrupt is fetched again', Buffer.alloc(3000), whole, checked, ['bytes=3000-', undefined]],
  ['that is too long is fetched again', Buffer.alloc(20_000), whole, {}, ['bytes=20000-', undefined]],
  ['is replaced where the server ignores ranges', bytes.subarray(0, 3000), ignoresRange, {}, ['bytes=3000-']],
  ['is replaced where the server sends another range', bytes.subarray(0, 3000), shiftsRange, {}, ['bytes=3000-', undefined]],
]) {
  await t.test(`a part left earlier ${name}`, async (t) => {
    const server = await serve(t, handle);
    const file = target(t, partial);
    await download(server.url, file, options);
    assertArrived(t, file);
    t.strictSame(ranges(server), expected);
  });
}

await t.test('a damaged file is not kept', async (t) => {
  const server = await serve(t, whole);
  const file = target(t);
  for (const options of [{ sha256: sha256('other') }, { gitSha1: '0'.repeat(40) }, { size: 9000 }]) {
    await t.rejects(download(`${server.url}/a?secret`, file, options), { exitCode: 1, message: /\/a arrived damaged/ });
    t.strictSame(readdirSync(dirname(file)), []);
  }
});

await t.test('a stall times out, and the download goes on', async (t) => {
  const server = await serve(t, (request, response) => sendBytes(request, response, bytes, { limit: 6000 }));
  const file = target(t);
  await download(server.url, file, { ...checked, timeout: 1000 });
  assertArrived(t, file);
  const silent = await serve(t, () => undefined);
  await t.rejects(proxyFetch(silent.url, { timeout: 100 }), { exitCode: 1, message: /no answer in/ });
});

await t.test('a busy server is asked again, and a refusal is final', async (t) => {
  const statuses = [503, 429];
  const server = await serve(t, (request, response) => {
    const status = request.url === '/gone' ? 404 : statuses.shift();
    return status ? response.writeHead(status).end() : whole(request, response);
  });
  const file = target(t);
  await t.rejects(download(`${server.url}/gone`, file), { status: 404 });
  await download(server.url, file);
  assertArrived(t, file);
  t.equal(server.requests.length, 4);
});

await t.test('of two processes, one downloads and the other waits', async (t) => {
  let finish;
  const server = await serve(t, (request, response) => {
    finish = () => response.end(bytes.subarray(4000));
    sendBytes(request, response, bytes, { limit: 4000 });
  });
  const file = target(t);
  const both = await Promise.all([downloadInProcess(t, server.url, file), downloadInProcess(t, server.url, file)]);
  t.equal(server.requests.length, 1);
  finish();
  for (const { exited } of both) t.equal((await exited)[0], 0);
  assertArrived(t, file);
});

await t.test('a killed process leaves its bytes to the next, and its lock does not stand', async (t) => {
  const server = await serve(t, (request, response) => sendBytes(request, response, bytes, { limit: 6000 }));
  const file = target(t);
  const { child, exited } = await downloadInProcess(t, server.url, file);
  child.kill('SIGKILL');
  await exited;
  await download(server.url, file, checked);
  assertArrived(t, file);
  t.strictSame(ranges(server), [undefined, 'bytes=6000-']);
});

await t.test("another machine's lock lapses without a heartbeat", async (t) => {
  const file = target(t);
  writeFileSync(`${file}.recipe.lock-1`, JSON.stringify({ host: 'elsewhere', space: 'elsewhere', pid: 1 }));
  utimesSync(`${file}.recipe.lock-1`, 0, 0);
  await download((await serve(t, whole)).url, file);
  assertArrived(t, file);
});

await t.test('a redirect loop ends', async (t) => {
  const server = await serve(t, (_, response) => response.writeHead(302, { location: '/' }).end());
  await t.rejects(proxyFetch(server.url), /more than 10 redirects/);
});

await t.test('proxies', async (t) => {
  const server = await serve(t, whole);
  const proxy = await mockProxy(t);
  const { port, host } = new URL(server.url);
  const withPassword = proxy.url.replace('//', '//me:p%40ss@');
  for (const [variables, proxied] of [
    [{ HTTP_PROXY: proxy.url }, true],
    [{ http_proxy: new URL(proxy.url).host }, true],
    [{ HTTPS_PROXY: proxy.url }, false],
    [{ HTTP_PROXY: proxy.url, NO_PROXY: 'localhost, 127.0.0.1' }, false],
    [{ HTTP_PROXY: proxy.url, no_proxy: host }, false],
    [{ HTTP_PROXY: proxy.url, NO_PROXY: '.0.0.1' }, false],
    [{ HTTP_PROXY: proxy.url, NO_PROXY: '0.0.1' }, false],
    [{ HTTP_PROXY: proxy.url, NO_PROXY: '*' }, false],
    [{ HTTP_PROXY: proxy.url, NO_PROXY: 'localhost,*' }, false],
    [{ HTTP_PROXY: proxy.url.replace('http', 'socks5'), NO_PROXY: '::1,127.0.0.1' }, false],
    [{ HTTP_PROXY: proxy.url, NO_PROXY: `127.0.0.1:${Number(port) + 1},27.0.0.1` }, true],
  ]) {
    await t.test(`${Object.keys(variables).join(' with ')}: ${proxied ? 'used' : 'not used'}`, async (t) => {
      useEnvironment(t, variables);
      proxy.requests.length = 0;
      const file = target(t);
      await download(server.url, file, checked);
      t.equal(proxy.requests.length, proxied ? 1 : 0);
    });
  }
  await t.test('HTTPS goes through a tunnel; the proxy gets its password and not the token', async (t) => {
    useEnvironment(t, { HTTPS_PROXY: withPassword });
    const error = await proxyFetch(`https://${host}`, { token: 'hf_secret' }).catch((thrown) => thrown);
    t.match(error.message, /403.*through the proxy 127/);
    t.notMatch(error.message, /p(%40|@)ss|hf_secret/);
    const { method, url, headers } = proxy.requests.at(-1);
    const password = `Basic ${btoa('me:p@ss')}`;
    t.strictSame([method, url, headers['proxy-authorization'], headers.authorization], ['CONNECT', host, password, undefined]);
  });
  await t.test('a proxy of another kind is named', async (t) => {
    const socks = proxy.url.replace('http', 'socks5');
    useEnvironment(t, { HTTP_PROXY: socks, HTTPS_PROXY: socks });
    await t.rejects(proxyFetch(server.url), /HTTP_PROXY is not an http/);
    await t.rejects(proxyFetch(`https://${host}`), /HTTPS_PROXY is not an http/);
  });
});
