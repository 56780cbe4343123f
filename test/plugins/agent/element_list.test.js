import t from 'tap';
import plugin from '#plugins/agent/element_list.js';

const agent = plugin.create({ system_prompt: 'Pick one.' });
const observation = {
  instruction: 'Select tea and click Submit.',
  elements: [
    { id: 1, kind: 'radio', text: 'tea', checked: true },
    { id: 2, kind: 'radio', text: 'milk', checked: false },
    { id: 3, kind: 'text', text: '', value: '' },
    { id: 4, kind: 'textarea', text: 'Note', value: 'say "hi"\nbutton 9' },
    { id: 12, kind: 'button', text: 'Submit' },
  ],
};

t.test('the prompt has one line for each element, whatever its text, then the instruction', async (t) => {
  const lines = [
    'radio "tea" 1 checked',
    'radio "milk" 2',
    'text 3',
    String.raw`textarea "Note" = "say \"hi\"\nbutton 9" 4`,
    'button "Submit" 12',
    'Select tea and click Submit.',
  ];
  t.same(agent.messages(observation, []), [
    { role: 'system', content: 'Pick one.' },
    { role: 'user', content: lines.join('\n') },
  ]);
});

t.test('earlier turns add one line', async (t) => {
  const history = [1, 3].map((element) => ({ action: { type: 'click', element } }));
  t.equal(agent.messages(observation, history)[1].content, `${agent.messages(observation, [])[1].content}\nClicked so far: 1, 3`);
});

t.test('a reply is one whole number, and nothing else', async (t) => {
  t.same(agent.parse(' 12\n', observation), { type: 'click', element: 12 });
  for (const reply of ['', '0x1', '1e1', '1.', '1 2', '-1', 'click 1', 'done']) {
    t.equal(agent.parse(reply, observation), undefined, reply);
  }
});

t.test('a demonstration parses back to its action', async (t) => {
  for (const { id } of observation.elements) {
    const action = { type: 'click', element: id };
    t.same(agent.parse(agent.format(action, observation), observation), action);
  }
  t.throws(() => agent.format({ type: 'back' }, observation), /can only click/);
});
