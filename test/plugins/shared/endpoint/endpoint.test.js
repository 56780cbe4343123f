// The endpoint, as the real `openai` package reads it. The model is scripted; the tokenizer and the chat template are real.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import OpenAI from 'openai';
import sharp from 'sharp';
import t from 'tap';
import { LIMITS } from '#plugins/shared/endpoint/call.js';
import { Caller } from '#plugins/shared/endpoint/caller.js';
import { readReply } from '#plugins/shared/endpoint/read-reply.js';
import { Endpoint } from '#plugins/shared/endpoint/server.js';
import { goldenDir } from '../../../support/chat-golden.js';
import { chatWith } from '../../../support/taught.js';

const template = readFileSync(`${goldenDir}tools/chat_template.jinja`, 'utf8');
/** As Qwen3's does, it writes a block of reasoning in the last reply alone. */
const thinking = "m.role + '\\n' + ('<think></think>' if loop.last and m.role == 'assistant' else '')";
const chat = await chatWith(t, template.replace("m.role + '\\n'", thinking));
const add = { name: 'add', description: 'Adds.', parameters: { type: 'object', properties: { a: {}, b: {} } } };
const tools = [{ type: 'function', function: add }];
const [model, question] = ['any', { role: 'user', content: 'What is 2 + 3?' }];
/** Spaced as no template would write it. */
const CALL = 'Let me see.\n<tool_call>{"name":"add",  "arguments":{"b":3,"a":2}}</tool_call>';

/** Replies with each of `texts` in turn. One that ends in … is cut. `before` is awaited first. */
async function serving(t, texts, before) {
  const [endpoint, seen] = [new Endpoint('ask for it'), []];
  let count = 0;
  const sample = async (call) => {
    const text = texts[Math.min(seen.length, texts.length - 1)];
    const words = call.messages.map((message) => (typeof message.content === 'string' ? message : { ...message, content: 'image' }));
    const prompt = await chat.prompt(words, call.tools);
    const [syntax, isCut] = [chat.replyTo(prompt), text.endsWith('…')];
    const reply = { text, tokens: chat.reply(text).slice(0, isCut ? -1 : undefined), finish: isCut ? 'length' : 'end' };
    seen.push({ ...call, prompt, reply });
    await before?.(seen.length);
    return { prompt, reply, syntax, action: isCut ? undefined : readReply(text, call.tools, syntax) };
  };
  const caller = new Caller('policy', sample, () => String(++count));
  const baseURL = await endpoint.listen(0, '127.0.0.1');
  const revoke = endpoint.admit('right', caller);
  t.teardown(() => endpoint.close());
  const post = (body, headers, signal) =>
    fetch(`${baseURL}/chat/completions`, { method: 'POST', body, signal, headers: { authorization: 'Bearer right', ...headers } });
  return { endpoint, caller, baseURL, seen, revoke, post, client: new OpenAI({ baseURL, apiKey: 'right', maxRetries: 0 }) };
}

function continues([first, second]) {
  const before = [...first.prompt.tokens, ...first.reply.tokens];
  return before.every((token, at) => second.prompt.tokens[at] === token);
}

