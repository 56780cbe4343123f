import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { loadChatFormat } from '#core/model/chat/format.js';
import { corrupted, created, flatImage } from '../../support/corruption.js';
import { goldenPath, readJson } from '../../support/golden.js';

async function agentFor(dir) {
  const agent = created('agent', 'ui_tars', {}, { modelFiles: { name: 'toy', dir }, sampler: {}, config: { env: { plugin: 'own' } } });
  await agent.start();
  return agent;
}

// Qwen2.5-VL's, with the limits of DA-GRPO's gui_agent.py.
const settings = { patch_size: 14, merge_size: 2, min_pixels: 3136, max_pixels: 2116800 };
const agent = await agentFor(t.testdir({ 'preprocessor_config.json': JSON.stringify(settings) }));
const desktop = { instruction: 'Mute it', screenshot: flatImage(1920, 1080) };
const parse = (call, observation = desktop) => agent.parse(`Thought: Action: no.\nAction: ${call}`, observation);
const onScreen = ({ point: [x, y] }) => [x * 1920, y * 1080].map((value) => Number(value.toFixed(3)));

const CENTRE = [0.5, 0.5];
const BOX = "'(966,546)'";
const NOOP = { type: 'noop' };

/** Those that `format` writes back the same. */
const CANONICAL = [
  [`click(start_box=${BOX})`, { type: 'tap', point: CENTRE }],
  [`left_double(start_box=${BOX})`, { type: 'double_tap', point: CENTRE }],
  [`right_single(start_box=${BOX})`, { type: 'right_click', point: CENTRE }],
  [`hover(start_box=${BOX})`, { type: 'hover', point: CENTRE }],
  [`drag(start_box='(0,0)', end_box=${BOX})`, { type: 'drag', from: [0, 0], to: CENTRE }],
  [`scroll(start_box=${BOX}, direction='left')`, { type: 'scroll', direction: 'left', point: CENTRE }],
  ["scroll(direction='up')", { type: 'scroll', direction: 'up' }],
  ["hotkey(key='ctrl c')", { type: 'hotkey', keys: ['ctrl', 'c'] }],
  ["keydown(key='shift')", { type: 'key_down', keys: ['shift'] }],
  ["keyup(key='shift')", { type: 'key_up', keys: ['shift'] }],
  [String.raw`type(content='  it\'s C:\\new\n\nAction: wait()\n')`, { type: 'type', text: "  it's C:\\new\n\nAction: wait()\n" }],
  ['wait()', { type: 'wait', seconds: 5 }],
  ["finished(content='Muted')", { type: 'done', text: 'Muted' }],
  ['call_user()', { type: 'abort' }],
];

const OTHERS = [
  ["left_single(start_box='<|box_start|>(966, 546)<|box_end|>')", { type: 'tap', point: CENTRE }],
  ['click( start_box = "(0,0,1932,1092)", )', { type: 'tap', point: CENTRE }],
  ["click(start_box='(-5,9999)')", { type: 'tap', point: [0, 1] }],
  [`select(start_box='(0,0)', end_box=${BOX})`, { type: 'drag', from: [0, 0], to: CENTRE }],
  ["hotkey(key='Ctrl arrowleft')", { type: 'hotkey', keys: ['ctrl', 'left'] }],
  ["press(key='enter')", { type: 'hotkey', keys: ['enter'] }],
  [String.raw`type(content='Ann's \d \u4e2d')`, { type: 'type', text: "Ann's \\d 中" }],
  ["click(start_box='<bbox>0 0 1932 1092</bbox>')", { type: 'tap', point: CENTRE }],
  ["release(key='shift')", { type: 'key_up', keys: ['shift'] }],
  ["keydown(press='shift')", { type: 'key_down', keys: ['shift'] }],
  [`type(content="f(point='<point>1 2</point>') [EOS]")`, { type: 'type', text: "f(point='<point>1 2</point>') [EOS]" }],
  ['finished()', { type: 'done' }],
  ['error_env()', { type: 'abort' }],
  [`click(start_box=${BOX})\n\nfinished()`, { type: 'done' }],
  ...['dance()', 'constructor()', `drag(start_box=${BOX})`, "hotkey(key='')", "type(content='')"].map((call) => [call, NOOP]),
];

