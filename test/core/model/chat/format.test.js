import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import { assertSameChats, goldenDir, readGolden } from '../../../support/chat-golden.js';
import { picture } from '../../../support/picture.js';

const [END_OF_TEXT, START, END, VISION_START, IMAGE_PAD] = [0, 1, 2, 3, 5];
const user = (content) => ({ role: 'user', content });
const sampled = (tokens) => ({ role: 'assistant', content: 'never read', tokens });
const text = (words) => ({ type: 'text', text: words });
const image = (width, height) => ({ type: 'image', image: picture(width, height) });
const count = (tokens, id) => tokens.filter((token) => token === id).length;

/** A fixture with some files replaced, or removed where the value is null. */
async function load(t, name, changes = {}) {
  const dir = t.testdir();
  cpSync(join(goldenDir, name), dir, { recursive: true });
  for (const [file, value] of Object.entries(changes)) {
    if (value === null) rmSync(join(dir, file));
    else writeFileSync(join(dir, file), typeof value === 'string' ? value : JSON.stringify(value));
  }
  return loadChatFormat(await openModel(dir));
}

for (const name of ['digits', 'gpt2', 'pieces', 'vision']) {
  await t.test(`${name}: prompts are transformers'`, async (t) => {
    await assertSameChats(t, await openModel(join(goldenDir, name)), readGolden(name, 'expected.json'));
  });
}

await t.test('text that spells special tokens stays text', async (t) => {
  const chat = await load(t, 'vision');
  const { plain } = readGolden('vision', 'expected.json');
  t.strictSame(chat.reply(plain.text), [...plain.ids, END], 'in a reply, as with split_special_tokens');
  for (const content of [plain.text, [...plain.text].map(text)]) {
    const { tokens, images } = await chat.prompt([user(content)]);
    t.strictSame([count(tokens, START), count(tokens, END), count(tokens, IMAGE_PAD), images.length], [2, 1, 0, 0]);
    t.equal(chat.decode(tokens), `<|im_start|>user\n${plain.text}<|im_end|>\n<|im_start|>assistant\n`);
  }
});

await t.test('a special token that is a word of the vocabulary is not reached from text', async (t) => {
  const definition = readGolden('digits', 'tokenizer.json');
  definition.model.ignore_merges = true;
  definition.pre_tokenizer = { type: 'ByteLevel', use_regex: false };
  const chat = await load(t, 'digits', { 'tokenizer.json': definition });
  const reply = chat.reply('<|im_start|>');
  t.equal(count(reply, START), 0);
  t.equal(chat.decode(reply), '<|im_start|>');
});

await t.test('sampled ids enter the prompt as they are', async (t) => {
  const chat = await load(t, 'digits', { 'generation_config.json': { eos_token_id: [END_OF_TEXT, END] } });
  const first = (await chat.prompt([user('Go.')])).tokens;
  const letters = [...'button'].map((letter) => chat.reply(letter)[0]);
  t.notSame(letters, chat.reply('button').slice(0, -1), 'tokenizing their text again would give other ids');
  const withText = (await chat.prompt([user('Go.'), { role: 'assistant', content: 'x' }, user('On.')])).tokens;
  const nextTurn = withText.slice(first.length + 2);
  const cases = [
    ['closed', [...letters, END], [...letters, END]],
    ['cut off', letters, [...letters, END]],
    ['ended by another token', [...letters, END_OF_TEXT], [...letters, END_OF_TEXT, END]],
    ['only the end', [END], [END]],
    ['empty', [], [END]],
  ];
  for (const [name, reply, expected] of cases) {
    t.strictSame((await chat.prompt([user('Go.'), sampled(reply), user('On.')])).tokens, [...first, ...expected, ...nextTurn], name);
  }
});

await t.test('a turn that the template closes after a space is closed once', async (t) => {
  const chat = await load(t, 'pieces');
  const reply = chat.reply('ok');
  const { tokens } = await chat.prompt([user('a'), sampled(reply), user('b')]);
  t.equal(chat.decode(tokens), 'Q: a A: ok</s><s>Q: b A:', 'and the space before the reply is part of it');
});

