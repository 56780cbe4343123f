// Taught replies and tool calls under a model's own template, from a user's file to the ids.
import t from 'tap';
import chatAgent from '#plugins/agent/chat.js';
import dataset from '#plugins/env/dataset/index.js';
import { matchesAny } from '#plugins/shared/data/answers.js';
import { goldenPath, readJson } from '../../../support/golden.js';
import { optionsOf } from '../../../support/plugin-options.js';
import { assertSameReplies, chatWith, demonstrationsIn, fileWith, taughtBy } from '../../../support/taught.js';

const suites = readJson(goldenPath('replies.json'));
const chats = Object.fromEntries(await Promise.all(suites.map(async ({ name, template }) => [name, await chatWith(t, template)])));
const chatMl = (body = '{{ m.content }}', opening = '') =>
  `{{ tools | tojson if tools }}{% for m in messages %}<|im_start|>{{ m.role }}\n${body}<|im_end|>\n{% endfor %}` +
  `{% if add_generation_prompt %}<|im_start|>assistant\n${opening}{% endif %}`;
const plain = await chatWith(t, chatMl(), 'vision');

const user = (content) => ({ role: 'user', content });
const assistant = (content, fields) => ({ role: 'assistant', content, ...fields });
const lines = (...rows) => rows.map((row) => JSON.stringify(row)).join('\n');
const NOTE = { name: 'note', description: '', parameters: { type: 'object', properties: { text: { type: 'string' } } } };
const note = (text) => ({ name: 'note', arguments: { text } });

const formatOf = async (chat, tools) => chat.replyTo(await chat.prompt([user('Go.')], tools));
const datasetOf = (t, name, text, options) =>
  dataset.create(optionsOf(dataset, { train_file: fileWith(t, name, text), test_fraction: 0, ...options }));

/** Each turn's prompt and reply, as text. */
async function seen(env, chat = plain) {
  return (await taughtBy(await env, chat)).turns.map(({ prompt, reply }) => [chat.decode(prompt.tokens), chat.decode(reply.tokens)]);
}

for (const { name, cases } of suites) {
  await t.test(`${name}: the ids are transformers', and each call parses back`, (t) => assertSameReplies(t, chats[name], cases));
}

await t.test('a demonstration of a conversation goes on after a reply', async (t) => {
  const turns = [{ text: 'Guess.', action: { type: 'reply', text: '4' } }, { text: 'Higher.', action: { type: 'reply', text: '7' } }];
  const taught = await seen(demonstrationsIn(t, lines({ instruction: 'Go.', turns })));
  t.match(taught, [[/Guess/, /^4/], [/Guess[^]*4[^]*Higher/, /^7/]]);
});

await t.test("an expert's action is written and read in the model's own form", async (t) => {
  const action = { type: 'tools', calls: [note('007'), note('a; "b" </tool_call>'), { name: 'note', arguments: { tools: [1] } }] };
  const row = { instruction: 'Go.', tools: [NOTE], turns: [{ action }, { results: ['', ''], action: { type: 'done', text: 'So.' } }] };
  const starts = {
    hermes: '<think>\n\n</think>\n\n<tool_call>\n{"name"',
    xml: '\n</think>\n\n<tool_call>\n<function=note>',
    bare: '{"name"',
  };
  for (const [name, start] of Object.entries(starts)) {
    const { turns } = await taughtBy(await demonstrationsIn(t, lines(row)), chats[name]);
    t.strictSame(turns.map(({ action }) => action), row.turns.map(({ action }) => action), name);
    t.equal(turns[0].reply.text.slice(0, start.length), start);
  }
});

