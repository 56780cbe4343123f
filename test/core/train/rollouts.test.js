import { setTimeout } from 'node:timers/promises';
import t from 'tap';
import { CheckError } from '#core/base/errors.js';
import { samplesOf } from '#core/train/batch.js';
import { cutReplies } from '#core/train/diagnostics.js';
import { generationSettings, tokenBudget } from '#core/train/generation.js';
import { play } from '#core/train/rollouts.js';
import chat from '#plugins/agent/chat.js';
import { counterEnv, fakePolicy, fakeTrainer, taskOf, wordsAgent } from '../../support/fake-trainer.js';

function groupsOf(tasks, length = 1) {
  return tasks.flatMap((task, group) => Array.from({ length }, (_, rollout) => ({ task, group, rollout, key: [task.id, rollout] })));
}

const sample = (trainer, assignments) => play(trainer, assignments, generationSettings(trainer.config, 'training'));
const transcript = ({ episodes }) => episodes.map((episode) => episode.turns.map((turn) => turn.reply.text).join());

function scripted(replies, options) {
  return fakePolicy({ say: () => replies.shift(), ...options });
}

t.test('every ending has its name, and the state it leaves is judged', async (t) => {
  const cases = [
    { replies: ['tap', 'done'], ending: 'done', goal: true },
    { replies: ['tap', 'back'], ending: 'done', goal: true },
    { replies: ['abort'], ending: 'abort', goal: false },
    { replies: ['tap', 'tap', 'tap', 'tap'], ending: 'step_limit', goal: false },
    { replies: ['tap'], config: { grpo: { max_rollout_turns: 1 } }, ending: 'step_limit', goal: true },
    // The repeated action is not carried out.
    { replies: ['tap', 'tap'], config: { grpo: { loop_limit: 2 } }, ending: 'loop', goal: true },
    { replies: ['tap', 'what?'], ending: 'unparseable', goal: true },
    // The cut reply reads "done", and must not be taken for it.
    { replies: ['tap', 'done, unless'], config: { policy: { generation: { max_new_tokens: 4 } } }, ending: 'truncated', goal: true },
  ];
  for (const { replies, config, ending, goal } of cases) {
    const trainer = fakeTrainer({ config, policy: scripted([...replies]) });
    const [episode] = (await sample(trainer, groupsOf([taskOf('a')]))).episodes;
    t.same([episode.ending, episode.verdict.goal, episode.turns.length], [ending, goal, replies.length], `${replies}`);
    t.equal(trainer.slots.env.open, 0);
  }
});

t.test('an episode is stuck when the same screenshot follows stuck_limit actions in a row', async (t) => {
  const endOf = async (screens, limit) => {
    const observe = () => ({ instruction: 'a', text: '', screenshot: { width: 1, height: 1, rgb: Buffer.alloc(3, screens.shift()) } });
    const verdict = async () => ({ goal: false, progress: 0, sideEffects: [] });
    const reset = async () => ({ first: observe(), step: async () => ({ observation: observe(), over: false }), verdict });
    const parts = { env: { ...counterEnv(), reset }, policy: fakePolicy({ say: () => 'tap' }) };
    const trainer = fakeTrainer({ config: { grpo: { stuck_limit: limit, check_screens: false } }, ...parts });
    const [{ ending, turns }] = (await sample(trainer, groupsOf([taskOf('a', 1, { maxSteps: 5 })]))).episodes;
    return `${ending} ${turns.length}`;
  };
  t.equal(await endOf([...'aaaaaa'], 3), 'loop 3', 'the first screenshot follows no action');
  t.equal(await endOf([...'abcccc'], 3), 'loop 4');
  t.equal(await endOf([...'aaabba'], 3), 'step_limit 5');
  t.equal(await endOf([...'aaaaaa'], 0), 'step_limit 5');
});

