import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { deflateRawSync } from 'node:zlib';
import fc from 'fast-check';
import t from 'tap';
import { withoutSecrets } from '#core/base/secrets.js';
import { decodeImage, fileOf, imageFromRgb } from '#core/model/images/image.js';
import { QwenImageProcessor } from '#core/model/images/qwen.js';
import { loadRecipe } from '#core/recipe/load.js';
import { shownConfig } from '#core/recipe/secrets.js';
import { loadReceived, workerHost } from '#core/run/worker.js';
import { BlobStore, openStore } from '#plugins/executor/bullmq/blob-store.js';
import { isPerMachine, outbound } from '#plugins/executor/bullmq/job-config.js';
import { checked } from '#plugins/executor/bullmq/messages.js';
import { builtins } from '#plugins/index.js';
import { fileFor, picture } from '../../../support/picture.js';

const RUN = '0123456789abcdef';
const SPACE = `${RUN}/0`;
const KEY = `${SPACE}/${'a'.repeat(64)}`;

t.test('any value arrives as it was sent', async (t) => {
  const store = await openStore(t.testdir());
  const awkward = [
    { $: ['number', '1'] },
    { $: { $: 0 } },
    [-Infinity, NaN],
    Float32Array.of(0.1, -2).subarray(1),
    imageFromRgb(1, 1, Uint8Array.of(1, 2, 3)),
    { hash: 'patches of no known image', rows: 1, columns: 1, pixels: Uint8Array.of(4, 5, 6) },
  ];
  const values = [...awkward, ...JSON.parse(JSON.stringify(fc.sample(fc.jsonValue(), { seed: 8, numRuns: 50 })))];
  t.strictSame(await new BlobStore(store).receive(await new BlobStore(store).send(SPACE, values)), values);
});

t.test('a screenshot travels as its file, and its patches as the way to cut them', async (t) => {
  const dir = t.testdir();
  const store = await openStore(dir);
  const jpeg = await fileFor(picture(90, 70), 'jpeg');
  const screenshot = await decodeImage(jpeg);
  const sent = { screenshot, patches: new QwenImageProcessor({}, {}).expand(screenshot) };
  const key = await new BlobStore(store).send(SPACE, sent);
  const others = readdirSync(join(dir, SPACE)).filter((name) => `${SPACE}/${name}` !== key);
  t.strictSame(await Promise.all(others.map((name) => store.read(`${SPACE}/${name}`))), [jpeg]);
  const received = await new BlobStore(store).receive(key);
  t.strictSame(received, sent);
  t.ok(jpeg.equals(fileOf(received.patches[0].source.image).bytes));
});

t.test('a screenshot is written once and read once, and one that is damaged is refused', async (t) => {
  const dir = t.testdir();
  const store = await openStore(dir);
  const calls = { read: 0, write: 0 };
  const counted =
    (name) =>
    (...args) => (calls[name]++, store[name](...args));
  const [sender, receiver] = [0, 1].map(() => new BlobStore({ ...store, read: counted('read'), write: counted('write') }));
  const keys = [];
  for (const turn of [1, 2])
    keys.push(await sender.send(SPACE, { turn, pictures: [0, 1].map(() => imageFromRgb(9, 9, new Uint8Array(243))) }));
  for (const key of keys) await receiver.send(SPACE, await receiver.receive(key));
  t.same(calls, { read: 2 + 1, write: 2 + 1 + 2 });

  const pixels = readdirSync(join(dir, SPACE)).find((name) => !keys.includes(`${SPACE}/${name}`));
  writeFileSync(join(dir, SPACE, pixels), deflateRawSync(new Uint8Array(243).fill(1)));
  await t.rejects(new BlobStore(store).receive(keys[0]), /is damaged/);
  await t.rejects(receiver.receiveFile(`${SPACE}/${pixels}`, join(dir, 'file')), /is damaged/);
});

t.test('a message of another form is refused, and no path in one leads out of its folder', async (t) => {
  const job = { run: RUN, store: '/shared', space: SPACE, input: KEY };
  t.same(checked('job', job), job);
  for (const change of [{ input: '../../etc/passwd' }, { space: '..' }, { command: 'ls' }, { run: undefined }]) {
    t.throws(() => checked('job', { ...job, ...change }), /is not valid/, JSON.stringify(change));
  }
  t.ok(checked('finished', { files: { 'checkpoints/step-1/model.safetensors': KEY } }));
  for (const name of ['../a', '/a', 'a/../../b', 'a\\..\\b', 'C:a'])
    t.throws(() => checked('finished', { files: { [name]: KEY } }), /is not valid/, name);
});

