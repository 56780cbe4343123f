// What needs no OpenEnv. test/long/openenv.test.js plays against its server.
import { join } from 'node:path';
import t from 'tap';
import chat from '#plugins/agent/chat.js';
import plugin from '#plugins/env/openenv/index.js';
import { writeFolder } from '../../support/config-files.js';
import { configOf } from '../../support/fake-trainer.js';
import { jsonServer } from '../../support/json-server.js';
import { optionsOf } from '../../support/plugin-options.js';
import { startedEnv } from '../../support/tool-envs.js';

const created = (options) => plugin.create(optionsOf(plugin, { url: 'http://127.0.0.1:8000', ...options }), { config: configOf({}) });

t.test('seeds are held out whatever the sizes, and bad rows are named', async (t) => {
  const { train, test } = await created({ train_size: 2, test_size: 1 }).tasks();
  t.strictSame([train, test].map((tasks) => tasks.map(({ data }) => data.seed)), [[0, 1], [1_000_000]]);
  const rows = '{"seed": 0}\n{"seed": 1.5}\n{"reset": [1]}\n{"question": "Why?"}\n';
  const train_file = join(writeFolder(t, { 'rows.jsonl': rows }), 'rows.jsonl');
  await t.rejects(created({ train_file }).tasks(), /3 tasks[^]*:2 +has the seed 1.5[^]*:3 +has a reset that[^]*:4 +has no seed, reset/);
});

t.test('with an action field, the chat agent converses', async (t) => {
  const agent = chat.create({ system_prompt: null }, { env: created({ action_field: 'guess' }) });
  const first = { instruction: 'Guess.', messages: [{ role: 'user', content: 'Guess.' }] };
  const action = agent.parse('50', first);
  t.strictSame([agent.actions, action, agent.format(action)], [['reply'], { type: 'reply', text: '50' }, '50']);
  const messages = agent.messages({ ...first, text: 'Higher.' }, [{ observation: first, reply: { text: '50' }, action }]);
  t.strictSame(messages.map(({ role, content }) => `${role}: ${content}`), ['user: Guess.', 'assistant: 50', 'user: Higher.']);
});

t.test('another kind of server is refused', async (t) => {
  await t.rejects(startedEnv(t, plugin, { url: (await jsonServer(t, () => ({}))).url }), /gives no schema of an action/);
  const { url } = await jsonServer(t, () => ({ action: {} }));
  await t.rejects(startedEnv(t, plugin, { url }), { exitCode: 2, message: /the websocket of the OpenEnv server \(env.url\) closed/ });
});
