// `node bench/queue-sizes.js <screenshot.png>…`: what one turn and one job cost the store, the run's process and the queue's server.
import { mkdtempSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { filesUnder } from '#core/base/disk.js';
import { decodeImage } from '#core/model/images/image.js';
import { QwenImageProcessor } from '#core/model/images/qwen.js';
import { BlobStore, openStore } from '#plugins/executor/bullmq/blob-store.js';
import { consume, Dispatcher } from '#plugins/executor/bullmq/queues.js';
import { connect } from '#plugins/executor/bullmq/redis.js';
import { freePort } from '../test/support/local-server.js';
import { needsRedis, startRedis } from '../test/support/queue.js';

const RUN = '0123456789abcdef';
const JOBS = 1000;
const files = process.argv.slice(2);
if (files.length === 0 || needsRedis) throw new Error(needsRedis || 'name some screenshots, such as those in episodes/screenshots');

/** What `work` gives, and the milliseconds of CPU that it took. */
async function costing(work) {
  const before = process.cpuUsage();
  const result = await work();
  const { user, system } = process.cpuUsage(before);
  return [result, (user + system) / 1000];
}

async function pictures(dir) {
  // Qwen3-VL's settings.
  const processor = new QwenImageProcessor({}, { patch_size: 16, merge_size: 2, min_pixels: 2 ** 16, max_pixels: 2 ** 24 });
  const images = await Promise.all(files.map((file) => decodeImage(readFileSync(file))));
  const store = await openStore(dir);
  const turns = images.map((screenshot) => ({ screenshot, patches: processor.expand(screenshot) }));
  const [key, sending] = await costing(() => new BlobStore(store).send(`${RUN}/0`, turns));
  const [, receiving] = await costing(() => new BlobStore(store).receive(key));
  const bytes = filesUnder(join(dir, RUN)).reduce((sum, file) => sum + statSync(join(dir, RUN, file)).size, 0);
  const each = (total) => (total / files.length).toPrecision(2);
  console.log(`a turn's screenshot: ${each(bytes / 1e6)} MB; ${each(sending)} ms of CPU to send, ${each(receiving)} to receive`);
}

async function jobs() {
  const port = await freePort();
  const server = await startRedis(port);
  const client = await connect(`redis://127.0.0.1:${port}`);
  const figures = async () => Object.fromEntries((await client.info()).split('\r\n').map((line) => line.split(':')));
  const key = `${RUN}/0/${'0'.repeat(64)}`;
  const job = { run: RUN, store: 's3://bucket/prefix', space: `${RUN}/0`, input: key, stage: key, weights: key };
  const dispatcher = new Dispatcher(client, console.error);
  const worker = consume(client, 'jobs', { name: 'bench', concurrency: 1, timeout: 30 }, async () => ({ weights: key, output: key }));
  const before = await figures();
  for (let count = 0; count < JOBS; count++) await dispatcher.submit('jobs', job);
  const after = await figures();
  const each = (...names) => names.reduce((sum, name) => sum + (after[name] - before[name]) / JOBS, 0);
  const [bytes, seconds] = [each('total_net_input_bytes', 'total_net_output_bytes'), each('used_cpu_user', 'used_cpu_sys')];
  console.log(`a job: ${(bytes / 1000).toPrecision(2)} kB to and from the server, and ${(1000 * seconds).toPrecision(2)} ms of its CPU`);
  await Promise.all([dispatcher.close(), worker.close()]);
  client.disconnect();
  await server.stop();
}

const dir = mkdtempSync(join(tmpdir(), 'recipe-bench-'));
try {
  await pictures(dir);
  await jobs();
} finally {
  rmSync(dir, { recursive: true, force: true });
}
