import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { decodeImage, encodePng, imageFromRgb } from '#core/model/images/image.js';
import { EpisodeStore } from '#core/run/folder/episodes.js';
import { scoreEpisodes } from '#core/train/rewards.js';
import { play } from '#core/train/rollouts.js';
import chat from '#plugins/agent/chat.js';
import mobilegym from '#plugins/agent/mobilegym/index.js';
import demonstrations from '#plugins/env/demonstrations/index.js';
import { partlyKept } from '#plugins/env/demonstrations/sources.js';
import { counterEnv, fakePolicy, fakeTrainer, taskOf, wordsAgent } from '../../../support/fake-trainer.js';
import { useEnvironment } from '../../../support/mock-hub.js';
import { optionsOf } from '../../../support/plugin-options.js';

const png = Buffer.from(await encodePng(imageFromRgb(1, 1, Uint8Array.of(255, 0, 0))));
const red = await decodeImage(png);
const phone = () => mobilegym.create(optionsOf(mobilegym, { style: 'compact' }));
const chatting = (env) => chat.create({ system_prompt: null }, { env });
const TAP = { screenshot: 'shots\\1.png', action: { type: 'tap', point: [0.875, 0.313] } };

const fileOf = (t, ...rows) =>
  join(t.testdir({ 'd.jsonl': rows.map((row) => JSON.stringify(row)).join('\n'), shots: { '1.png': png } }), 'd.jsonl');

/** The episodes that supervised training would get. */
async function taught(from, agentOf, options) {
  const env = await demonstrations.create({ from, ...options });
  const policy = fakePolicy();
  policy.chat.prompt = async (messages, tools) => ({ tokens: [], images: [], messages, tools });
  const assignments = (await env.tasks()).train.map((task, group) => ({ task, group, rollout: 0, key: [] }));
  return (await play(fakeTrainer({ env, policy, agent: agentOf(env) }), assignments, 'expert')).episodes;
}

const replies = ({ turns }) => turns.map(({ reply }) => reply.text);

t.test("an episode goes through the agent's own prompt, with actions in the agent's words and replies as they are", async (t) => {
  const file = fileOf(t, { instruction: 'Open it', turns: [TAP, { screenshot: 'shots/1.png', reply: 'back' }] });
  const [episode] = await taught(file, phone);
  t.same([replies(episode), episode.verdict.goal], [['tap 875 313', 'back'], true]);
  t.match(episode.turns[0].prompt.messages.at(-1).content, [{ image: { hash: red.hash } }, { text: /Open it/ }]);
  t.same((await demonstrations.create({ from: file })).observes, ['screenshot'], 'so an agent that reads no screen is refused');
});

t.test("each of a chat's replies is taught, after all that came before it", async (t) => {
  const messages = [
    { role: 'user', content: [{ type: 'image' }, { type: 'text', text: 'Which colour?' }] },
    { role: 'assistant', content: null, tool_calls: [{ type: 'function', function: { name: 'probe', arguments: '{"x": 0}' } }] },
    { role: 'tool', content: '#f00' },
    { role: 'assistant', content: [{ type: 'text', text: 'Red.' }] },
  ];
  const tools = [{ type: 'function', function: { name: 'probe' } }];
  const env = await demonstrations.create({ from: fileOf(t, { messages, tools, images: ['shots/1.png'] }) });
  const [first, second] = await Promise.all((await env.tasks()).train.map((task) => env.reset(task)));
  const call = { role: 'assistant', content: '', tool_calls: [{ name: 'probe', arguments: '{"x": 0}' }] };
  t.strictSame([await first.expert(), await second.expert()], [call, { role: 'assistant', content: 'Red.' }]);
  t.match(second.first, {
    messages: [{ content: [{ image: { hash: red.hash } }, { text: 'Which colour?' }] }, call, { role: 'tool' }],
    tools: [{ name: 'probe' }],
  });
});

t.test('a reply that is flagged as context is not taught', async (t) => {
  for (const flag of [{ weight: 0 }, { loss: false }, { train: false }, { loss_mask: 0 }, { masked: true }]) {
    const say = (role, content, fields) => ({ role, content, ...fields });
    const messages = [say('user', '2 + 2?'), say('assistant', '5', flag), say('user', 'No.'), say('assistant', '4', { loss: null })];
    const episodes = await taught(fileOf(t, { messages }), chatting);
    t.same([episodes.map(replies), episodes[0].turns[0].prompt.messages.length], [[['4']], 3], JSON.stringify(flag));
  }
});

