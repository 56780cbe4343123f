import { readFileSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { InputError, messageOf } from '#core/base/errors.js';
import { jsonLines } from '#core/base/files.js';
import { outputWithoutSecrets, withoutSecrets } from '#core/base/secrets.js';
import { fromPlain } from '#core/config/node.js';
import { formatYaml } from '#core/config/print.js';
import { abridge } from '#core/config/problem.js';
import { checkRecipe } from '#core/recipe/check/index.js';
import { lostSecrets, secretOverrides } from '#core/recipe/check/lost-secrets.js';
import { loadRecipe } from '#core/recipe/load.js';
import { LockFile } from '#core/recipe/lock-file.js';
import { EpisodeStore } from '#core/run/folder/episodes.js';
import { keptTasks } from '#core/run/folder/generated-tasks.js';
import { builtins } from '#plugins/index.js';
import { writeFolder } from '../../support/config-files.js';
import { counterPlugins, writeCounterRecipe } from '../../support/counter-recipe.js';
import { useEnvironment } from '../../support/mock-hub.js';

t.test('a secret is known by its place', async (t) => {
  const hidden = [
    ...['a/b', 'a?b', 'a#b', 'a@b/c', 'a b', 'a b@c', '123/4', "a'b"].flatMap((password) => [
      [`at redis://:${password}@host:1/2 now`, 'at redis://:***@host:1/2 now'],
      [`url='redis://me:${password}@host'`, "url='redis://me:***@host'"],
    ]),
    ['https://me@corp.example:a/b@host/v1', 'https://me@corp.example:***@host/v1'],
    ['http://me:12345@host', 'http://me:***@host'],
    ['redis://${oc.env:WHO}:pw@host', 'redis://${oc.env:WHO}:***@host'],
    ['redis://:a@one,redis://:b@two', 'redis://:***@one,redis://:***@two'],
    ['redis://host/0?password=pw&db=1', 'redis://host/0?password=***&db=1'],
    ['wss://host/?accessToken=a&sig=b&auth=c#access_token=d', 'wss://host/?accessToken=***&sig=***&auth=***#access_token=***'],
    ['s3://b/k?X-Amz-Credential=a%2Fb&X-Amz-Date=1&X-Amz-Signature=c', 's3://b/k?X-Amz-Credential=***&X-Amz-Date=1&X-Amz-Signature=***'],
    ["reward.api_key=abc env.password='a b' seed=1", "reward.api_key=*** env.password='***' seed=1"],
  ];
  for (const [text, shown] of hidden) t.strictSame([withoutSecrets(text), withoutSecrets(shown)], [shown, shown], text);
  const ordinary = [
    'redis://host:6379/0 is down, so write to me@corp.example',
    'http://host: refused, so write to me@corp.example',
    'http://[::1]:80/@scope/name',
    'http://${oc.env:HOST}/a@b',
    'file://C:/node_modules/@scope/name.js',
    'http://host/?max_tokens=9&monkey=1&design=2',
    'set it: reward.api_key=… or reward.api_key=${oc.env:NAME}; policy.eos_token=end',
  ];
  for (const text of ordinary) t.equal(withoutSecrets(text), text);
  t.equal(abridge(`redis://:${'x'.repeat(40)}@host/${'1'.repeat(40)}`, 20), 'redis://:***@host/11…', 'before a text is cut');
});

t.test("a variable's value is hidden wherever it turns up, unless ordinary text has it too", async (t) => {
  const secrets = { JUDGE_API_KEY: 'sk/"12345\n', OTHER_KEY: 'a1b2c3d4e5f6', SHORT_TOKEN: 'SEKRET', INDEX: 'http://me:pa%2Fss1@host' };
  const others = { A_TOKEN: '1', B_PASSWORD: 'recipe', MAX_TOKEN: '131072', SORT_KEY: 'by-task', EOS_TOKEN: '<|end|>', SECRET: tmpdir() };
  useEnvironment(t, { ...secrets, ...others });
  const spellings = ['sk/"12345', 'sk/\\"12345', 'sk%2F%2212345', 'a1b2c3d4e5f6', 'SEKRET', 'pa/ss1'];
  t.equal(withoutSecrets(spellings.join(' ')), spellings.map(() => '***').join(' '));
  const ordinary = Object.values(others).join(' ');
  t.equal(withoutSecrets(ordinary), ordinary);

  t.equal(messageOf(new Error('401 for SEKRET')), '401 for ***');
  const word = 'recipe refused';
  t.strictSame([new Error(word), new InputError(word)].map(messageOf), ['*** refused', word], "a word, in other code's errors");
  t.notMatch(new InputError('no file SEKRET').stack, 'SEKRET');
  const row = { error: 'at http://h/?key=1', prompt: 'Use SEKRET at http://h/?key=1' };
  t.strictSame(JSON.parse(jsonLines([row])), { error: 'at http://h/?key=***', prompt: 'Use *** at http://h/?key=1' }, "a task's URL stays");
  const json = '{"a":"redis://:x","b":"y@z","c":"sk/\\"12345","d":1.0,"e":"http://h/?sig=1\\n"}';
  t.equal(outputWithoutSecrets(json), '{"a":"redis://:x","b":"y@z","c":"***","d":1.0,"e":"http://h/?sig=***\\n"}');
});

t.test("only a record's own fields are messages", async (t) => {
  const text = 'Connect with password=pw1 to https://shop.example/s?key=shoes';
  const hidden = 'Connect with password=*** to https://shop.example/s?key=***';
  const data = { message: text, error: text, warnings: [text], overrides: [text], points: [{ error: text }] };
  const record = (own) => ({ error: own, task: { data }, points: [{ overrides: [own] }], groups: [{ overrides: [own] }] });
  t.strictSame(JSON.parse(jsonLines([record(text)])), record(hidden));
});

t.test('generated tasks and outcomes are read back as they were', async (t) => {
  useEnvironment(t, { MINIO_SECRET_KEY: 'minioadmin' });
  const dir = t.testdir();
  const tasks = [0, 1].map((n) => ({ id: `t${n}`, template: 't', maxSteps: 1, data: { message: `minioadmin, password=pw${n}` } }));
  t.strictSame(await keptTasks(join(dir, 'tasks.jsonl'), async () => tasks), tasks);
  const outcome = { task: 'minioadmin 1', template: 'minioadmin', tags: { user: 'minioadmin' } };
  const store = new EpisodeStore(dir);
  store.writeLines('before.outcomes', [outcome]);
  t.strictSame(store.outcomes('before'), [{ format: 1, ...outcome }]);
});

const cwd = writeFolder(t, {});
const open = { slot: 'reward', name: 'open', schema: { type: 'object' }, create: () => ({ score: () => ({ value: 0, success: false }) }) };
const load = (ref, ...overrides) => loadRecipe(ref, overrides, { plugins: [...builtins, ...counterPlugins(), open], cwd });
const lockText = (recipe) => formatYaml(fromPlain({ lock: { format: 1 }, ...recipe.lockable }, { kind: 'other', label: '' }));
const locked = (t, recipe) => writeFolder(t, { 'recipe.lock.yaml': lockText(recipe) });

t.test('a word that the config reads as a secret is hidden in errors only', async (t) => {
  useEnvironment(t, { WORD_TOKEN: 'plum' });
  await load(writeCounterRecipe(cwd, { vars: { word: '${oc.env:WORD_TOKEN}' } }));
  t.strictSame([messageOf('no file plum, or plumb'), withoutSecrets('a plum')], ['no file ***, or plumb', 'a plum']);
});

t.test('a lock file refers to the variable that a secret came from, even by way of the shell', async (t) => {
  useEnvironment(t, { SHELL_API_KEY: 'sk-from-shell', PW: 'pw' });
  const reward = { plugin: 'open', api_key: 'sk-from-shell', header: 'a\\sk-from-shell\\', url: 'http://me:${oc.env:PW}@host' };
  const recipe = await load(writeCounterRecipe(cwd, { reward }));
  t.notMatch(lockText(recipe), /sk-from-shell|:pw@|\*/);
  const again = await load(locked(t, recipe));
  t.strictSame([again.config.reward, lostSecrets(again, again.stages[0])], [recipe.config.reward, []]);
});

t.test('a secret that was spelt out is asked for again, by its key', async (t) => {
  const vars = { pw: 'spelt-pw-1' };
  const reward = { plugin: 'open', api_key: 'spelt-key-1', urls: ['http://h/?sig=spelt'], db: 'pg://me:${vars.pw}@h', rule: '***' };
  const executor = { plugin: 'bullmq', url: 'redis://:spelt@h' };
  const recipe = await load(writeCounterRecipe(cwd, { vars, reward, executor }));
  t.notMatch(lockText(recipe), 'spelt');
  const dir = locked(t, recipe);
  const { obstacles } = await checkRecipe(await load(dir));
  t.strictSame(obstacles.map(({ message }) => message.split(' ')[0]).sort(), ['reward.api_key', 'reward.urls.0', 'vars.pw']);
  t.match(obstacles[0], { message: 'which the lock file does not record', hint: 'give it again' });

  const again = await load(dir, ...secretOverrides(recipe));
  t.strictSame([again.config.reward, (await checkRecipe(again)).obstacles], [recipe.config.reward, []]);
  t.strictSame(again.lockable.reward, recipe.lockable.reward);
  t.notMatch(lockText(again), 'spelt');
});

t.test('a sentence and a marker are no secrets, unless they hold what looks like one', async (t) => {
  useEnvironment(t, { MARKER: 'Result:' });
  const prompts = ['Search with https://shop.example/s?key=WORD and answer.', 'https://user:PASSWORD@host?token=yours is the form'];
  const reward = { plugin: 'open', prompts, token: 'Answer:', inner: { token: '<|extra_id_0|>', key: '${oc.env:MARKER}' } };
  const recipe = await load(writeCounterRecipe(cwd, { reward }));
  t.strictSame(recipe.lockable.reward, reward);
  const row = { prompt: 'End with Answer: or Result:, and no PASSWORD' };
  t.strictSame(JSON.parse(jsonLines([row])), row);

  const real = { plugin: 'open', token: 'k3j5h7g9f1', command: 'serve --db pg://me:Xk29fjs8@h -v', url: 'amqp://me:two words@h' };
  const { lockable } = await load(writeCounterRecipe(cwd, { reward: { ...real, hub: { token: 'hf_aBcDeFgHiJkLmNoPqRsTuVwXyZ' } } }));
  const hidden = { token: '<secret>', command: 'serve --db pg://me:***@h -v', url: 'amqp://me:***@h', hub: { token: '<secret>' } };
  t.strictSame(lockable.reward, { plugin: 'open', ...hidden });
});

t.test('a lock file that is written again keeps the values that it spells out, and gains none', async (t) => {
  useEnvironment(t, { MINIO_SECRET_KEY: 'minioadmin' });
  const rewardOf = (key) => ({ plugin: 'open', api_key: key, url: 'http://h/?sig=old', user: 'minioadmin' });
  const stages = { a: {}, b: { reward: rewardOf('old-key-2') } };
  const recipe = await load(writeCounterRecipe(cwd, { reward: rewardOf('old-key-1'), stages }));
  const dir = t.testdir({ other: {} });
  const file = join(dir, 'recipe.lock.yaml');
  const rewritten = async (...overrides) => {
    const lockable = { ...recipe.lockable, reward: rewardOf('old-key-1'), stages };
    writeFileSync(file, lockText({ lockable }));
    new LockFile(dir, await load(file, ...overrides)).addStage('a', {});
    return (await load(file)).stages.map(({ config }) => config.reward);
  };
  t.strictSame(await rewritten('seed=7'), [rewardOf('old-key-1'), rewardOf('old-key-2')]);
  t.match(readFileSync(file, 'utf8'), 'user: minioadmin');
  new LockFile(join(dir, 'other'), await load(file));
  t.notMatch(readFileSync(join(dir, 'other/recipe.lock.yaml'), 'utf8'), /old-key|sig=old|minioadmin/, 'a new folder gets no copy');
  t.strictSame(await rewritten('stages.a.reward.api_key=old-key-1'), [rewardOf('old-key-1'), rewardOf('old-key-2')]);
  t.strictSame(await rewritten('stages.a.reward.api_key=new-key-3'), [rewardOf('<secret>'), rewardOf('old-key-2')]);
});
