import { readFileSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import range from 'lodash/range.js';
import { InputError, run } from 'recipe-rl';
import t from 'tap';
import { decodeImage, encodePng, imageFromRgb } from '#core/model/images/image.js';
import { summaryText } from '#core/run/result-text.js';
import { taskFaultsError } from '#core/train/bad-tasks.js';
import { taskFaults } from '#core/train/task-check.js';
import dataset from '#plugins/env/dataset/index.js';
import demonstrations from '#plugins/env/demonstrations/index.js';
import { writeCounterRecipe } from '../../support/counter-recipe.js';
import { configOf, counterEnv, fakePolicy, taskOf, wordsAgent } from '../../support/fake-trainer.js';
import { jsonServer } from '../../support/json-server.js';
import { optionsOf } from '../../support/plugin-options.js';
import { questions, writeQuestionRecipe, writeRows } from '../../support/question-recipe.js';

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

t.test('an env that knows its first observation is checked without a reset', async (t) => {
  const env = { ...counterEnv({ hook: () => t.fail('reset') }), firstObservation: ({ id }) => ({ instruction: id }) };
  const faults = await faultsOf(env, [taskOf('short'), taskOf('x'.repeat(30))], { demonstrates: true });
  t.match(faults, { length: 1, 0: /^x+ {2}has a prompt of 31 tokens/ });
});

const refusalOf = (dir, keys) => run(writeCounterRecipe(dir, keys), [`run.dir='${join(dir, 'run')}'`]).catch((error) => error);
const listed = ({ message }) => message.match(/\w+\.\w+:\d+(?= )/g).sort();
const LIMITED = { agent: 'chat', policy: { max_total_sequence_length: 64 } };
const LONG = 'a long prompt '.repeat(60);

t.test('malformed rows, missing images and long prompts of every file and stage are one list', async (t) => {
  const good = { prompt: 'a', answer: 'b' };
  const chat = (content) => ({ messages: [{ role: 'user', content }, { role: 'assistant', content: 'b' }] });
  const dir = t.testdir({
    'a.jsonl': `${jsonLines([{ answer: 'b' }, good, { ...good, prompt: LONG }, { ...good, image: 'gone.png' }, []])}\n{"prompt"`,
    'b.csv': 'prompt,answer\nc,d,e\nf,\ng,h',
    'd.jsonl': jsonLines([{ messages: [] }, chat('a'), chat([{ type: 'image', image: 'gone.png' }]), { turns: [] }]),
  });
  const env = { plugin: 'dataset', train_file: join(dir, 'a.jsonl'), test_file: join(dir, 'b.csv'), image_field: 'image' };
  const grpo = { val_at_start: false, val_at_end: false };
  const stages = { warm: { env: { plugin: 'demonstrations', from: join(dir, 'd.jsonl') }, objective: 'sft', grpo }, rl: {} };
  const error = await refusalOf(dir, { ...LIMITED, env, stages });
  t.match(error, { exitCode: 2, message: /^10 tasks cannot be used/ });
  const lines = (file, ...numbers) => numbers.map((line) => `${file}:${line}`);
  t.same(listed(error), [...lines('a.jsonl', 1, 3, 4, 5, 6), ...lines('b.csv', 2, 3), ...lines('d.jsonl', 1, 3, 4)]);
});

t.test('with data.skip_bad_rows the others are played, and the result counts the bad ones', async (t) => {
  const dir = t.testdir();
  const recipe = writeQuestionRecipe(dir, LIMITED);
  writeRows(dir, 'train.jsonl', [{ prompt: LONG, answer: 'b' }, ...questions(1, 2), []]);
  writeRows(dir, 'test.jsonl', [...questions(5, 6), { prompt: `${LONG}?`, answer: 'b' }]);
  const overrides = [`run.dir='${join(dir, 'run')}'`];
  await t.rejects(run(recipe, overrides), { message: /^3 tasks cannot be used:[^]*\n.* set data.skip_bad_rows=true$/ });
  await run(recipe, [...overrides, 'data.skip_bad_rows=true']);
  const read = (name) => readFileSync(join(dir, 'run', name), 'utf8');
  const summary = JSON.parse(read('summary.json'));
  t.match(summary.eval, { before: { episodes: 2, skipped_rows: 3 }, after: { episodes: 2, skipped_rows: 3 } });
  t.same(listed({ message: summary.warnings.join('\n') }), ['test.jsonl:3', 'train.jsonl:1', 'train.jsonl:4']);
  t.match(summaryText(summary, dir), 'skipped: 3 bad rows');
  t.match(read('report.html'), 'Skipped: 3 bad rows');
});

t.test("a Gym file's bad rows and long prompts are one list, and no session is opened", async (t) => {
  const row = (input) => ({ responses_create_params: { input } });
  const dir = t.testdir({ 'g.jsonl': jsonLines([row('a'), {}, row(LONG), row([])]) });
  const server = await jsonServer(t, () => ({}));
  const env = { plugin: 'nemo_gym', url: server.url, train_file: join(dir, 'g.jsonl') };
  const error = await refusalOf(dir, { ...LIMITED, env, grpo: { val_at_start: false, val_at_end: false } });
  t.same(listed(error), ['g.jsonl:2', 'g.jsonl:3', 'g.jsonl:4']);
  t.same(server.requests.map(({ path }) => path), ['/reverify_mode']);
});

t.test('a fault that every task has is said once', async (t) => {
  const chat = { prompt: () => Promise.reject(new InputError('the template ignores tools\n  choose another model')) };
  const faults = faultsOf(counterEnv(), range(40).map((index) => taskOf(`t${index}`)), { chat });
  await t.rejects(faults, { exitCode: 2, message: 'none of the 40 tasks can be used: the template ignores tools\n  choose another model' });
});
