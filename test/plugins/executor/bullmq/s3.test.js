import { once } from 'node:events';
import { createServer } from 'node:http';
import t from 'tap';
import { s3Store } from '#plugins/executor/bullmq/s3.js';

t.test('a server that never answers is given up', async (t) => {
  const server = createServer(() => undefined).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close().closeAllConnections());
  const address = `http://127.0.0.1:${server.address().port}`;
  Object.assign(process.env, { AWS_ENDPOINT_URL_S3: address, AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'secret' });
  await t.rejects(s3Store('s3://bucket/runs', 50).read('key'), /the store s3:..bucket.runs failed: .*no answer in 0.05 s/);
});
