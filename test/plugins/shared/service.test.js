import t from 'tap';
import { Service } from '#plugins/shared/service.js';
import { jsonServer } from '../../support/json-server.js';
import { skipPauses } from '../../support/mock-hub.js';

const serviceAt = (url, more) => new Service({ key: 'env.url', url, timeout: 60, ...more });
const failure = (work) => work.then(() => Promise.reject(new Error('it did not fail')), (error) => error);

t.test('sends JSON and the key under the base path, and reaches loopback without the proxy', async (t) => {
  const proxy = await jsonServer(t, () => 'proxied');
  t.intercept(process, 'env', { value: { HTTP_PROXY: proxy.url } });
  const { url, requests } = await jsonServer(t, ({ body }) => ({ got: body ?? null }));
  const service = serviceAt(`${url}/api/?v=1`, { apiKey: 'k' });
  t.same(await service.post('/step', { a: 'é' }), { got: { a: 'é' } });
  t.same(await service.get('/state?id=2'), { got: null });
  t.match(requests, [
    { method: 'POST', path: /^\/api\/step\?v=1$/, headers: { authorization: 'Bearer k', 'content-type': 'application/json' } },
    { method: 'GET', path: /^\/api\/state\?id=2&v=1$/ },
  ]);
});

t.test('tries again after a 503 or a broken connection, but not after a 400 or a redirect', async (t) => {
  const faults = [(response) => response.writeHead(503).end(), (response) => response.destroy()];
  const flaky = await jsonServer(t, (_, response) => (faults.length > 0 ? void faults.shift()(response) : 'ok'));
  t.equal(await serviceAt(flaky.url, { attempts: 3 }).get(''), 'ok');
  for (const [status, tries] of [[400, 1], [307, 1], [500, 2]]) {
    const { url, requests } = await jsonServer(t, (_, response) => void response.writeHead(status, { location: '/other' }).end('why'));
    t.match(await failure(serviceAt(url, { attempts: 2 }).get('/x')), { status, body: 'why', message: /GET http.*\/x \(env.url\) was/ });
    t.equal(requests.length, tries);
  }
});

t.test('waits as long as Retry-After asks, unless that is over 5 minutes', async (t) => {
  const [pauses, asked] = [skipPauses(t), [3, 0, 3600]];
  const { url } = await jsonServer(t, (_, response) => void response.writeHead(429, { 'retry-after': asked.shift() }).end());
  t.match(await failure(serviceAt(url, { attempts: 9 }).get('')), { status: 429 });
  t.same(pauses, [3000, 500]);
});

t.test('a reply that is empty, not JSON, or never finished is an error', async (t) => {
  const { url } = await jsonServer(t, ({ path }, response) => {
    if (path === '/slow') response.write('{');
    else response.end(path === '/html' ? '<p>' : '');
  });
  await t.rejects(serviceAt(url).get('/empty'), /not answered in JSON\n {2}with an empty body/);
  await t.rejects(serviceAt(url).get('/html'), /not answered in JSON\n {2}"<p>"/);
  await t.rejects(serviceAt(url).get('/slow', { timeout: 0.05 }), /failed: (no answer in|the transfer stalled)/);
});

t.test('closing ends a request that is under way', async (t) => {
  const { url, requests } = await jsonServer(t, () => void service.close());
  const service = serviceAt(url, { attempts: 5 });
  await t.rejects(service.get(''), /the client was closed/);
  await t.rejects(service.get(''), /the client was closed/);
  t.equal(requests.length, 1);
});

t.test('no error holds the key or the password', async (t) => {
  const { url, requests } = await jsonServer(t, ({ headers }, response) => void response.writeHead(401).end(headers.authorization));
  t.match(await failure(serviceAt(url, { apiKey: 'sk-123' }).get('')), { body: 'Bearer [hidden]', message: /"Bearer \[hidden\]"/ });
  const error = await failure(serviceAt(url.replace('//', '//me:p%40ss@')).get(''));
  t.equal(requests[1].headers.authorization, `Basic ${btoa('me:p@ss')}`);
  t.equal(error.message, `GET ${url} (env.url) was answered with status 401\n  "Basic [hidden]"`);
  t.throws(() => serviceAt(url, { apiKey: 'sk-123\n' }), { message: /^the API key for env.url is not printable/ });
  t.throws(() => serviceAt('localhost:8000'), { exitCode: 2, message: /^env.url is not an http/ });
});
