import { join } from 'node:path';
import range from 'lodash/range.js';
import t from 'tap';
import { encodePng, imageFromRgb } from '#core/model/images/image.js';
import { withFields } from '#core/run/evaluate.js';
import { play } from '#core/train/rollouts.js';
import dataset from '#plugins/env/dataset/index.js';
import { fakeTrainer } from '../../../support/fake-trainer.js';
import { goldenPath } from '../../../support/golden.js';
import { optionsOf } from '../../../support/plugin-options.js';

const ROWS = [
  { prompt: 'Say "é, ü"\ntwice', answer: '007', level: 1 },
  { prompt: '2 + 2?', answer: 4, level: 2 },
];
const lines = (rows) => `${rows.map((row) => JSON.stringify(row)).join('\n')}\n`;
const CSV = 'prompt,answer,level\n"Say ""é, ü""\ntwice",007,1\n2 + 2?,4,2\n';

const envOf = (train_file, options) => dataset.create(optionsOf(dataset, { train_file, test_fraction: 0, ...options }));
const written = (t, name, text) => join(t.testdir({ [name]: text }), name);

/** What the model is shown of each row, and what counts as right. */
async function shown(file, options) {
  const env = envOf(file, options);
  const view = async (task) => {
    const session = await env.reset(task);
    return { messages: session.first.messages, answers: (await session.verdict({})).facts.answers, tags: task.tags };
  };
  return Promise.all((await env.tasks()).train.map(view));
}

t.test('every format gives the same tasks', async (t) => {
  const files = {
    'a.jsonl': lines(ROWS),
    'crlf.JSONL': `\ufeff${lines(ROWS).replaceAll('\n', '\r\n\r\n')}`,
    'list.json': JSON.stringify(ROWS, null, 2),
    'lines.json': lines(ROWS),
    'a.csv': CSV,
    'excel.csv': `\ufeffPrompt;Answer;Level\r\n"Say ""é, ü""\r\ntwice";007;1\r\n;;\r\n2 + 2?;4;2`,
    'pandas.csv': ',prompt,answer,level\n0,"Say ""é, ü""\ntwice",007,1\n1,2 + 2?,4,2\n',
    'utf16.tsv': Buffer.from('\ufeffprompt\tanswer\tlevel\n"Say ""é, ü""\ntwice"\t007\t1\n2 + 2?\t4\t2\n', 'utf16le'),
  };
  const dir = t.testdir(files);
  const expected = ROWS.map(({ prompt, answer, level }) => ({
    messages: [{ role: 'user', content: prompt }],
    answers: [String(answer)],
    tags: { level: String(level) },
  }));
  for (const file of [...Object.keys(files).map((name) => join(dir, name)), goldenPath('tables', 'plain.parquet')]) {
    t.strictSame(await shown(file, { tag_fields: ['level'] }), expected, file);
  }
});

t.test("verl's form: chats, a nested answer and embedded images", async (t) => {
  const options = { answer_field: 'reward_model.ground_truth', image_field: 'images' };
  const [first, second] = await shown(goldenPath('tables', 'verl.parquet'), options);
  t.match(first.messages, [
    { content: 'Count.' },
    { content: [{ image: { width: 3, height: 2, rgb: { 0: 255 } } }, { text: 'How many?' }] },
  ]);
  t.same([first.answers, second.answers, second.messages], [['1152921504606846977'], ['3'], [{ role: 'user', content: 'How many?' }]]);
});

t.test("Parquet's types are read as their writer meant them", async (t) => {
  const read = async (answer_field, image_field) => (await shown(goldenPath('tables', 'types.parquet'), { answer_field, image_field }))[0];
  const expected = {
    'single.values': [0.1, 3.14],
    decimal: [1234.567, 98765.4321, -0.07, 33333.33],
    date: ['2024-03-15'],
    time: ['10:30:00'],
  };
  for (const [field, answers] of Object.entries(expected)) t.strictSame((await read(field, null)).answers, answers);
  t.match((await read('date', 'picture')).messages[0].content, [{ image: { width: 3 } }, { text: 'Old writers do not mark text.' }]);
});

t.test('an image takes the place of <image>, and counts by its bytes, wherever its file lies', async (t) => {
  const pngOf = async (shade) => Buffer.from(await encodePng(imageFromRgb(1, 1, Uint8Array.of(shade, 0, 0))));
  const [dark, light] = [await pngOf(0), await pngOf(255)];
  const folder = (png) => ({ 'a.jsonl': lines([{ prompt: 'Is <image> red?', image: '1.png', answer: 'no' }]), '1.png': png });
  const dir = t.testdir({ here: folder(dark), moved: folder(dark), other: folder(light) });
  const options = { image_field: 'image' };
  const [{ messages }] = await shown(join(dir, 'here/a.jsonl'), options);
  t.match(messages[0].content, [{ text: 'Is ' }, { image: { width: 1 } }, { text: ' red?' }]);
  const idOf = async (name) => (await envOf(join(dir, name, 'a.jsonl'), options).tasks()).train[0].id;
  t.equal(await idOf('moved'), await idOf('here'), 'so the row keeps its split');
  t.not(await idOf('other'), await idOf('here'));
});

t.test('a prompt that is too long is named by its row', async (t) => {
  const env = envOf(written(t, 'a.jsonl', lines(ROWS)));
  const trainer = fakeTrainer({ env, agent: { messages: ({ messages }) => messages } });
  trainer.policy.chat.prompt = async () => ({ tokens: Array(trainer.policy.contextLength), images: [] });
  const task = (await env.tasks()).train[1];
  await t.rejects(play(trainer, [{ task, group: 0, rollout: 0, key: [] }], { maxNewTokens: 1 }), /task a.jsonl:2 has a prompt of/);
});

