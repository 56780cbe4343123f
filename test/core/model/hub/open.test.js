import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { inspect } from 'node:util';
import t from 'tap';
import { hubSettings } from '#core/model/hub/environment.js';
import { openModel } from '#core/model/hub/open.js';
import { mockHub, serve, sha256, skipPauses, useEnvironment } from '../../../support/mock-hub.js';

const NAME = 'acme/tiny';
const INDEX = 'model.safetensors.index.json';
const small = { 'config.json': '{"model_type": "llama"}', 'tokenizer.json': '{}' };
const single = { ...small, 'model.safetensors': 'weights' };
const index = (...shards) => JSON.stringify({ weight_map: Object.fromEntries(shards.map((shard, i) => [`w${i}`, shard])) });
const read = (path) => readFileSync(path, 'utf8');
const downloads = (server) => server.requests.filter(({ method }) => method === 'GET').length;
const needsLinks = { skip: process.platform === 'win32' && 'Windows may allow no links' };

useEnvironment(t, { HF_HUB_OFFLINE: '1', HF_HOME: t.testdir() });

async function withHub(t, files, variables = {}) {
  const hub = await mockHub(t, files);
  const home = t.testdir();
  useEnvironment(t, { HF_HOME: home, HF_ENDPOINT: `${hub.url}/`, ...variables });
  return { hub, home, cache: join(home, 'hub', 'models--acme--tiny') };
}

await t.test('a separate template for tools is fetched', async (t) => {
  const file = 'additional_chat_templates/tool_use.jinja';
  await withHub(t, { ...single, [file]: 'tools' });
  t.equal(read(join((await openModel(NAME)).dir, file)), 'tools');
});

await t.test('folders', async (t) => {
  const dir = t.testdir({
    single,
    sharded: { ...small, [INDEX]: index('b.safetensors', 'a.safetensors', 'b.safetensors'), 'a.safetensors': '', 'b.safetensors': '' },
    bare: small,
    incomplete: { ...small, [INDEX]: index('a.safetensors') },
    unindexed: { ...small, [INDEX]: '{}' },
    adapter: { 'adapter_config.json': '{}' },
    broken: { 'config.json': '[]' },
  });
  const weights = async (name) => (await (await openModel(join(dir, name))).weights()).map((path) => basename(path));
  t.strictSame((await openModel(join(dir, 'single'))).config, { model_type: 'llama' });
  t.strictSame(await weights('single'), ['model.safetensors']);
  t.strictSame(await weights('sharded'), ['a.safetensors', 'b.safetensors']);
  t.strictSame(await weights('bare'), []);
  for (const [name, message] of [
    ['incomplete', /a.safetensors is missing/],
    ['unindexed', /names no shards/],
    ['adapter', /has no config.json. It holds a LoRA adapter/],
    ['broken', /Cannot read .*config.json/],
    ['single/config.json', /is a file/],
    ['absent', /there is no folder/],
  ]) {
    await t.rejects(weights(name), { exitCode: 2, message }, name);
  }
  for (const shard of ['../single/model.safetensors', join(dir, 'single/model.safetensors'), '..\\a.safetensors', 'C:a.safetensors', 7]) {
    writeFileSync(join(dir, 'bare', INDEX), index(shard));
    await t.rejects(weights('bare'), { exitCode: 2, message: /not a safetensors file inside/ }, `the shard ${shard}`);
  }
});

await t.test('bundled models', async (t) => {
  t.match(await openModel('bundled:tiny-llama'), { name: 'bundled:tiny-llama', config: { model_type: 'llama' } });
  await t.rejects(openModel('bundled:../models/tiny-llama'), { exitCode: 2, message: /bundled ones are: .*bundled:tiny-llama/ });
});