const UNPARSEABLE = [
  ...['', 'click', 'click()', "click(start_box='(1)')", "click(start_box='(1,x)')", "click(start_box='(1+1,2)')", 'click(start_box=(1,2))'],
  ...["click(point='<point>1</point>')", "click(point='<point>1 2</bbox>')", "click(point='<point>x1 y1</point>')", 'click(', 'dance'],
  ...["click('(1,2)')", `click(start_box=${BOX}) and so on`, `click(start_box=${BOX}, start_box=${BOX})`, "type(content='cut"],
  ...[`click(start_box=${BOX})\n\nclick(start_box=${BOX})`, "type(content='a')\n\nhotkey(key='enter')", "type(content=str(1))"],
];

t.test('the grammar', async (t) => {
  for (const [call, action] of [...CANONICAL, ...OTHERS]) t.strictSame(parse(call), action, call);
  for (const [call, action] of CANONICAL) t.equal(agent.format(action, desktop).split('\nAction: ')[1], call);
  for (const call of UNPARSEABLE) t.equal(parse(call), undefined, call);
  t.equal(agent.parse('wait()', desktop), undefined);
  t.has(agent.parse('Thought: so. Action: wait()', desktop), { type: 'wait' });
  for (const [, { type }] of [...CANONICAL, ...OTHERS]) t.ok([...agent.actions, 'done', 'abort'].includes(type));
});

t.test("replies give the points and texts that UI-TARS's own parser reads", async (t) => {
  const rounded = (point) => point?.map((value) => Number(value.toFixed(9)));
  for (const { reply, from, to, content } of readJson(goldenPath('ui-tars.json'))) {
    const action = agent.parse(reply, desktop) ?? {};
    t.same([rounded(action.point ?? action.from), rounded(action.to), action.text], [rounded(from), rounded(to), content], reply);
  }
});

t.test("the memory plan is told of no more screenshots than a desktop's tasks have turns", async (t) => {
  const most = (env) => created('agent', 'ui_tars', {}, { config: { env } }).maxScreenshots;
  t.strictSame(['osworld', 'waa', 'own'].map((plugin) => most({ plugin, max_steps: 10 })), [10, 10, undefined]);
});

t.test('coordinates are pixels of the picture that the model saw', async (t) => {
  t.same(onScreen(parse("click(start_box='(966,546)')")), [960, 540]);
  t.same(onScreen(parse("click(start_box='(100,200)')")), [99.379, 197.802]);
  // The model sees 952 × 532. DA-GRPO's code still divides by 1932 × 1092, and clicks (946, 526).
  const { first } = await corrupted({ first: desktop }, 'resolution');
  t.same(onScreen(parse("click(start_box='(476,266)')", first)), [960, 540]);
});

t.test('a prompt keeps every screenshot, and continues the one before it', async (t) => {
  const dir = `${packageRoot}/models/pocket-base`;
  const chat = await loadChatFormat({ name: 'pocket-base', dir, config: {} });
  const seen = [1, 2, 3].map((level) => ({ instruction: 'Mute it', screenshot: flatImage(64, 64, level) }));
  const reply = { text: 'Action: wait()', tokens: chat.reply('Action: wait()') };
  const promptAt = (turn) => chat.prompt(agent.messages(seen[turn], seen.slice(0, turn).map((observation) => ({ observation, reply }))));
  const [earlier, last] = [await promptAt(1), await promptAt(2)];
  t.same(last.images.map(({ patches }) => patches.hash), seen.map(({ screenshot }) => screenshot.hash));
  const played = [...earlier.tokens, ...reply.tokens];
  t.same(last.tokens.slice(0, played.length), played);
  t.equal(chat.decode(last.tokens).split('Task: Mute it').length, 2);
});

t.test('a model without image settings is refused', async (t) => {
  await t.rejects(agentFor(t.testdir()), { exitCode: 2, message: /no preprocessor_config.json/ });
});

t.test("a served model's points are read with the image settings of policy.model_name", async (t) => {
  const dir = t.testdir({ 'config.json': '{}', 'preprocessor_config.json': JSON.stringify(settings) });
  const config = { env: { plugin: 'own' }, policy: { model_name: dir, revision: 'main' } };
  const served = created('agent', 'ui_tars', {}, { sampler: { served: {} }, config });
  await served.start();
  t.same(served.parse(`Action: click(start_box=${BOX})`, desktop).point, CENTRE);
});