t.test('a rollout batch is sampled together, within the limit of the env, and cut between groups', async (t) => {
  const trainer = fakeTrainer({ env: counterEnv({ maxParallel: 10 }), policy: fakePolicy({ say: () => 'done' }) });
  await sample(trainer, groupsOf([taskOf('a', 1), taskOf('b', 2), taskOf('c', 3)], 4));
  t.same(trainer.policy.calls.generate.map((call) => call.count), [8, 4]);
  t.equal(trainer.slots.env.mostOpen, 8);
  t.equal(trainer.policy.calls.prompt, 3, 'a group builds its prompt once');
});

t.test('episodes depend on their key, and not on rollout batches or on which env answers first', async (t) => {
  const assignments = groupsOf([taskOf('a'), taskOf('b')], 6);
  const plain = transcript(await sample(fakeTrainer(), assignments));
  const slow = counterEnv({ maxParallel: 5, hook: (_, task) => setTimeout(task.id === 'a' ? 3 : 0) });
  t.same(transcript(await sample(fakeTrainer({ env: slow }), assignments)), plain);
  t.ok(new Set(plain).size > 2, 'and rollouts differ');
});

t.test('an env error is retried with the same randomness, then given up', async (t) => {
  const assignments = groupsOf([taskOf('a'), taskOf('b')], 4);
  const healthy = transcript(await sample(fakeTrainer(), assignments));
  for (const failing of ['reset', 'step', 'verdict']) {
    let failures = 2;
    const hook = (event) => {
      if (event === failing && failures-- > 0) throw new Error('the page froze');
    };
    const trainer = fakeTrainer({ env: counterEnv({ hook }) });
    const rollouts = await sample(trainer, assignments);
    t.same([transcript(rollouts), rollouts.retries, trainer.slots.env.open], [healthy, 2, 0], `in ${failing}`);
  }

  const dead = counterEnv({ hook: () => Promise.reject(new Error('gone')) });
  const { episodes, retries } = await sample(fakeTrainer({ env: dead }), assignments.slice(0, 1));
  t.match(episodes, [{ ending: 'env_error', error: 'gone', verdict: undefined }]);
  t.equal(retries, 2);
});

t.test("an env's check ends the run, and leaves no session open", async (t) => {
  const env = counterEnv({ hook: (_, task) => (task.id === 'a' ? Promise.reject(new CheckError('no fonts')) : setTimeout(5)) });
  await t.rejects(sample(fakeTrainer({ env }), groupsOf([taskOf('a'), taskOf('b')])), { message: 'no fonts' });
  t.same([env.mostOpen, env.open], [1, 0]);
});

t.test('corruptions wrap the session, innermost first', async (t) => {
  const marking = (mark) => ({ wrap: async (session) => ({ ...session, first: { ...session.first, text: session.first.text + mark } }) });
  const trainer = fakeTrainer({ config: { corruption: { x: {}, y: {} } }, corruption: [marking('x'), marking('y')] });
  const { episodes } = await sample(trainer, groupsOf([taskOf('a')]));
  t.equal(episodes[0].turns[0].observation.text, '0/1xy');
});

t.test('a long prompt loses whole old turns, or is refused', async (t) => {
  const config = { policy: { generation: { max_new_tokens: 5 } } };
  const trainer = fakeTrainer({ config, policy: scripted(['tap', 'tap', 'tap', 'done'], { contextLength: 20 }) });
  const [episode] = (await sample(trainer, groupsOf([taskOf('a', 3)]))).episodes;
  const prompts = episode.turns.map((turn) => trainer.policy.chat.decode(turn.prompt.tokens));
  t.same(prompts, ['0/3|', '0/3|tap|1/3|', '1/3|tap|2/3|', '2/3|tap|3/3|']);
  t.match(trainer.warnings, [/old turns are left out.*context is 20 tokens/]);

  const policy = fakePolicy({ say: () => 'abort' });
  const limited = (length) => fakeTrainer({ config: { policy: { max_total_sequence_length: length } }, policy });
  const refusal = { exitCode: 2, message: /task a has a prompt of 4 tokens.*policy.max_total_sequence_length is 4 tokens/ };
  await t.rejects(sample(limited(4), groupsOf([taskOf('a')])), refusal);
  const { episodes } = await sample(limited(10), groupsOf([taskOf('a', 1), taskOf('b', 100)]));
  t.same(episodes.map(({ ending, turns }) => [ending, turns[0].reply.tokens.length]), [['abort', 6], ['truncated', 4]]);
});

