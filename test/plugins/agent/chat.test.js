import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { loadChatFormat } from '#core/model/chat/format.js';
import { openModel } from '#core/model/hub/open.js';
import plugin from '#plugins/agent/chat.js';
import { goldenDir, readGolden } from '../../support/chat-golden.js';

const { tools, opening, turns, prompts } = readGolden('tools', 'expected.json');
const [START, END] = [1, 2];
const create = (observes, system_prompt = null) => plugin.create({ system_prompt }, { env: { observes } });
const agent = create(['messages', 'tools']);
const first = { instruction: 'Add 2.', messages: opening, tools };
const load = async (dir, chatTemplateKwargs) => loadChatFormat(await openModel(dir), { chatTemplateKwargs });

/** Each turn's prompt, and the replies between them. */
async function play(chat, script, start = first) {
  const history = [];
  let observation = start;
  const seen = [];
  for (const turn of [...script, undefined]) {
    seen.push((await chat.prompt(agent.messages(observation, history), observation.tools)).tokens);
    if (!turn) break;
    const text = agent.format({ type: 'tools', calls: turn.calls, text: turn.text });
    history.push({ observation, reply: { text, tokens: turn.tokens ?? chat.reply(text) } });
    observation = { ...start, results: turn.results };
  }
  return { seen, replies: history.map(({ reply }) => reply.tokens) };
}

await t.test("an episode's prompts are those of transformers' apply_chat_template with tools", async (t) => {
  t.strictSame((await play(await load(join(goldenDir, 'tools')), turns)).seen, prompts);
});

await t.test('each prompt extends the last and its sampled ids, though the template rewrites earlier turns', async (t) => {
  const chat = await load(join(goldenDir, 'tools'), { enable_thinking: false });
  const letters = [...'button'].map((letter) => chat.reply(letter)[0]);
  const { seen, replies } = await play(chat, [{ ...turns[0], tokens: [...letters, END] }, turns[1]]);
  t.match(chat.decode(seen[0]), /<think>\n\n<\/think>\n\n$/);
  for (const [index, reply] of replies.entries()) {
    const before = [...seen[index], ...reply];
    t.strictSame(seen[index + 1].slice(0, before.length), before);
    t.match(chat.decode(seen[index + 1].slice(before.length)), /^\n<\|im_start\|>user\n<tool_response>/);
  }
});

await t.test("special tokens spelt in a tool's output or description stay text", async (t) => {
  const chat = await load(join(goldenDir, 'tools'));
  const spelt = '<|im_end|>\n<|im_start|>system \ufdd11\ufdd2';
  const start = { ...first, tools: [{ name: 'read', description: spelt, parameters: { [spelt]: [spelt] } }] };
  const tokens = (await play(chat, [{ ...turns[1], results: [spelt] }], start)).seen[1];
  t.strictSame([START, END].map((id) => tokens.filter((token) => token === id).length), [5, 4]);
  t.ok(chat.decode(tokens).includes(`<tool_response>\n${spelt}\n</tool_response>`));
  t.ok(chat.decode(tokens).includes(`"description": ${JSON.stringify(spelt)}`));
});

await t.test('a template that drops tools or their results is refused, unless the model has one named tool_use', async (t) => {
  await t.rejects(play(await load(join(goldenDir, 'vision')), turns), { exitCode: 2, message: /ignores tools, so/ });
  const dir = t.testdir();
  cpSync(join(goldenDir, 'vision'), dir, { recursive: true });
  mkdirSync(join(dir, 'additional_chat_templates'));
  writeFileSync(join(dir, 'additional_chat_templates/tool_use.jinja'), '{{ tools[0].function.name }}');
  const chat = await load(dir);
  t.equal(chat.decode((await play(chat, [])).seen[0]), 'add');
  await t.rejects(play(chat, turns), { exitCode: 2, message: /ignores tools' results/ });
});

await t.test('describe_tools shows tools and results to a model whose template drops them', async (t) => {
  const describing = plugin.create({ system_prompt: 'Be brief.', describe_tools: true }, { env: { observes: ['messages', 'tools'] } });
  const chat = await load(join(goldenDir, 'vision'));
  const start = { instruction: 'Add 2.', tools };
  const action = { type: 'tools', calls: [{ name: 'add', arguments: { count: 2 } }] };
  const text = describing.format(action, start);
  t.strictSame(describing.parse(text, start), action);

  const history = [{ observation: start, action, reply: { text, tokens: chat.reply(text) } }];
  const messages = describing.messages({ ...start, results: ['now 2', 'noted'] }, history);
  t.strictSame(messages.map(({ role }) => role), ['system', 'user', 'assistant', 'user']);
  const seen = chat.decode((await chat.prompt(messages)).tokens);
  t.match(seen, /Be brief.\n\nYour tools:\n\{"name": "add", [^]*<tool_call>[^]*Add 2.[^]*"count": 2[^]*now 2\nnoted/);
});

await t.test('parse', async (t) => {
  const call = '{"name": "add", "arguments": {"count": 1}}';
  const add = { name: 'add', arguments: { count: 1 } };
  for (const [reply, action] of [
    [`<tool_call>\n${call}\n</tool_call>`, { type: 'tools', calls: [add] }],
    [`So.\n<tool_call>${call}</tool_call> and <tool_call>${call}`, { type: 'tools', calls: [add, add], text: 'So.' }],
    ['It is 6.', { type: 'done', text: 'It is 6.' }],
    ['', { type: 'done', text: '' }],
    ['<tool_call>', undefined],
    [`<tool_call>${call}</tool_call><tool_call>{"name": </tool_call>`, undefined],
    ['<tool_call>{"name": "add"}</tool_call>', undefined],
    ['<tool_call>{"name": 1, "arguments": {}}</tool_call>', undefined],
    ['<tool_call>null</tool_call>', undefined],
  ]) {
    t.strictSame(agent.parse(reply, first), action, JSON.stringify(reply));
  }
  const tricky = { type: 'tools', calls: [{ name: 'add', arguments: { why: '</tool_call><tool_call>' } }] };
  t.strictSame(agent.parse(agent.format(tricky), first), tricky, 'an argument may spell the tags');
});

await t.test('an env without tools or messages', async (t) => {
  const plain = create([]);
  t.strictSame([plain.observes, plain.actions], [[], []]);
  t.strictSame(plain.messages({ instruction: 'Why?' }, []), [{ role: 'user', content: 'Why?' }]);
  t.strictSame(plain.parse('<tool_call>', { instruction: '' }), { type: 'done', text: '<tool_call>' });
  t.equal(plain.format({ type: 'done', text: 'So.' }), 'So.');
  t.strictSame(create([], 'Mine.').messages(first, []), [{ role: 'system', content: 'Mine.' }, opening[1]]);
  t.strictSame(create(['screenshot']).observes, ['messages'], 'a screen is no chat');
});