await t.test("small files come at once and weights on demand, in huggingface_hub's layout", async (t) => {
  const { hub, cache } = await withHub(t, single);
  const progress = [];
  const files = await openModel(NAME, { onProgress: (report) => progress.push(report) });
  t.match(files, { name: NAME, revision: hub.main, dir: join(cache, 'snapshots', hub.main), config: { model_type: 'llama' } });
  t.strictSame(readdirSync(files.dir), ['config.json', 'tokenizer.json']);
  const [weights] = await files.weights();
  t.equal(read(weights), 'weights');
  t.strictSame(progress.at(-1), { file: 'model.safetensors', received: 7, total: 7 });
  t.equal(read(join(cache, 'refs', 'main')), hub.main);
  t.ok(existsSync(join(cache, '.no_exist', hub.main, 'chat_template.jinja')));
  await t.test('a file links to its blob', needsLinks, async (t) => t.equal(readlinkSync(weights), `../../blobs/${sha256('weights')}`));

  hub.requests.length = 0;
  await (await openModel(NAME)).weights();
  t.strictSame(hub.requests.map(({ method }) => method), ['HEAD', 'HEAD'], 'the second time only asks which commit main is');
});

await t.test('a new commit fetches only what changed, and the old one can be pinned', async (t) => {
  const { hub } = await withHub(t, single);
  const old = await openModel(NAME);
  await old.weights();
  hub.main = 'b'.repeat(40);
  hub.commits[hub.main] = { ...single, 'config.json': '{"model_type": "qwen2"}' };
  const files = await openModel(NAME);
  t.strictSame([files.revision, files.config.model_type, read((await files.weights())[0])], [hub.main, 'qwen2', 'weights']);
  await t.test('the weights are shared', needsLinks, async (t) => t.equal(downloads(hub.storage), 1));
  t.equal((await openModel(NAME, { revision: old.revision })).config.model_type, 'llama');
});

await t.test('shards, without links, for two callers at once', async (t) => {
  const shards = { [INDEX]: index('1.safetensors', 'sub/2.safetensors'), '1.safetensors': 'one', 'sub/2.safetensors': 'two' };
  const { hub, cache } = await withHub(t, { ...small, ...shards }, { HF_HUB_DISABLE_SYMLINKS: '1' });
  const [first, second] = await Promise.all([0, 1].map(async () => (await openModel(NAME)).weights()));
  t.strictSame(second, first);
  t.strictSame(first.map(read), ['one', 'two']);
  t.ok(first.every((path) => lstatSync(path).isFile()));
  t.strictSame(readdirSync(join(cache, 'blobs')), [], 'nothing is stored twice');
  t.equal(downloads(hub.storage), 2);
});

await t.test('the cache serves when the hub does not', async (t) => {
  const { hub, cache } = await withHub(t, single, { HF_HUB_OFFLINE: 'true' });
  await t.rejects(openModel(NAME), { exitCode: 1, message: /HF_HUB_OFFLINE is set, and it is not in the cache/ });
  // What huggingface_hub leaves where there are no links.
  mkdirSync(join(cache, 'snapshots', hub.main), { recursive: true });
  mkdirSync(join(cache, 'refs'));
  writeFileSync(join(cache, 'refs', 'main'), hub.main);
  writeFileSync(join(cache, 'snapshots', hub.main, 'config.json'), small['config.json']);
  await t.rejects((await openModel(NAME)).weights(), { exitCode: 1, message: /its weights are not in the cache/ });
  t.equal(hub.requests.length, 0, 'offline means no request');

  delete process.env.HF_HUB_OFFLINE;
  await (await openModel(NAME)).weights();
  hub.close();
  skipPauses(t);
  t.equal(read((await (await openModel(NAME)).weights())[0]), 'weights');
  await t.rejects(openModel('acme/other'), { exitCode: 1, message: /127.0.0.1:\d+ is unreachable \(.*\), and it is not in the cache/ });
});

await t.test('a download that fails leaves nothing to be taken for the model', async (t) => {
  const { hub } = await withHub(t, single);
  hub.corrupt = true;
  await t.rejects(openModel(NAME), { exitCode: 1, message: /arrived damaged/ });
  process.env.HF_HUB_OFFLINE = '1';
  await t.rejects(openModel(NAME), /not in the cache/);
  delete process.env.HF_HUB_OFFLINE;
  hub.corrupt = false;
  const files = await openModel(NAME);
  hub.corrupt = true;
  await t.rejects(files.weights(), /model.safetensors arrived damaged/);
});