t.test('demonstrations have the prompts and tokens that the policy would have', async (t) => {
  const tokensOf = ({ episodes }) => episodes[0].turns.map(({ prompt, reply }) => [prompt.tokens, reply.tokens]);
  const assignments = groupsOf([taskOf('a', 2)]);
  const played = await sample(fakeTrainer({ policy: scripted(['tap', 'tap', 'done']) }), assignments);
  t.same(tokensOf(await play(fakeTrainer(), assignments, 'expert')), tokensOf(played));

  const garbled = fakeTrainer({ agent: { ...wordsAgent, format: () => 'TAP' } });
  await t.rejects(play(garbled, assignments, 'expert'), { message: /cannot parse its own demonstration: "TAP"/ });
  const env = { maxParallel: 1, reset: async () => ({ first: { instruction: '', text: '' } }) };
  await t.rejects(play(fakeTrainer({ env }), assignments, 'expert'), { exitCode: 2, message: /env counter gives none/ });
});

t.test("a tool's result is never dropped: it is shown, or its episode is truncated", async (t) => {
  const first = { instruction: 'i', messages: [{ role: 'user', content: 'ask' }], tools: [{ name: 'get' }] };
  const reset = async ({ data: { target } }) => ({
    first,
    step: async () => ({ observation: { instruction: 'i', tools: first.tools, results: ['r'.repeat(target)] }, over: false }),
    verdict: async () => ({ goal: false, progress: 0, sideEffects: [] }),
  });
  const env = { observes: ['messages', 'tools'], maxParallel: 8, reset };
  const call = '<tool_call>{"name": "get", "arguments": {}}</tool_call>';
  const policy = fakePolicy({ say: () => call, contextLength: 300 });
  const config = { policy: { generation: { max_new_tokens: 100 } } };
  const trainer = fakeTrainer({ env, policy, config, agent: chat.create({ system_prompt: null }, { env }) });
  const { episodes } = await sample(trainer, groupsOf([taskOf('huge', 400), taskOf('large', 160)]));

  const [huge, large] = episodes;
  t.same([huge.ending, huge.turns.map(({ reply }) => reply.text), huge.verdict.goal], ['truncated', [call, ''], false]);
  t.equal(samplesOf([huge], [1], trainer.config).flatMap(({ turns }) => turns).length, 1, 'only the call is trained on');
  t.match(cutReplies(trainer.config, [huge], 'training').message, /the prompt left no room/);
  t.match(trainer.warnings, [/result makes a prompt of 462 tokens in task huge.*\n.*longer context, or make the results smaller/]);
  const prompts = large.turns.map(({ prompt }) => policy.chat.decode(prompt.tokens));
  t.same([large.ending, prompts], ['step_limit', ['ask|', ...Array(3).fill(`ask|${call}|${'r'.repeat(160)}|`)]]);
});

t.test('the token budget is the lower of the stated length and the context, and a reply gets at most half of it in advance', async (t) => {
  t.strictSame(tokenBudget(null, 101, 20), { total: 101, isStated: false, replyRoom: 20 });
  t.strictSame(tokenBudget(31, 101, 20), { total: 31, isStated: true, replyRoom: 15 });
  t.strictSame(tokenBudget(101, 101, 80), { total: 101, isStated: false, replyRoom: 50 }, 'raising the key would not help');
});
