import { execFileSync, spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { WorkerPool } from '#plugins/executor/bullmq/client.js';
import { announce, buildNameOf, buildOf, mismatch } from '#plugins/executor/bullmq/heartbeat.js';
import { consume, Declined, Dispatcher } from '#plugins/executor/bullmq/queues.js';
import { connect } from '#plugins/executor/bullmq/redis.js';
import { readJson, writeCounterRecipe } from '../support/counter-recipe.js';
import { startRecipe } from '../support/killed-run.js';
import { freePort } from '../support/local-server.js';
import { needsRedis, startRedis, startWorker } from '../support/queue.js';

const RUN = '0123456789abcdef';
const keyOf = (digit) => `${RUN}/0/${digit.repeat(64)}`;
const job = { run: RUN, store: 'unused', space: `${RUN}/0`, input: keyOf('0'), weights: keyOf('1') };
const options = { skip: needsRedis };

async function serve(t, ...more) {
  const port = await freePort();
  t.teardown((await startRedis(port, more)).stop);
  return `redis://127.0.0.1:${port}`;
}

/** A dispatcher, and a way to add workers that do `work`. */
async function queueOf(t) {
  const client = await connect(await serve(t));
  const [warnings, workers] = [[], []];
  const dispatcher = new Dispatcher(client, (_, message) => warnings.push(message));
  t.teardown(() => Promise.all([dispatcher.close(), ...workers.map((worker) => worker.close(true))]).then(() => client.disconnect()));
  const hire = (name, work) => workers.push(consume(client, 'jobs', { name, concurrency: 1, timeout: 30 }, work));
  return { client, dispatcher, warnings, hire };
}

t.test('a result from the wrong weights is not counted', options, async (t) => {
  const { dispatcher, warnings, hire } = await queueOf(t);
  const answers = [
    { weights: keyOf('2'), output: keyOf('a') },
    { weights: keyOf('1'), output: keyOf('b') },
  ];
  hire('stale', async () => answers.shift() ?? { weights: keyOf('2'), output: keyOf('c') });
  t.equal((await dispatcher.submit('jobs', job)).output, keyOf('b'));
  t.match(warnings, [/worker stale gave a result from the wrong weights/]);
  await t.rejects(dispatcher.submit('jobs', job), /wrong weights/, 'and one that is always wrong ends the wait');
});

t.test('of a job that is done twice, one result is counted', options, async (t) => {
  const { client, dispatcher, hire } = await queueOf(t);
  let release;
  const began = new Promise((resolve) =>
    hire('slow', () => new Promise((done) => resolve((release = () => done({ ...job, output: keyOf('a') }))))),
  );
  const first = dispatcher.submit('jobs', job);
  await began;
  await client.flushall();
  hire('quick', async ({ input }) => ({ weights: job.weights, output: input === job.input ? keyOf('b') : keyOf('c') }));
  t.hasStrict(await first, { worker: 'quick', output: keyOf('b') });
  const second = dispatcher.submit('jobs', { ...job, input: keyOf('3') });
  await sleep(200);
  release();
  t.equal((await second).output, keyOf('c'), 'and the late one is not taken for that of another job');
  t.same(await dispatcher.depth(), { waiting: 0, active: 0 });
});

t.test('a job that fails is tried again, and one that is not valid never reaches the work', options, async (t) => {
  const { dispatcher, hire } = await queueOf(t);
  let calls = 0;
  hire('shaky', async () => (++calls < 3 ? Promise.reject(new Error('a hiccup')) : { weights: job.weights, output: keyOf('a') }));
  t.equal((await dispatcher.submit('jobs', job)).output, keyOf('a'));
  await t.rejects(dispatcher.submit('jobs', { ...job, input: '/etc/passwd' }), /is not valid/);
  t.equal(calls, 3);
});

t.test("a worker that declines one run's jobs reaches another's behind them", options, async (t) => {
  const { dispatcher, hire } = await queueOf(t);
  const refused = Array.from({ length: 20 }, () => dispatcher.submit('jobs', { ...job, run: 'f'.repeat(16) }));
  const wanted = dispatcher.submit('jobs', job);
  let declined = 0;
  hire('choosy', async ({ run }) => (run === RUN ? { ...job, output: keyOf('a') } : Promise.reject(new Declined(++declined))));
  t.has(await Promise.race([wanted, sleep(5000, {}, { ref: false })]), { worker: 'choosy' });
  await sleep(1000);
  t.ok(declined < 100, 'without spinning on the others');
  hire('willing', async () => ({ ...job, output: keyOf('b') }));
  t.equal((await Promise.all(refused)).length, 20, 'which are not lost');
});

t.test('a worker that keeps trying and refusing does not keep a run waiting for ever', options, async (t) => {
  const { client } = await queueOf(t);
  const [build, silent] = [buildOf([]), { note() {}, warn() {}, status() {} }];
  const workers = new WorkerPool(client, 'run', build, { address: 'here', patience: 3 }, silent);
  const outcome = workers.submit('gradients', job).catch((error) => error);
  let error;
  for (let beat = 0; beat < 12 && !error; beat++) {
    const refusals = beat % 4 < 2 ? { [workers.id]: 'no memory' } : {};
    await announce(client, 'workers', 'id', { name: 'small', build: buildNameOf(build), takes: ['gradients'], refusals });
    error = await Promise.race([outcome, sleep(1000)]);
  }
  await workers.close();
  t.match(error, { message: /no worker takes gradients, and executor.patience is 3 s/ });
});

t.test('a password is taken as it is where it is not percent-encoded', options, async (t) => {
  const client = await connect((await serve(t, '--requirepass', '100%')).replace('//', '//:100%@'));
  t.equal(await client.ping().finally(() => client.disconnect()), 'PONG');
  await t.rejects(connect('redis://:a/b@127.0.0.1'), { exitCode: 2, message: /REDIS_PASSWORD/ });
});

/** A project with the counter plugins, and `more` in its list. */
function projectIn(dir, more = '') {
  const support = pathToFileURL(join(import.meta.dirname, '../support/counter-recipe.js')).href;
  writeFileSync(
    join(dir, 'recipe.config.mjs'),
    `import { counterPlugins } from '${support}';\nexport default { plugins: [...counterPlugins(), ${more}] };`,
  );
  return writeCounterRecipe(dir, { executor: 'bullmq', grpo: { max_num_steps: 1, val_at_start: false, val_at_end: false } });
}

t.test('with no server, or no worker that fits, a run says so and ends', options, async (t) => {
  const root = t.testdir({ run: {}, other: {} });
  const file = projectIn(join(root, 'run'));
  const train = (...more) => startRecipe(['run', file, ...more], { cwd: join(root, 'run') }).ended;
  t.match(await train(`executor.url='redis://127.0.0.1:${await freePort()}'`), {
    code: 1,
    stderr: /server at redis:.* cannot be used: .*ECONNREFUSED/,
  });

  const url = await serve(t);
  projectIn(join(root, 'other'), "{ slot: 'guard', name: 'mine', schema: {}, create: () => ({}) }");
  const worker = await startWorker(url, [], { cwd: join(root, 'other') });
  const { code, stderr } = await train(`executor.url='${url}'`, 'executor.patience=8', 'run.dir=waiting');
  t.equal(code, 1);
  t.match(stderr, /warning: worker .* is refused: its plugins are not the run's: guard\/mine is extra/);
  t.match(stderr, /no worker takes rollouts; waiting up to 8 s[^]*recipe worker --url redis:[^]*executor.patience is 8 s/);
  t.match((await worker.stop()).stderr, /this worker is refused by run \w+: its plugins/);
  t.equal(readJson(root, 'run/waiting/summary.json').status, 'failed');
  t.match(mismatch({ version: '1.0.0', plugins: {} }, { version: '2.0.0' }), /version 1.0.0 of recipe, and the run 2.0.0/);
});

t.test('a run that was killed is resumed, and the jobs that it left are not done', options, async (t) => {
  const cwd = t.testdir();
  const [url, file] = [await serve(t), projectIn(cwd)];
  const given = { cwd, env: { ...process.env, RECIPE_CACHE: cwd } };
  const killed = startRecipe(['run', file, `executor.url='${url}'`, 'run.dir=run'], given);
  await killed.prints(/no worker takes rollouts/);
  killed.child.kill('SIGKILL');
  await killed.ended;
  // As its silence would, after a while.
  const client = await connect(url);
  await client.del('recipe:runs').finally(() => client.disconnect());

  const worker = await startWorker(url, [], given);
  t.match(await startRecipe(['run', '--resume', 'run'], given).ended, { code: 0, stdout: /1 step and 1 optimizer update/ });
  t.equal(new Set((await worker.stop()).stderr.match(/for run \w+/g)).size, 1);
});

const needsOpenssl = spawnSync('openssl', ['version']).status !== 0 && 'needs openssl';

t.test('TLS and a password work, and their absence is named', { skip: needsRedis || needsOpenssl }, async (t) => {
  const cwd = t.testdir();
  const [key, cert, port] = [join(cwd, 'key.pem'), join(cwd, 'cert.pem'), await freePort()];
  const subject = ['-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1'];
  execFileSync('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', key, '-out', cert, ...subject], { stdio: 'ignore' });
  const tls = ['--tls-port', String(port), '--tls-cert-file', cert, '--tls-key-file', key, '--tls-auth-clients', 'no'];
  t.teardown((await startRedis(0, [...tls, '--requirepass', 'open'])).stop);

  const [url, file] = [`rediss://127.0.0.1:${port}`, projectIn(cwd)];
  const given = (more) => ({ cwd, env: { ...process.env, RECIPE_CACHE: cwd, REDIS_PASSWORD: '', ...more } });
  const alone = (more) => startRecipe(['worker', '--url', url], given(more)).ended;
  t.match(await alone({ REDIS_PASSWORD: 'open' }), { code: 1, stderr: /certificate[^]*NODE_EXTRA_CA_CERTS/ });
  t.match(await alone({ NODE_EXTRA_CA_CERTS: cert }), { code: 1, stderr: /NOAUTH[^]*REDIS_PASSWORD/ });

  const both = given({ NODE_EXTRA_CA_CERTS: cert, REDIS_PASSWORD: 'open' });
  t.teardown((await startWorker(url, [], both)).stop);
  const { ended } = startRecipe(['run', file, `executor.url='${url}'`, 'executor.jobs=[rollouts]'], both);
  t.match(await ended, { code: 0, stdout: /1 step and 1 optimizer update/ });
});
