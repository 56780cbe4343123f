import { once } from 'node:events';
import { createServer } from 'node:tls';
import t from 'tap';
import { proxyFetch } from '#core/base/http/fetch.js';
import { connect } from '#plugins/executor/bullmq/redis.js';
import { s3Store } from '#plugins/executor/bullmq/s3.js';
import { skipPauses } from '../../../support/mock-hub.js';

/** A server that notes the name that each client asks for. It has no certificate, so every handshake then fails. */
async function namesAskedFor(t, use) {
  const names = [];
  const SNICallback = (name, done) => done(null, void names.push(name));
  const server = createServer({ SNICallback }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close());
  await t.rejects(use(server.address().port));
  return [...new Set(names)];
}

await t.test("every TLS client sends the server's name, and none an address", async (t) => {
  skipPauses(t);
  t.same(await namesAskedFor(t, (port) => connect(`rediss://localhost:${port}`)), ['localhost']);
  t.same(await namesAskedFor(t, (port) => connect(`rediss://127.0.0.1:${port}`)), []);
  t.same(await namesAskedFor(t, (port) => proxyFetch(`https://localhost:${port}`, { direct: true })), ['localhost']);
  const read = (port) => {
    Object.assign(process.env, { AWS_ENDPOINT_URL_S3: `https://localhost:${port}`, AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'key' });
    return s3Store('s3://bucket/runs').read('key');
  };
  t.same(await namesAskedFor(t, read), ['localhost']);
});
