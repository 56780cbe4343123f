import t from 'tap';
import { EXAMPLES } from '#plugins/agent/browser/examples.js';
import plugin from '#plugins/agent/browser/index.js';
import { ACTIONS } from '#plugins/env/web/actions.js';
import { optionsOf } from '../../support/plugin-options.js';

const agentOf = (options, env) => plugin.create(optionsOf(plugin, options), { env: { observes: ['elements'], actions: ACTIONS, ...env } });
const agent = agentOf();

for (const [reply, action] of [
  ['click 3', { type: 'click', element: 3 }],
  ['double_click 12', { type: 'double_click', element: 12 }],
  ['hover 1', { type: 'mouse_over', element: 1 }],
  ['type 2 "say \\"hi\\""', { type: 'type', element: 2, text: 'say "hi"' }],
  ['type 2 ""', { type: 'type', element: 2, text: '' }],
  ['submit 2 "7 eggs"', { type: 'type', element: 2, text: '7 eggs\n' }],
  ['select 4 "Very large"', { type: 'select', element: 4, text: 'Very large' }],
  ['press Escape', { type: 'hotkey', keys: ['Escape'] }],
  ['scroll down', { type: 'scroll', direction: 'down' }],
  ['back', { type: 'back' }],
  ['wait', { type: 'wait', seconds: 1 }],
  ['done', { type: 'done' }],
  ['done "42"', { type: 'done', text: '42' }],
]) {
  t.strictSame([agent.parse(reply), agent.format(action)], [action, reply], reply);
}

for (const [reply, plain] of [
  ['The field is empty.\nAction: Type 2 Ada Byron\n', 'type 2 "Ada Byron"'],
  ['Click 3.', 'click 3'],
  ['type 2 "Dr.".', 'type 2 "Dr."'],
  ['done 42', 'done "42"'],
]) {
  t.equal(agent.format(agent.parse(reply)), plain, JSON.stringify(reply));
}
for (const reply of ['', '3', 'click', 'click 1 2', 'click Save', 'type 2', 'type "a"', 'type 1 "a" 2 "b"', 'scroll away', 'back 2']) {
  t.equal(agent.parse(reply), undefined, JSON.stringify(reply));
}
t.throws(() => agent.format({ type: 'tap', point: [0, 0] }), /no reply for tap/);
for (const { verb, reply } of EXAMPLES) t.ok(agentOf({ actions: [verb] }).parse(reply), `the example ${reply} parses`);

t.test('the prompt', async (t) => {
  const elements = [{ id: 1, kind: 'select', text: 'Size', value: 'S', options: ['S', 'M'] }];
  const observation = { instruction: 'Take M.', elements, text: 'You can scroll down.', screenshot: 'picture' };
  const history = [{ reply: { text: 'I wonder.\nclick 1' }, action: { type: 'click', element: 1 } }];
  const rest = 'You can scroll down.\nTake M.\nSo far: click 1';
  t.equal(agent.messages(observation, history).at(-1).content, `select "Size" = "S" 1 of ["S","M"]\n${rest}`);

  const looking = agentOf({}, { observes: ['elements', 'screenshot'] });
  t.strictSame(looking.observes, ['screenshot']);
  const content = [{ type: 'image', image: 'picture' }, { type: 'text', text: rest }];
  t.strictSame(looking.messages(observation, history).slice(1), [{ role: 'user', content }], 'a screenshot alone gives no list away');

  const clicking = agentOf({}, { actions: ['click'] });
  t.strictSame([clicking.actions, clicking.parse('type 1 "a"')], [['click'], undefined], 'it offers only what the env takes');
  t.notMatch(JSON.stringify(clicking.messages(observation, [])), /type|submit/);
  const own = agentOf({ system_prompt: 'Act.', examples: [{ prompt: 'Page', reply: 'back' }] }).messages(observation, []);
  t.strictSame(own.slice(0, -1).map(({ content }) => content), ['Act.', 'Page', 'back']);
});