t.test("a run's successes are taught as they were played; its failures and evaluations are not", async (t) => {
  const opening = [{ role: 'user', content: [{ type: 'image', image: red }] }];
  const counter = counterEnv();
  const reset = async (task) => {
    const session = await counter.reset(task);
    return { ...session, first: { ...session.first, messages: opening } };
  };
  const trainer = fakeTrainer({ env: { ...counter, reset } });
  const assignments = Array.from({ length: 16 }, (_, rollout) => ({ task: taskOf('one'), group: 0, rollout, key: [rollout] }));
  const played = await scoreEpisodes(trainer, (await play(trainer, assignments, { maxNewTokens: 9 })).episodes);
  const successes = played.filter(({ score }) => score.success);
  t.ok(successes.length > 0 && successes.length < played.length);

  const dir = t.testdir({ good: {}, bad: {} });
  const record = (run, name, episodes) => new EpisodeStore(join(dir, run)).write(name, episodes, trainer.policy.chat);
  await record('good', 'step-1', played);
  await record('good', 'eval-train-after', played);
  await record(
    'bad',
    'step-1',
    played.filter(({ score }) => !score.success),
  );
  const again = await taught(join(dir, 'good'), () => wordsAgent);
  const seen = ({ turns }) => turns.map(({ observation, reply }) => [observation.text, reply.text]);
  t.strictSame(again.map(seen), successes.map(seen));
  t.strictSame(again[0].turns[0].observation.messages, opening);
  await t.rejects(
    taught(join(dir, 'bad'), () => wordsAgent),
    /none of the \d+ episodes in .* succeeded/,
  );

  const step = (number) => JSON.stringify({ step: number, episodes: 17 });
  const warningWith = (most, ...steps) => {
    writeFileSync(join(dir, 'good', 'recipe.lock.yaml'), `run: {keep_train_episodes: ${most}}`);
    writeFileSync(join(dir, 'good', 'metrics.jsonl'), steps.map(step).join('\n'));
    return partlyKept(join(dir, 'good'));
  };
  t.equal(warningWith(null, 1), undefined);
  t.match(warningWith(8, 1), /kept 8 of its 17 training episodes/);
  t.match(warningWith(null, 1, 2), /kept 17 of its 34/);
});

t.test('a recorded screenshot may be of one colour', async (t) => {
  const black = await encodePng(imageFromRgb(4, 4, new Uint8Array(48)));
  const turn = { ...TAP, screenshot: `data:;base64,${Buffer.from(black).toString('base64')}` };
  t.match(await taught(fileOf(t, { instruction: 'Wake it', turns: [turn, turn] }), phone), [{ ending: 'done', turns: { length: 2 } }]);
});

for (const [row, message] of [
  [{ text: 'x' }, /has no turns or messages/],
  [{ prompt: 'x' }, /has no completion or output/],
  [{ instruction: 'x', output: 'y', history: ['z'] }, /history is not a list of pairs/],
  [{ turns: [TAP] }, /has no instruction/],
  [{ instruction: 'x', turns: [{ screenshot: 'shots/1.png' }] }, /turns\[0\] has neither a reply nor an action/],
  [{ instruction: 'x', turns: [TAP, { ...TAP, screenshot: '2.png' }] }, /turns\[1\].screenshot names .*2.png/],
  [{ instruction: 'x', turns: [TAP, { action: TAP.action }] }, /turn 2 has no screenshot/],
  [
    { instruction: 'x', turns: [{ ...TAP, action: { type: 'tap', point: [540, 1200] } }] },
    /turns\[0\].action.point is \[540,1200\]\n.*fractions/,
  ],
  [{ instruction: 'x', turns: [{ ...TAP, action: { type: 'type' } }] }, /turns\[0\].action.text is missing/],
  [{ instruction: 'x', turns: [{ ...TAP, action: { type: 'press' } }] }, /turns\[0\].action has no known type/],
  [{ instruction: 'x', turns: [{ ...TAP, reply: 'Click it.' }] }, /has a reply that agent \w+ cannot parse/],
  [{ messages: [{ role: 'user', content: 'x' }] }, /has no assistant's message/],
]) {
  t.test(`refused by line: ${message.source}`, (t) => {
    return t.rejects(taught(fileOf(t, { instruction: 'x', turns: [TAP] }, row), phone), new RegExp(`d.jsonl:2 {2}${message.source}`));
  });
}

t.test('an episode in which a secret was hidden is refused, unless only its prompt held it', async (t) => {
  useEnvironment(t, { MINIO_SECRET_KEY: 'minioadmin' });
  const dir = t.testdir({ task: {}, prompt: {} });
  for (const [name, instruction] of Object.entries({ task: 'Log in as minioadmin', prompt: 'Log in' })) {
    const turn = { observation: { instruction }, prompt: { tokens: [], images: [] }, reply: { text: 'ok', tokens: [] } };
    const episode = { task: taskOf('one'), ending: 'done', score: { value: 1, success: true }, turns: [turn] };
    await new EpisodeStore(join(dir, name)).write('step-1', [episode], { decode: () => 'You are minioadmin' });
    t.notMatch(readFileSync(join(dir, name, 'episodes/step-1.jsonl'), 'utf8'), 'minioadmin');
  }
  await t.rejects(taught(join(dir, 'task'), chatting), /step-1.jsonl:1 +has \*{3} where its run hid a secret/);
  t.same((await taught(join(dir, 'prompt'), chatting)).map(replies), [['ok']]);
});