await t.test('images', async (t) => {
  const chat = await load(t, 'vision');
  const { tokens, images } = await chat.prompt([
    user([text('Before '), text('it'), image(64, 48), text('after')]),
    { role: 'assistant', content: [text('ok')] },
    user([image(333, 517)]),
  ]);
  t.strictSame(tokens, readGolden('images.json').ids, "the ids are those of transformers' processor");
  const runs = images.map(({ start, length }) => [tokens[start - 1], length, count(tokens.slice(start, start + length + 1), IMAGE_PAD)]);
  t.strictSame(runs, [
    [VISION_START, 12, 12],
    [VISION_START, 28, 28],
  ]);
  const later = await chat.prompt([user('a'), sampled([IMAGE_PAD, END]), user([image(64, 48)])]);
  t.equal(later.images.length, 1, 'a sampled placeholder is no image');
  t.equal(later.images[0].patches.pixels, images[0].patches.pixels, 'an equal picture is cut once');
});

await t.test('end tokens come from every file', async (t) => {
  const chat = await load(t, 'digits', {
    'config.json': { eos_token_id: 7, text_config: { eos_token_id: [8, 9] } },
    'generation_config.json': { eos_token_id: [END_OF_TEXT] },
  });
  t.strictSame([...chat.endTokens].sort(), [END_OF_TEXT, END, 7, 8, 9]);
  t.equal(chat.decode([...chat.reply('ok').slice(0, -1), 100_000, END_OF_TEXT]), 'ok', 'no text for an end token or an unknown id');
  t.equal(chat.decode([]), '');
});

await t.test("a reply ends with the template's token, not the tokenizer's", async (t) => {
  const changes = { 'tokenizer_config.json': { eos_token: { content: '<|endoftext|>' } }, 'config.json': { eos_token_id: END } };
  t.strictSame((await load(t, 'vision', changes)).reply(''), [END]);
});

await t.test('tokenizer_config.json may add tokens', async (t) => {
  const config = { ...readGolden('digits', 'tokenizer_config.json'), added_tokens_decoder: { 5000: { content: '<new>', special: false } } };
  t.strictSame((await load(t, 'digits', { 'tokenizer_config.json': config })).reply('<new>'), [5000, END]);
});

const named = [
  { name: 'tool_use', template: 'tools' },
  { name: 'default', template: 'listed' },
];
for (const [changes, expected] of [
  [{ 'chat_template.jinja': 'own\r\nfile\r\n', 'chat_template.json': { chat_template: 'json' } }, 'own\nfile'],
  [{ 'chat_template.json': { chat_template: 'json' } }, 'json'],
  [{ 'tokenizer_config.json': { eos_token: '<|im_end|>', chat_template: named } }, 'listed'],
]) {
  await t.test(`the template comes from ${Object.keys(changes)[0]}`, async (t) => {
    const chat = await load(t, 'digits', changes);
    t.equal(chat.decode((await chat.prompt([user('')])).tokens), expected);
  });
}

const seen = [user([image(32, 32)])];
for (const [name, changes, messages, message] of [
  ['digits', { 'tokenizer.json': null }, [], /has no tokenizer.json/],
  ['digits', { 'tokenizer.json': '{"model' }, [], /Cannot read .*tokenizer.json/],
  ['digits', { 'tokenizer.json': {} }, [], /Cannot load the tokenizer/],
  ['vision', { 'chat_template.jinja': null }, [], /has no chat template/],
  ['vision', { 'chat_template.jinja': '{% for %}' }, [], /Cannot parse the chat template/],
  ['vision', { 'tokenizer_config.json': {} }, [], /lists no token that ends a reply/],
  ['pieces', {}, [user('a'), { role: 'system', content: 'b' }], /\(user, system\): system comes first/],
  ['digits', {}, seen, /takes no images/],
  ['vision', { 'chat_template.jinja': 'blind' }, seen, /0 image placeholders for 1 images/],
  ['vision', { 'preprocessor_config.json': { image_processor_type: 'CLIPImageProcessor' } }, seen, /not CLIPImageProcessor/],
  ['vision', { 'preprocessor_config.json': { patch_size: 0 } }, seen, /patch_size must be a positive integer/],
  ['vision', { 'preprocessor_config.json': { do_resize: false } }, seen, /multiples of 28/],
  ['vision', {}, [user([image(201, 1)])], /too narrow/],
]) {
  await t.test(`bad input: ${message.source}`, async (t) => {
    await t.rejects(async () => (await load(t, name, changes)).prompt(messages), { exitCode: 2, message });
  });
}