async function sent(...overrides) {
  const recipe = await loadRecipe('mobilegym-sim2real', ['scale=smoke', ...overrides], { plugins: builtins });
  return outbound(recipe.stages[0].config, shownConfig(recipe, recipe.stages[0]));
}
const admit = (config, own = [], part = 'env') => workerHost(builtins, own, {}).configOf(config, part, isPerMachine);

t.test('a job cannot choose the code or the program that a worker runs', async (t) => {
  const config = await sent('env=python', 'env.module=theirs.py', 'env.python=/bin/sh');
  t.throws(() => admit(config), /a job cannot set env.module, .*start the worker with env.module=/);
  t.throws(() => admit(config, ['env.module=mine.py']), /a job cannot set env.python/);
  t.hasStrict(admit(config, ['env.module=mine.py', 'env.python=null', 'env.root=/unused']).env, { module: 'mine.py', python: null });
  t.ok(admit(config, [], 'policy'), 'a worker that never starts the env need not know');
  t.throws(() => admit({ ...config, grpo: { max_num_steps: 'all' } }), /the job's config is not valid/);
  t.throws(() => admit(config, ['env.modul=mine.py']), /env.modul is not a known key/);

  const options = builtins.flatMap(({ slot, name, schema }) =>
    Object.entries(schema.properties ?? {}).map(([key, option]) => [`${slot}/${name}.${key}`, option]),
  );
  const unmarked = options.filter(([key, { perMachine }]) => /\.(python|module|root|file|command|\w+_env)$/.test(key) && !perMachine);
  t.same(
    unmarked.map(([key]) => key),
    [],
  );
});

t.test("a job carries no secret, and cannot read the worker's", async (t) => {
  process.env.QUEUE_TOKEN = 'hunter2';
  const config = await sent(
    'agent=chat',
    'agent.system_prompt=${oc.env:QUEUE_TOKEN}',
    'executor=bullmq',
    "executor.url='redis://:hunter2@host'",
  );
  t.notMatch(JSON.stringify(config), 'hunter2');
  t.throws(() => admit(config), /agent.system_prompt holds a secret/);
  t.equal(admit(config, ['agent.system_prompt=mine']).agent.system_prompt, 'mine');

  const prying = { ...config, agent: { ...config.agent, system_prompt: '${oc.env:QUEUE_TOKEN}' }, defaults: ['other'] };
  const stages = [{ name: 'train', config: admit(prying, [], 'run') }];
  const recipe = await loadReceived({ name: 'point', stages }, builtins, t.testdir());
  t.equal(recipe.stages[0].config.agent.system_prompt, '${oc.env:QUEUE_TOKEN}');
});

t.test('passwords in addresses are hidden', async (t) => {
  const rows = [
    ['redis://:pw@host:1/2', 'redis://:***@host:1/2'],
    ["override executor.url='rediss://me:p@w@host' is odd", "override executor.url='rediss://me:***@host' is odd"],
    ['redis://host:6379', 'redis://host:6379'],
    ['http://host:80/a@b', 'http://host:80/a@b'],
    ['redis://:${oc.env:PW}@host', 'redis://:${oc.env:PW}@host'],
    ['https://hf_abc@host/v1', 'https://***@host/v1'],
    ['http://host/v1?max_tokens=9&api_key=abc&x=1', 'http://host/v1?max_tokens=9&api_key=***&x=1'],
    ['http://host/?key=${oc.env:K}', 'http://host/?key=${oc.env:K}'],
    ['ssh://git@host, and what is ?key=1', 'ssh://git@host, and what is ?key=1'],
  ];
  for (const [text, hidden] of rows) t.equal(withoutSecrets(text), hidden);
});

t.test('a worker differs from its run only in what is per machine', async (t) => {
  const config = await sent('env=python', 'env.module=mine.py', 'env.options={level:1,data_dir:/theirs}');
  const own = ['env.module=/srv/mine.py', 'env.options={level:1,data_dir:/mine}'];
  const limits = ['env.max_parallel=3', 'env.step_timeout=9', 'grpo.env_timeout=9', 'backend.threads=3'];
  t.hasStrict(admit(config, [...own, ...limits]).env, { module: '/srv/mine.py', options: { data_dir: '/mine' }, max_parallel: 3 });
  t.ok(admit(config, [...own, `grpo.loop_limit=${config.grpo.loop_limit}`]), "the run's own value");
  for (const [setting, message] of [
    ['grpo.loop_limit=2', /the worker has grpo.loop_limit=2, and the run 8; set that in the run/],
    ['env.options={level:2,data_dir:/mine}', /env.options.level=2, and the run 1/],
    ['agent.restate_task=false', /agent.restate_task=false/],
    ['policy.generation.temperature=0.1', /policy.generation.temperature=0.1/],
  ]) t.throws(() => admit(config, [...own, setting]), message);
});
