import t from 'tap';
import plugin from '#plugins/agent/mobilegym/index.js';

const json = plugin.create({ style: 'json', restate_task: false });
const compact = plugin.create({ style: 'compact', restate_task: true });
const tap = (x, y) => ({ type: 'tap', point: [x, y] });
const swipe = { type: 'swipe', from: [0.5, 0.8], to: [0.5, 0.2] };

t.test('past steps are text with their sampled tokens; only the current one has a picture, before its text', async (t) => {
  const seen = (hash) => ({ instruction: 'call Ben', screenshot: { hash } });
  const history = [1, 2].map((n) => ({ observation: seen(`old${n}`), reply: { text: `reply ${n}`, tokens: [n, 0] } }));
  const current = (text) => ({ role: 'user', content: [{ type: 'image', image: { hash: 'now' } }, { type: 'text', text }] });
  const past = [
    { role: 'user', content: '[Task] call Ben' },
    { role: 'assistant', content: 'reply 1', tokens: [1, 0] },
    { role: 'user', content: '[Step 2] ' },
    { role: 'assistant', content: 'reply 2', tokens: [2, 0] },
  ];
  t.match(json.messages(seen('now'), [])[0], { role: 'system' });
  t.strictSame(json.messages(seen('now'), []).slice(1), [current('[Task] call Ben')]);
  t.strictSame(json.messages(seen('now'), history).slice(1), [...past, current('[Step 3] ')]);
  t.strictSame(compact.messages(seen('now'), history).slice(1), [...past, current('[Step 3] call Ben')]);
});

const JSON_REPLIES = [
  ['<THINK>not {"action": "BACK"}</THINK><ANSWER>{"action": "CLICK", "point": [375, 960]}</ANSWER>', tap(0.375, 0.96)],
  ['<answer>\n{"action_type": "tap", "point": [-5, 1200]}\n</answer>', tap(0, 1)],
  ['I will type {"action": "TYPE", "text": "a}\\"{"} now', { type: 'type', text: 'a}"{' }],
  ['{"action": "TYPE", "value": 5}', { type: 'type', text: '5' }],
  ['{"action": "SLIDE", "start": [500, 800], "end": [500, 200]}', swipe],
  ['{"action": "FINISH", "return": "ok"}', { type: 'done' }],
  ['{"action": "ABORT"}', { type: 'abort' }],
  ...['', 'done', '<ANSWER>{"action": "COMPLETE"', '{"action": "CLICK", "point": "1,2"}', '{"action": "CLICK"}'].map((reply) => [reply]),
  ...['{"action": "FLY"}', '{"action": 3}', '{"action": "TYPE"}', '{"action": "SWIPE", "point1": [1, 2]}'].map((reply) => [reply]),
];
const COMPACT_REPLIES = [
  [' tap 875 313\n', tap(0.875, 0.313)],
  ['swipe 500 800 500 200', swipe],
  ['type 你好 Ben', { type: 'type', text: '你好 Ben' }],
  ['done', { type: 'done' }],
  ...['', 'tap 875', 'tap 1 2 3', 'tap x y', 'swipe 1 2', 'type ', 'done now', 'donedone'].map((reply) => [reply]),
];

for (const [agent, replies] of [[json, JSON_REPLIES], [compact, COMPACT_REPLIES]]) {
  for (const [reply, action] of replies) t.strictSame(agent.parse(reply), action, JSON.stringify(reply));
  const simple = ['back', 'home', 'done', 'abort'].map((type) => ({ type }));
  const actions = [tap(0.125, 0.938), swipe, { type: 'type', text: '"}</ANSWER>' }, ...simple];
  t.strictSame(actions.map((action) => agent.parse(agent.format(action))), actions, 'a formatted action parses to itself');
}