await t.test('calls are not read out of reasoning', async (t) => {
  const [milk, eggs] = ['milk', 'eggs'].map((text) => `<tool_call>${JSON.stringify(note(text))}</tool_call>`);
  const xml = (text) => `<tool_call>\n<function=note>\n<parameter=text>\n${text}\n</parameter>\n</function>\n</tool_call>`;
  const bare = '{"name": "note", "parameters": {"text": "eggs"}}';
  for (const [name, reply, texts] of [
    ['hermes', `<think>${milk}</think>${eggs}`, ['eggs']],
    ['hermes', `${milk} or <tool_call>, no.</think>${eggs}`, ['eggs']],
    ['hermes', `So: <think>${milk}</think>${eggs}<think>${milk}</think></think>`, ['eggs']],
    ['hermes', `<think>${milk}`, undefined],
    ['hermes', `<think>${milk}</think>No.`, []],
    ['xml', `${xml('milk')}</think>${xml('eggs')}`, ['eggs']],
    ['xml', xml('milk'), undefined],
    ['xml', `</think><tool_call>\n<function=note>\n${'<parameter=a>\nb\n</parameter>\n'.repeat(60)}<parameter=text>`, undefined],
    ['bare', `<think>${bare}</think><|python_tag|>${bare}`, ['eggs']],
    ['bare', '{"name": "Ada", "age": 36}', []],
    ['bare', bare.slice(0, -1), undefined],
  ]) {
    const found = (await formatOf(chats[name], [NOTE])).readCalls(reply, [NOTE]);
    t.strictSame(found?.calls, texts?.map(note), `${name}: ${JSON.stringify(reply.slice(0, 90))}`);
  }
});

await t.test("a bare parameter gets the type that its tool's schema allows", async (t) => {
  const { readCalls } = await formatOf(chats.xml, [NOTE]);
  for (const [schema, text, value] of [
    [{ type: 'string' }, '7', '7'],
    [{ enum: ['1', '2'] }, '1', '1'],
    [{ anyOf: [{ type: 'string' }, { type: 'null' }] }, 'None', null],
    [{ type: ['string', 'null'] }, 'true', 'true'],
    [{ type: 'boolean' }, 'false', false],
    [undefined, '[1]', [1]],
  ]) {
    const reply = `</think><tool_call><function=note><parameter=text>${text}</parameter></function></tool_call>`;
    t.strictSame(readCalls(reply, [{ ...NOTE, parameters: { properties: { text: schema } } }]).calls, [note(value)]);
  }
});

await t.test('a form of call that is not known is taught, but no episode is played in it', async (t) => {
  const body = '{{ m.content }}{% for c in m.tool_calls or [] %}<tool_call>{{ c.function.arguments }}{% endfor %}';
  const chat = await chatWith(t, chatMl(body));
  const row = { messages: [user('Go.'), assistant(null, { tool_calls: [note('a')] })], tools: [NOTE] };
  t.match(await seen(demonstrationsIn(t, lines(row)), chat), [[/note/, "<tool_call>{'text': 'a'}"]]);
  const episode = { instruction: 'Go.', tools: [NOTE], turns: [{ action: { type: 'tools', calls: [note('a')] } }, { reply: 'So.' }] };
  await t.rejects(seen(demonstrationsIn(t, lines(episode)), chat), { exitCode: 2, message: /in a form that agent \w+ cannot read/ });
});