await t.test('a gated model', async (t) => {
  const { hub, home } = await withHub(t, single);
  hub.token = 'hf_right';
  await t.rejects(openModel(NAME), { exitCode: 2, message: /is gated.*\n.*set HF_TOKEN/ });
  writeFileSync(join(home, 'token'), 'hf_right\n');
  for (const [token, message] of [
    ['hf_wrong', /is gated.*\n.*your token/],
    ['hf_wrong\nline', /a character that no token has/],
  ]) {
    process.env.HF_TOKEN = token;
    const error = await openModel(NAME).catch((thrown) => thrown);
    t.match(error, { exitCode: 2, message }, 'HF_TOKEN wins over the file');
    t.notMatch(inspect(error), 'hf_wrong', 'and is not printed');
  }
  delete process.env.HF_TOKEN;
  await (await openModel(NAME)).weights();
  t.strictSame(hub.storage.requests.map(({ headers }) => headers.authorization), [undefined], 'another origin gets no token');
});

for (const [files, name, options, variables, message] of [
  [single, 'acme/typo', {}, {}, /acme\/typo was not found.*\n.*If it is private, set HF_TOKEN/],
  [single, 'acme/typo', {}, { HF_TOKEN: 'hf_any' }, /was not found.*\n.*your token/],
  [single, NAME, { revision: 'v9' }, {}, /has no revision v9/],
  [single, NAME, { revision: '../main' }, {}, /is not a branch, tag or commit/],
  [single, 'a/b/c', {}, {}, /looks like owner\/model/],
  [single, '', {}, {}, /has no name/],
  [single, NAME, {}, { HF_ENDPOINT: 'mirror' }, /HF_ENDPOINT must be/],
  [{}, NAME, {}, {}, /has no config.json/],
  [small, NAME, {}, {}, /has no safetensors weights/],
  [{ ...small, [INDEX]: index('a.safetensors') }, NAME, {}, {}, /lacks the shard a.safetensors/],
  [{ ...small, [INDEX]: index('../../a.safetensors') }, NAME, {}, {}, /not a safetensors file inside/],
]) {
  await t.test(`bad input: ${message.source}`, async (t) => {
    await withHub(t, files, variables);
    await t.rejects(async () => (await openModel(name, options)).weights(), { exitCode: 2, message });
  });
}

for (const [name, status, headers, message] of [
  ['a broken server', 502, {}, /unreachable \(the server answered HTTP 502\)/],
  ['a login page', 200, {}, /unreachable \(the answer lacks the commit/],
  ['a checksum that is a path', 200, { 'x-repo-commit': 'a'.repeat(40), etag: '"../x"' }, /lacks the commit and checksum/],
]) {
  await t.test(`${name} is no hub`, async (t) => {
    skipPauses(t);
    const server = await serve(t, (_, response) => response.writeHead(status, headers).end());
    useEnvironment(t, { HF_HOME: t.testdir(), HF_ENDPOINT: server.url });
    await t.rejects(openModel(NAME), { exitCode: 1, message });
  });
}

await t.test('a cache that cannot be written is named', async (t) => {
  const { home } = await withHub(t, single);
  writeFileSync(join(home, 'hub'), '');
  await t.rejects(openModel(NAME), { exitCode: 1, message: /Cannot store.*\n.*HF_HUB_CACHE/ });
});

await t.test("the cache's place follows huggingface_hub's precedence", async (t) => {
  const dir = t.testdir();
  for (const [env, expected] of [
    [{ XDG_CACHE_HOME: dir }, join(dir, 'huggingface', 'hub')],
    [{ XDG_CACHE_HOME: 'unused', HF_HOME: dir }, join(dir, 'hub')],
    [{ HF_HOME: dir, HF_HUB_CACHE: '~/models' }, join(homedir(), 'models')],
  ]) {
    t.equal(hubSettings(env).cacheDir, expected);
  }
});