for (const stream of [false, true]) {
  const how = stream ? 'streamed' : 'whole';
  t.test(`chat completions, ${how}`, async (t) => {
    const { client, seen } = await serving(t, [`<think>Sum.</think>${CALL}`, 'It is 5.', 'It is…', '<tool_call>{"name"</tool_call>']);
    const { completions } = client.chat;
    const ask = (messages, more) => {
      const body = { model, messages, tools, ...more };
      if (!stream) return completions.create(body);
      return completions.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion();
    };
    const { choices: [{ message, finish_reason }], usage } = await ask([question]);
    t.match([message.content, finish_reason], [/^Let me see\.$/, 'tool_calls']);
    t.equal(message.reasoning_content, 'Sum.');
    t.has(message.tool_calls, [{ id: 'call_1_0', type: 'function', function: { name: 'add', arguments: '{"b":3,"a":2}' } }]);
    t.has(usage, { prompt_tokens: seen[0].prompt.tokens.length, completion_tokens: seen[0].reply.tokens.length });

    const call = { id: 'mine', type: 'function', function: { name: 'add', arguments: '{"a": 2, "b": 3}' } };
    const result = { role: 'tool', tool_call_id: 'mine', content: '5' };
    const echoed = [{ role: 'assistant', content: message.content, tool_calls: [call] }, result];
    t.has((await ask([question, ...echoed])).choices, [{ message: { content: 'It is 5.' }, finish_reason: 'stop' }]);
    t.ok(continues(seen), 'a reply that comes back, without its reasoning and with its arguments written anew, keeps its ids');

    const rewritten = await ask([{ ...question, content: 'Add.' }, ...echoed]);
    t.has(rewritten.choices, [{ message: { content: 'It is…' }, finish_reason: 'length' }]);
    t.match(chat.decode(seen[2].prompt.tokens), '{"a": 2, "b": 3}', 'after another history, the template writes it');
    t.has((await ask([question])).choices, [{ message: { content: '<tool_call>{"name"</tool_call>' }, finish_reason: 'stop' }]);
  });

  t.test(`the Responses API, ${how}`, async (t) => {
    const { client, seen } = await serving(t, [`<think>Sum.</think>${CALL}`, 'It is 5.', 'It is 5.', 'It is 5.', 'It is…']);
    const shared = { model, instructions: 'Be brief.', tools: [{ type: 'function', ...add }] };
    const ask = (body) =>
      stream ? client.responses.stream({ ...shared, ...body }).finalResponse() : client.responses.create({ ...shared, ...body });
    const first = await ask({ input: question.content });
    t.strictSame(first.output.map(({ type }) => type), ['reasoning', 'message', 'function_call']);
    t.has(first, { status: 'completed', output_text: 'Let me see.', usage: { output_tokens: seen[0].reply.tokens.length } });
    t.strictSame(seen[0].messages, [{ role: 'system', content: 'Be brief.' }, question]);

    const result = { type: 'function_call_output', call_id: first.output[2].call_id, output: '5' };
    const ways = {
      'as items': { input: [question, ...first.output, result] },
      'by reference': { input: [question, ...first.output.map(({ id }) => ({ type: 'item_reference', id })), result] },
      'as the previous response': { previous_response_id: first.id, input: [result] },
    };
    for (const [way, body] of Object.entries(ways)) {
      t.equal((await ask(body)).output_text, 'It is 5.');
      t.ok(continues([seen[0], seen.at(-1)]), `a reply that comes back ${way} keeps its ids`);
    }
    t.has(await ask({ input: 'More.' }), { status: 'incomplete', incomplete_details: { reason: 'max_output_tokens' } });
    await t.rejects(ask({ previous_response_id: 'resp_9', input: 'x' }), { status: 400, code: 'previous_response_not_found' });
  });
}

t.test('a stop string hides the rest of the reply, which then does not come back as its ids', async (t) => {
  const { client, seen } = await serving(t, ['Act.\nObservation: made up']);
  const { message } = (await client.chat.completions.create({ model, messages: [question], stop: '\nObservation' })).choices[0];
  await client.chat.completions.create({ model, messages: [question, message, question] });
  t.equal(message.content, 'Act.');
  t.notMatch(chat.decode(seen[1].prompt.tokens), 'made up');
});