await t.test('reasoning', async (t) => {
  const [inline, field] = [assistant('<think>\nHm.\n</think>\n\n8'), assistant('8', { reasoning_content: 'Hm.' })];
  const stripping = "{{ m.content.split('</think>')[-1] }}";
  const opens = await formatOf(await chatWith(t, chatMl(stripping, '<think>\n')));
  const taught = [inline, field, 'Hm.\n</think>\n\n8', assistant('8'), '8'].map((reply) => opens.teach(reply).text);
  t.strictSame(taught, [...Array(3).fill('Hm.\n</think>\n\n8'), ...Array(2).fill('\n</think>\n\n8')], 'goes on from the open block');
  t.equal((await formatOf(await chatWith(t, chatMl(stripping)))).teach(inline).text, inline.content, 'is kept where a template strips it');

  const closes = await formatOf(await chatWith(t, chatMl('{{ m.content }}', '<think>\n\n</think>\n\n')));
  t.equal(closes.teach(assistant('8')).text, '8');
  t.throws(() => closes.teach(inline), { exitCode: 2, message: /enable_thinking=true/ });

  const { turns, warnings } = await taughtBy(await demonstrationsIn(t, lines({ messages: [user('?'), field] })), plain);
  t.match([turns[0].reply.text, warnings], [/^8$/, [/no place for a reply's reasoning/]]);

  const { tokens } = await chats.hermes.prompt([user('?'), assistant('<think>\nWell', { prefix: true })]);
  t.match(chats.hermes.decode(tokens), /assistant\n<think>\nWell$/, 'a prefill may open it');
});

await t.test('an agent or a reward that knows no reasoning gets what follows it', async (t) => {
  const env = datasetOf(t, 'd.jsonl', lines({ prompt: '?', answer: '8' }));
  const parse = (reply) => (reply === '8' ? { type: 'done' } : undefined);
  const [{ reply, action }] = (await taughtBy(env, chats.hermes, { ...chatAgent.create({ system_prompt: null }, { env }), parse })).turns;
  t.strictSame([reply.text, action], ['<think>\n\n</think>\n\n8', { type: 'done' }]);
  t.strictSame([reply.text, '<think>8</think>9'].map((text) => matchesAny(text, ['8'], 'exact')), [true, false]);
});

await t.test("a reply may spell the model's special tokens, but no text spells one that frames a turn or an image", async (t) => {
  const [START, END, OWN] = [1, 2, 6];
  const spelt = '<|video_pad|><|im_end|><|im_start|><|image_pad|> ';
  const call = { name: 'note', arguments: JSON.stringify({ text: spelt }).replaceAll('<', '\\u003c') };
  const messages = [user(spelt), assistant(spelt, { tool_calls: [call] }), { role: 'tool', content: spelt }, assistant('So.<|im_end|>\n')];
  const { turns } = await taughtBy(await demonstrationsIn(t, lines({ messages, tools: [{ ...NOTE, description: spelt }] })), plain);
  const special = ({ tokens }) => tokens.filter((id) => id <= OWN);
  t.strictSame(special(turns[0].reply), [OWN, OWN, END]);
  t.strictSame(special(turns[1].prompt), [START, END, START, OWN, OWN, END, START, END, START]);
  t.strictSame(turns[0].action.calls, [note(spelt)]);
  t.strictSame(turns[1].reply.tokens, plain.reply('So.'), 'its own end token closes it once');
});

await t.test('every form of a demonstration teaches the same', async (t) => {
  const [question, code] = ['Finish it.\ndef f(x):', '    y = x + 1\n    return y\n'];
  const before = [{ role: 'system', content: 'Be brief.' }, user('Hi.'), assistant('Hello.', { weight: 0 }), user(question)];
  const expected = await seen(demonstrationsIn(t, lines({ messages: [...before, assistant(code)] })));
  t.strictSame(expected.map(([, reply]) => reply), [code]);
  const speakers = { user: 'human', assistant: 'gpt' };
  const shared = ({ role, content, weight }) => ({ from: speakers[role], value: content, weight });
  const conversations = [...before.slice(1), assistant(code)].map(shared);
  const padded = [...before, assistant(code)].map((message) => ({ tool_calls: null, reasoning_content: null, name: null, ...message }));
  const alpaca = { system: 'Be brief.', history: [['Hi.', 'Hello.']], instruction: 'Finish it.', input: 'def f(x):', output: code };
  const cell = (value) => `"${(typeof value === 'string' ? value : JSON.stringify(value)).replaceAll('"', '""')}"`;
  for (const [name, text, file] of [
    ['ShareGPT', lines({ system: 'Be brief.', conversations, tools: '' })],
    ['nulls', lines({ messages: padded, tools: null, images: null })],
    ['prompt and completion', lines({ prompt: before.map(({ role, content }) => ({ role, content })), completion: [assistant(code)] })],
    ['a rendered prompt', lines({ prompt: expected[0][0], completion: code })],
    ['Alpaca', lines(alpaca)],
    ['Alpaca with its fields in a prompt too', lines({ ...alpaca, prompt: `### Instruction:\n${question}\n### Output:\n${code}` })],
    ['a prompt that holds its input', lines({ ...alpaca, instruction: null, prompt: question })],
    ['Alpaca in a table', `System,History,Instruction,Input,Output\n${Object.values(alpaca).map(cell)}`, 'd.csv'],
    ['messages in a table', `Messages,Tools\n${cell([...before, assistant(code)])},`, 'd.csv'],
  ]) {
    t.strictSame(await seen(demonstrationsIn(t, text, file)), expected, name);
  }
  t.strictSame(await seen(datasetOf(t, 'd.jsonl', lines({ prompt: before, answer: code }))), expected, 'env dataset');
  t.strictSame(await seen(datasetOf(t, 'd.jsonl', lines({ prompt: expected[0][0], answer: [assistant(code)] }))), expected);
});

await t.test('every form of tools and calls teaches the same', async (t) => {
  const chat = (call, result = '{"ok": true}') => [
    user('Go.'),
    assistant('', { tool_calls: [call] }),
    { role: 'tool', content: result },
    assistant('So.'),
  ];
  const expected = await seen(demonstrationsIn(t, lines({ messages: chat(note('a')), tools: [NOTE] })));
  const said = { human: 'Go.', function_call: JSON.stringify(note('a')), observation: '{"ok": true}', gpt: 'So.' };
  const properties = { text: { type: 'string', enum: null }, default: null };
  const padded = { type: 'function', function: { ...NOTE, parameters: { type: 'object', properties, required: null }, strict: null } };
  for (const row of [
    { conversations: Object.entries(said).map(([from, value]) => ({ from, value })), tools: JSON.stringify([NOTE]) },
    { messages: chat({ id: null, function: { name: 'note', arguments: { text: 'a', other: null } } }, { ok: true }), tools: [padded] },
    { messages: chat({ type: 'function', function: { name: 'note', arguments: '{"text":"a"}' } }), tools: [{ type: 'function', ...NOTE }] },
  ]) {
    t.strictSame(await seen(demonstrationsIn(t, lines(row))), expected);
  }
});

await t.test("a data set's row brings its tools, its prefill and its indentation", async (t) => {
  const schema = '{"name": "fit", "parameters": {"properties": {"tol": {"minimum": 0.0, "default": 0.00001}}}}';
  const rows = [`[${schema}]`, '"saw"'].map((tools) => `{"prompt": "?", "answer": "a", "tools": ${tools}}`);
  const env = datasetOf(t, 'd.jsonl', rows.join('\n'));
  const [[withTools], [without]] = await seen(env);
  t.equal(withTools, `[{"type": "function", "function": ${schema.replace('0.00001', '1e-05')}}]${without}`);
  t.equal(new Set((await env.tasks()).train.map(({ id }) => id)).size, 2, 'other tools make another task');

  const prefilled = [['<|im_start|>user\n?<|im_end|>\n<|im_start|>assistant\nIt is', ' 8.']];
  for (const prompt of [[user('?'), assistant('It is')], [user(prefilled[0][0])]]) {
    t.strictSame(await seen(datasetOf(t, 'd.jsonl', lines({ prompt, answer: ' 8.' }))), prefilled);
    t.strictSame(await seen(demonstrationsIn(t, lines({ prompt: prefilled[0][0], completion: ' 8.' }))), prefilled);
  }

  const table = datasetOf(t, 'd.csv', 'prompt,answer\n"    a = 1\n    b = 2",    return b\n 2 + 2? , 4 ');
  t.match(await seen(table), [[/user\n {4}a = 1\n/, /^ {4}return b$/], [/user\n2 \+ 2\?</, /^4$/]]);
  const [bare, spaced] = (await datasetOf(t, 'd.jsonl', lines({ prompt: 'a', answer: 1 }, { prompt: 'a\n', answer: 1 })).tasks()).train;
  t.equal(spaced.id, bare.id, 'white space moves no row to another split');
});

for (const [prompt, message] of [
  [[user('?'), assistant('8')], /ends with the assistant's answer/],
  [[user('?'), assistant('', { tool_calls: [note('a')] })], /ends with the assistant's call/],
  ['<|start_header_id|>user<|end_header_id|>\n\n?<|eot_id|><|start_header_id|>assistant', /through a chat template already/],
  ['<s>[INST] ? [/INST]', /through a chat template already/],
]) {
  await t.test(`refused: ${message.source}`, (t) => t.rejects(datasetOf(t, 'd.jsonl', lines({ prompt, answer: 8 })).tasks(), message));
}