t.test("eval --by reads a row's own field, though a task has one of that name", async (t) => {
  const [task] = (await envOf(written(t, 'a.jsonl', lines([{ ...ROWS[1], id: 7, place: 'Oslo' }]))).tasks()).train;
  t.same(withFields(task, ['id', 'place']).tags, { id: '7', place: 'Oslo' });
});

t.test('a template joins fields, and a pattern cuts the answer out of the demonstration', async (t) => {
  const file = written(t, 'a.jsonl', lines([{ q: 'sum {n}', n: [1, 2], answer: '1 + 2 = 3\n#### 3' }]));
  const options = { template: '{q}: {n} in \\boxed{{}}', answer_pattern: '#### (.*)' };
  t.hasStrict(await shown(file, options), [{ messages: [{ content: 'sum {n}: [1,2] in \\boxed{}' }], answers: ['3'] }]);
  const env = envOf(file, options);
  t.same(await (await env.reset((await env.tasks()).train[0])).expert(), { role: 'assistant', content: '1 + 2 = 3\n#### 3' });
});

t.test('only a table holds a list as text', async (t) => {
  const dir = t.testdir({
    'a.csv': 'prompt,answer\np,"[""a"", ""b""]"\nq,"[1, 2]"\n',
    'a.jsonl': lines([{ prompt: 'p', answer: '["a"]' }]),
  });
  const answers = async (name) => (await shown(join(dir, name))).map((each) => each.answers);
  t.same([await answers('a.csv'), await answers('a.jsonl')], [[['a', 'b'], ['[1, 2]']], [['["a"]']]]);
});

t.test('a row keeps its split when others are added, and so does a repeated prompt', async (t) => {
  const rows = range(400).map((index) => ({ prompt: `p${index % 200}`, answer: index }));
  const dir = t.testdir({ 'few.jsonl': lines(rows.slice(0, 100)), 'all.jsonl': lines(rows.toReversed()) });
  const [few, all] = await Promise.all(['few', 'all'].map((name) => envOf(join(dir, `${name}.jsonl`), { test_fraction: 0.25 }).tasks()));
  const trained = new Set(all.train.map(({ data }) => data.prompt));
  t.ok(all.test.length > 70 && all.test.length < 130, `${all.test.length} of 400`);
  t.notOk([...few.test, ...all.test].some(({ data }) => trained.has(data.prompt)));
});

t.test('chance never holds out every row', async (t) => {
  const file = written(t, 'a.jsonl', lines(range(6).map((index) => ({ prompt: `p${index % 3}`, answer: index }))));
  const sizes = async (test_fraction) => {
    const { train, test } = await envOf(file, { test_fraction }).tasks();
    return [train.length, test.length];
  };
  t.same([await sizes(0.9999), await sizes(1), await sizes(0)], [[2, 4], [0, 6], [6, 0]]);
});

for (const [name, text, message, options] of [
  ['a.jsonl', `${lines(ROWS)}\n{"question": "x", "answer": 1}`, /a.jsonl:4 {2}has no prompt\n {2}it has "question", "answer"/],
  ['a.jsonl', `${lines(ROWS)}{"prompt": "x", "answer": " "}`, /a.jsonl:3 {2}has an empty answer/],
  ['a.jsonl', `${lines(ROWS)}{"prompt": "x",`, /a.jsonl:3 {2}is not JSON/],
  ['a.jsonl', lines([{ prompt: [{ from: 'narrator', value: 'x' }], answer: 1 }]), /a.jsonl:1 {2}prompt\[0\] has no role/],
  ['a.jsonl', lines([{ prompt: [{ role: 'assistant', content: 'x' }], answer: 1 }]), /a.jsonl:1 {2}prompt ends with the assistant's/],
  ['a.jsonl', lines(ROWS), /a.jsonl:1 {2}env.answer_pattern finds nothing/, { answer_pattern: '#### (.*)' }],
  ['a.jsonl', lines(ROWS), /a.jsonl:1 {2}has no promt/, { template: '{promt}' }],
  ['a.jsonl', lines([{ ...ROWS[0], image: 'gone.png' }]), /a.jsonl:1 {2}image names .*gone.png, which is not/, { image_field: 'image' }],
  ['a.jsonl', lines([{ ...ROWS[0], image: 'https://example.org/a.png' }]), /nothing is fetched/, { image_field: 'image' }],
  ['a.jsonl', lines(ROWS), /a.jsonl {2}has no row with an image in imgs/, { image_field: 'imgs' }],
  ['a.jsonl', lines([{ ...ROWS[0], image: 'iVBO'.repeat(2000) }]), /a.jsonl:1 {2}image names .*…, which is/, { image_field: 'image' }],
  ['a.jsonl', lines([{ ...ROWS[0], image: 'data:;base64,AAAA' }]), /a.jsonl:1 {2}an embedded image cannot be/, { image_field: 'image' }],
  ['a.csv', `prompt,answer\n"[{'role': 'user', 'content': 'x'}]",1\n`, /a.csv:2 {2}has a list in prompt that is not JSON/],
  ['a.jsonl', '\n', /has no rows/],
  ['a.json', JSON.stringify([ROWS[1], { prompt: 'x' }], null, 1), /a.json:7 {2}has no answer/],
  ['a.csv', `${CSV}one, two,3,1\n`, /a.csv:5 {2}has 4 cells/],
  ['a.parquet', 'version https://git-lfs.github.com/spec/v1\n', /cannot be read as Parquet/],
  ['a.xlsx', 'PK', /must end in one of/],
]) {
  t.test(`refused: ${message.source}`, (t) => t.rejects(shown(written(t, name, text), options), message));
}
