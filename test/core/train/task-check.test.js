import { readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import range from 'lodash/range.js';
import t from 'tap';
import { decodeImage, encodePng, imageFromRgb } from '#core/chat/image.js';
import { taskFaults, taskFaultsError } from '#core/train/task-check.js';
import dataset from '#plugins/env/dataset/index.js';
import demonstrations from '#plugins/env/demonstrations/index.js';
import { configOf, counterEnv, fakePolicy, taskOf, wordsAgent } from '../../support/fake-trainer.js';
import { optionsOf } from '../../support/plugin-options.js';

const noise = Uint8Array.from(range(64 * 64 * 3), (index) => (index * index * 31) % 251);
const png = Buffer.from(await encodePng(imageFromRgb(64, 64, noise)));
const cutShort = png.subarray(0, png.length - 200);
const jsonLines = (rows) => rows.map((row) => JSON.stringify(row)).join('\n');
const agent = { ...wordsAgent, messages: ({ instruction }) => [{ role: 'user', content: instruction }] };

function faultsOf(env, tasks, more) {
  const { signal } = new AbortController();
  return taskFaults({ config: configOf(), env, agent, chat: fakePolicy().chat, contextLength: 20, signal, ...more }, tasks);
}

t.test('every bad row of a data set is in one list, by its line', async (t) => {
  const rows = range(40).map((index) => ({ prompt: `row ${index}`, answer: 'a', image: 'good.png' }));
  Object.assign(rows[1], { prompt: 'x'.repeat(30) });
  Object.assign(rows[17], { image: 'cut.png' });
  Object.assign(rows[39], { prompt: 'x'.repeat(19) });
  const dir = t.testdir({ 'a.jsonl': jsonLines(rows), 'good.png': png, 'cut.png': cutShort });
  const env = dataset.create(optionsOf(dataset, { train_file: join(dir, 'a.jsonl'), test_fraction: 0, image_field: 'image' }));
  const progress = [];
  const error = taskFaultsError(await faultsOf(env, (await env.tasks()).train, { onProgress: (checked) => progress.push(checked) }));
  t.equal(error.exitCode, 2);
  t.match(error.message.split('\n'), [
    '3 tasks cannot be used:',
    "a.jsonl:2  has a prompt of 31 tokens with no earlier turn in it, but the model's context is 20 tokens",
    'a.jsonl:40  has a prompt of 20 tokens',
    '  choose a model with a longer context',
    /^a.jsonl:18 {2}\S+cut.png cannot be read/,
    '  save it as PNG',
  ]);
  t.same(progress, [16, 32, 40]);
});

t.test('every turn of a demonstration is walked', async (t) => {
  const turn = (reply, screenshot = 'good.png') => ({ screenshot, reply });
  const rows = [
    { instruction: 'fine', turns: [turn('tap'), turn('done')] },
    { instruction: 'garbled', turns: [turn('tap'), turn('tap'), turn('Tap\u001b[2J')] },
    { instruction: 'damaged', turns: [turn('tap'), turn('done', 'cut.png')] },
    { instruction: 'x'.repeat(17), turns: [turn('done')] },
  ];
  const dir = t.testdir({ 'd.jsonl': jsonLines(rows), 'good.png': png, 'cut.png': cutShort });
  const env = await demonstrations.create({ from: join(dir, 'd.jsonl') });
  const { train } = await env.tasks();
  const faults = await faultsOf(env, train, { demonstrates: true });
  t.equal(faults.length, 3);
  t.match(faults, [
    /d.jsonl:2 {2}after 2 of its turns: has a reply that agent words cannot parse: "Tap\\u001b\[2J"/,
    /d.jsonl:3 {2}after 1 of its turns: \S+cut.png cannot be read/,
    /d.jsonl:4 {2}has a demonstration of 23 tokens/,
  ]);
  t.same(await faultsOf(env, train), [], 'a rollout has only its first prompt in common with them');
});

t.test('an image that an env hands over undecoded is decoded', async (t) => {
  const image = await decodeImage(cutShort);
  const chat = { prompt: async () => ({ tokens: [1], images: [{ patches: { source: { image } } }] }) };
  t.match(await faultsOf(counterEnv(), [taskOf('a')], { chat }), [/^a {2}Cannot decode an image/]);
});

t.test('sessions are few at a time and closed, a failed reset is a fault, and a stop is heard', async (t) => {
  const tasks = range(50).map((index) => taskOf(`t${index}`));
  const env = counterEnv({ maxParallel: 3, hook: (event, { id }) => event === 'reset' && id === 't7' && JSON.parse('') });
  t.match(await faultsOf(env, tasks, { agent: wordsAgent, demonstrates: true }), { length: 1, 0: /^t7 {2}Unexpected end of JSON/ });
  t.same([env.open, env.mostOpen], [0, 3]);
  const stop = new AbortController();
  await t.rejects(faultsOf(env, tasks, { signal: stop.signal, onProgress: () => stop.abort(new Error('stopped')) }), /stopped/);
});

t.test('thousands of faults are a short error and a file with all of them', async (t) => {
  const faults = [...range(3000).map((index) => `a.jsonl:${index + 1}  is long\tshorten it`), 'a.jsonl:9000  is damaged\tmend it'];
  const lines = taskFaultsError([...faults, ...faults]).message.split('\n');
  const file = lines.pop().replace('all of them are listed in ', '');
  t.teardown(() => rmSync(dirname(file), { recursive: true }));
  t.same(lines.toSpliced(2, 4), [
    '3,001 tasks cannot be used:',
    'a.jsonl:1  is long',
    '… and 2,995 more',
    '  shorten it',
    'a.jsonl:9000  is damaged',
    '  mend it',
  ]);
  t.same(readFileSync(file, 'utf8').trimEnd().split('\n'), faults);
});