t.test('images', async (t) => {
  const { client, seen } = await serving(t, ['Red.']);
  const urlOf = (bytes) => `data:image/png;base64,${Buffer.from(bytes).toString('base64')}`;
  const red = urlOf(await sharp({ create: { width: 3, height: 2, channels: 3, background: '#f00' } }).png().toBuffer());
  const ask = (url, role = 'user') =>
    client.chat.completions.create({ model, messages: [{ role, content: [{ type: 'image_url', image_url: { url } }] }] });
  await ask(red);
  await client.responses.create({ model, input: [{ role: 'user', content: [{ type: 'input_image', image_url: red }] }] });
  const shown = seen.map(({ messages: [{ content: [{ image }] }] }) => [image.width, image.height, ...image.rgb.slice(0, 3)]);
  t.strictSame(shown, [[3, 2, 255, 0, 0], [3, 2, 255, 0, 0]]);
  await t.rejects(ask(`${client.baseURL}/red.png`), { status: 400, message: /nothing is fetched/ });
  await t.rejects(ask(urlOf('no picture')), { status: 400, message: /cannot be read/ });
  await t.rejects(ask(urlOf('<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>')), { status: 400, message: /it is svg/ });
  await t.rejects(ask(red, 'system'), { status: 400, message: /only a user's message/ });
});

t.test('a retried call counts once, and a repeated one twice', async (t) => {
  const hangUp = new AbortController();
  const { post, seen, baseURL } = await serving(t, ['a', 'b', 'c', 'd', 'e'], (count) => count === 1 && (hangUp.abort(), sleep(200)));
  const body = JSON.stringify({ messages: [question] });
  const said = async (headers) => (await (await post(body, headers)).json()).choices[0].message.content;
  await t.rejects(post(body, {}, hangUp.signal), { name: 'AbortError' });
  await sleep(300);
  t.equal(await said(), 'a', 'a client that hung up gets the reply that it missed');
  t.equal(await said(), 'b');
  t.strictSame([await said({ 'idempotency-key': 'k' }), await said({ 'idempotency-key': 'k' })], ['c', 'c']);

  let attempts = 0;
  const losingFirstReply = (...args) => fetch(...args).then((reply) => (attempts++ === 0 ? Promise.reject(new Error('lost')) : reply));
  const client = new OpenAI({ baseURL, apiKey: 'right', fetch: losingFirstReply });
  const { choices } = await client.chat.completions.create({ model, messages: [question] });
  t.strictSame([choices[0].message.content, attempts, seen.length], ['d', 2, 4], "the openai package's own retry");
});

t.test('keys', async (t) => {
  const { client, baseURL, revoke, endpoint, caller, post } = await serving(t, ['a']);
  const wrong = new OpenAI({ baseURL, apiKey: 'wrong' });
  await t.rejects(wrong.responses.create({ model, input: 'x' }), { status: 401, code: 'invalid_api_key' });
  t.equal((await fetch(`${baseURL}/models`)).status, 401, 'no key');
  t.has((await client.models.list()).data, [{ id: 'policy' }]);
  revoke();
  await t.rejects(client.models.list(), { status: 401 }, 'a key that was taken back');

  endpoint.anyone = caller;
  await t.resolves(wrong.models.list());
  t.equal((await post('{}', { origin: 'https://example.com' })).status, 403, 'without a key, a web page is refused');
  const [rebound] = await once(request(`${baseURL}/models`, { headers: { host: 'example.com' }, agent: false }).end(), 'response');
  t.equal(rebound.resume().statusCode, 403, 'and so is another host name');
});

t.test('bad requests', async (t) => {
  const { post, client, baseURL, seen } = await serving(t, ['a']);
  const chatOf = (...messages) => JSON.stringify({ messages });
  const called = (text) => chatOf({ role: 'assistant', tool_calls: [{ function: { name: 'add', arguments: text } }] });
  for (const [body, status, message] of [
    ['{"messages": [', 400, 'the body is not JSON'],
    ['null', 400, 'must be object'],
    ['{}', 400, 'messages is missing'],
    [chatOf(), 400, 'the chat has no message'],
    [chatOf({ role: 'robot', content: '' }), 400, 'messages[0].role must be one of'],
    [chatOf({ role: 'user', content: 7 }), 400, 'messages[0].content is 7'],
    [chatOf({ role: 'user', content: [{ type: 'input_audio' }] }), 400, 'messages[0].content[0] is neither text nor an image'],
    [called('{'), 400, 'arguments is not JSON'],
    [called('['.repeat(1e5) + ']'.repeat(1e5)), 400, 'arguments nests more than 64'],
    [JSON.stringify({ messages: [question], n: 2 }), 400, 'n must be 1'],
    [JSON.stringify({ messages: [question], tools: [{ type: 'web_search' }] }), 400, 'tools[0] is not of type function'],
    ['['.repeat(1e6), 400, 'nests more than 64'],
    [chatOf(...Array(LIMITS.messages + 1).fill(question)), 413, '4097 messages'],
    [chatOf({ role: 'user', content: 'x'.repeat(LIMITS.characters) }), 413, 'characters, above the limit'],
    [Buffer.alloc(LIMITS.bytes + 1), 413, 'limit of 33554432 bytes'],
  ]) {
    const reply = await post(body);
    t.match([reply.status, (await reply.json()).error.message], [status, message], message);
  }
  const chunked = request(`${baseURL}/responses`, { method: 'POST', headers: { authorization: 'Bearer right' } });
  chunked.write(Buffer.alloc(LIMITS.bytes));
  const [reply] = await once(chunked.end('more'), 'response');
  t.equal(reply.resume().statusCode, 413, 'a body that does not state its length');
  await t.rejects(client.embeddings.create({ model, input: 'x' }), { status: 404, message: /only POST \/v1\/chat/ });
  t.equal(seen.length, 0, 'none reached the model');
});
