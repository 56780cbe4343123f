import t from 'tap';
import plugin from '#plugins/agent/marks.js';

const agentFor = (...actions) => plugin.create({ question: 'Which?' }, { env: { actions } });
const agent = agentFor('click', 'type', 'back', 'swipe');
const screenshot = { hash: 'a screen' };
const observation = { instruction: 'Order tea.', screenshot, text: 'a menu', elements: [{ id: 7, kind: 'button', text: 'Earl Grey' }] };

t.test('the prompt is the screenshot, the instruction and earlier replies, and nothing that the screen shows', async (t) => {
  const prompt = (text) => [{ role: 'user', content: [{ type: 'image', image: screenshot }, { type: 'text', text }] }];
  t.strictSame(agent.messages(observation, []), prompt('Order tea.\nWhich?'));
  const history = [' 3 green', ' back'].map((text) => ({ observation, reply: { text } }));
  t.strictSame(agent.messages(observation, history), prompt('Order tea.\nSo far: 3 green, back\nWhich?'));
});

t.test('each reply and its action', async (t) => {
  for (const [reply, action] of [
    ['7', { type: 'click', element: 7 }],
    ['12', { type: 'click', element: 12 }],
    ['3 done "now" 4', { type: 'type', element: 3, text: 'done "now" 4' }],
    ['back', { type: 'back' }],
    ['done', { type: 'done' }],
  ]) {
    t.strictSame(agent.parse(` ${reply}\n`, observation), action);
    t.equal(agent.format(action, observation), reply);
  }
  for (const reply of ['', '7.', '-1', '7x', 'click 7', 'Done', 'done 7', '3 one\ntwo']) t.equal(agent.parse(reply), undefined, reply);
  t.throws(() => agent.format({ type: 'home' }), /a demonstration has home/);
  t.throws(() => agent.format({ type: 'type', text: 'tea' }), /a type without an element/);
});

t.test('what the env does not take is no reply', async (t) => {
  const clicker = agentFor('click');
  t.strictSame([agent.actions, clicker.actions, agentFor('tap').actions], [['click', 'type', 'back'], ['click'], ['click']]);
  t.strictSame(['3 tea', 'back', 'done', '3'].map((reply) => clicker.parse(reply)?.type), [undefined, undefined, 'done', 'click']);
});
