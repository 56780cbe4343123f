// Workers that share neither a network stack nor a folder with their run. All of it happens inside namespaces that the test makes.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { startRecipe } from '../support/killed-run.js';
import { startServer } from '../support/local-server.js';
import { needsRedis, PHONE, sameRun, startRedis, startWorker } from '../support/queue.js';

const WEED = process.env.RECIPE_WEED ?? 'weed';
const HUB = '10.77.0.1';
const space = (name) => `recipe-${process.pid}-${name}`;
const inside = (name) => ['ip', 'netns', 'exec', space(name)];
const ip = (name, command) => execFileSync('ip', ['-n', space(name), ...command.split(' ')]);
const skip =
  needsRedis ||
  (spawnSync(WEED, ['version']).status !== 0 && 'needs SeaweedFS: `weed` on the PATH, or in RECIPE_WEED') ||
  (spawnSync('unshare', ['--net', '--mount', 'ip', 'link']).status !== 0 && 'needs iproute2, and the right to make namespaces');

/** The run's machine, with a cable to each worker's. */
function wire(t, workers) {
  for (const name of ['hub', ...workers]) {
    execFileSync('ip', ['netns', 'add', space(name)]);
    t.teardown(() => execFileSync('ip', ['netns', 'delete', space(name)]));
    ip(name, 'link set lo up');
  }
  ip('hub', `address add ${HUB}/32 dev lo`);
  for (const [index, name] of workers.entries()) {
    const [near, far] = [1, 2].map((host) => `10.77.${index + 1}.${host}`);
    ip('hub', `link add name ${name} type veth peer name cable netns ${space(name)}`);
    for (const [end, device, address] of [
      ['hub', name, near],
      [name, 'cable', far],
    ]) {
      ip(end, `address add ${address}/24 dev ${device}`);
      ip(end, `link set dev ${device} up`);
    }
    ip(name, `route add default via ${near}`);
  }
}

t.test('envs on two machines and the model on a third, through an S3 store', { skip }, async (t) => {
  // Not the test's own folder: Chromium puts a socket under TMPDIR, and a socket's path must be short.
  const root = mkdtempSync(join(tmpdir(), 'apart-'));
  const running = [];
  t.teardown(() => rmSync(root, { recursive: true, force: true, maxRetries: 5 }));
  wire(t, ['a', 'b', 'gpu']);
  t.teardown(() => Promise.all(running.map(({ stop }) => stop())));

  const keys = { AWS_ACCESS_KEY_ID: 'tester', AWS_SECRET_ACCESS_KEY: 'made-up-for-this-test', AWS_ENDPOINT_URL: `http://${HUB}:8333` };
  const env = {
    PATH: process.env.PATH,
    HOME: root,
    TMPDIR: root,
    RECIPE_BROWSER: process.env.RECIPE_BROWSER,
    REDIS_PASSWORD: 'open',
    ...keys,
  };
  const weed = [
    WEED,
    'server',
    `-dir=${root}`,
    `-ip=${HUB}`,
    '-s3',
    '-master.volumeSizeLimitMB=64',
    '-master.telemetry=false',
    '-volume.max=40',
  ];
  running.push(await startServer([...inside('hub'), ...weed], (output) => /S3 API Server .* port/i.test(output), { cwd: root, env }));
  running.push(await startRedis(6379, ['--bind', HUB, '--requirepass', 'open'], inside('hub')));
  const s3 = (call) => {
    const client = `new (require('minio').Client)({ endPoint: '${HUB}', port: 8333, useSSL: false, region: 'us-east-1',
      accessKey: process.env.AWS_ACCESS_KEY_ID, secretKey: process.env.AWS_SECRET_ACCESS_KEY })`;
    const [command, ...args] = [
      ...inside('hub'),
      process.execPath,
      '-e',
      `${client}.${call}.then((found) => console.log(JSON.stringify(found ?? 0)))`,
    ];
    return spawnSync(command, args, { cwd: packageRoot, env, encoding: 'utf8' }).stdout;
  };
  for (let tries = 0; tries < 30 && !s3("makeBucket('runs')"); tries++) await sleep(1000);

  // An empty file system covers the folder that holds the run, the store's files, and every temporary file and cache.
  const alone = (name) => [...inside(name), 'sh', '-c', 'mount -t tmpfs none "$0" && cd "$0" && exec "$@"', root];
  const url = `redis://${HUB}`;
  const hire = (name, kinds, own) => startWorker(url, ['--take', kinds], { env: { ...env, ...own }, wrapper: alone(name) });
  const noBrowser = { RECIPE_BROWSER: join(root, 'absent') };
  const workers = await Promise.all([hire('a', 'rollouts'), hire('b', 'rollouts'), hire('gpu', 'samples,gradients', noBrowser)]);
  running.unshift(...workers);

  const train = (...more) => startRecipe(['run', ...PHONE, ...more], { cwd: root, env, wrapper: inside('hub') }).ended;
  await train('run.dir=local');
  const { code, stderr } = await train(
    'run.dir=apart',
    'executor=bullmq',
    `executor.url=${url}`,
    'executor.store=s3://runs/mine',
    'executor.patience=60',
  );
  t.equal(code, 0, 'it completes', { stderr, workers: workers.map(({ output }) => output.stderr.slice(-1000)) });
  sameRun(t, join(root, 'apart'), join(root, 'local'), join(packageRoot, 'models/pocket-base/model.safetensors'));
  const kindsOf = ({ output }) => [...new Set(output.stderr.match(/^\w+(?= for run .*done)/gm))];
  t.same(workers.map(kindsOf), [['rollouts'], ['rollouts'], ['samples', 'gradients']]);
  const left = JSON.parse(s3("listObjectsV2('runs', '', true).toArray()")).map(({ name }) => name.replace(/\w{64}$/, ''));
  t.same([...new Set(left)], ['mine/models/'], 'only the model stays in the store');
});
