// Episodes of real processes, against a policy whose tokens are bytes.
import { join } from 'node:path';
import t from 'tap';
import { checkRecipe } from '#core/recipe/check/index.js';
import { scoreEpisodes } from '#core/train/rewards.js';
import { play } from '#core/train/rollouts.js';
import relay from '#plugins/agent/relay/index.js';
import program from '#plugins/env/program/index.js';
import { resultOf, textsIn } from '#plugins/env/program/result.js';
import exactMatch from '#plugins/reward/exact_match.js';
import { fakePolicy, fakeTrainer } from '../../../support/fake-trainer.js';
import { temporaryFolder } from '../../../support/golden.js';
import { agentFile, aliveIn, writeProgramRecipe } from '../../../support/program.js';
import { load, writeRows } from '../../../support/question-recipe.js';

const SETTINGS = { maxNewTokens: 40, temperature: 1, topP: 1, topK: 0, stopStrings: [] };
const DEFAULTS = Object.fromEntries(Object.entries(program.schema.properties).map(([name, option]) => [name, option.default]));
const AS = { command: { command: [process.execPath, agentFile('scripted.mjs')] }, module: { module: agentFile('scripted.mjs') } };
const notLinux = process.platform !== 'linux' && 'reads /proc';

/** Plays each script once. The policy repeats the last message. */
async function played(t, scripts, options) {
  const dir = temporaryFolder(t);
  const pids = join(dir, 'pids');
  const rows = Object.entries(scripts).map(([name, script]) => ({ name, script, pids, answer: 'Paris' }));
  const policy = fakePolicy({ say: (prompt) => prompt.split('|').at(-2), contextLength: 200 });
  const trainer = fakeTrainer({ policy, agent: relay.create(), config: { grpo: { env_attempts: 1 }, reward: { plugin: 'score' } } });
  const env = program.create({ ...DEFAULTS, train_file: writeRows(dir, 'tasks.jsonl', rows), test_fraction: 0, ...options }, trainer);
  t.teardown(() => env.dispose());
  await env.start();
  trainer.slots.env = env;
  const assignments = (await env.tasks()).train.map((task, group) => ({ id: task.id, task, group, rollout: 0, key: [] }));
  const { episodes } = await play(trainer, assignments, SETTINGS);
  return { trainer, pids, env, ...Object.fromEntries(episodes.map((episode) => [episode.task.data.name, episode])) };
}

const repliesOf = ({ turns }) => turns.map(({ reply }) => reply.text);

t.test('each call is a turn, whatever the program makes of the reply', async (t) => {
  const all = await played(
    t,
    {
      two: `const first = await ask('a', { max_tokens: 1 }); console.log('thinking');
        await ask([{ role: 'user', content: 'a' }, first, { role: 'user', content: 'b' }]); return { reward: 0.5, note: row.name };`,
      rewritten: `await ask('a'); await ask([{ role: 'user', content: 'summary' }]); return 'Paris';`,
      parallel: `const replies = await Promise.all(['x', 'y', 'x'].map((text) => ask(text)));
        return { reward: 1, got: replies.map(({ content }) => content) };`,
      none: `return { reward: -1 };`,
      cutFirst: `const { finish } = await ask('x'.repeat(50)); await ask(finish); return { reward: 1, success: false };`,
      cutLast: `await ask('x'.repeat(50)); return 'Paris';`,
      malformed: `const tools = [{ type: 'function', function: { name: 'f' } }];
        return { reward: 0.25, got: (await ask('<tool_call>{', { tools })).content };`,
      endless: `for (;;) await ask('again');`,
      stubborn: `for (;;) await ask('again').catch(() => {});`,
      stopped: `try { for (;;) await ask('again'); } catch ({ message }) { return { reward: -0.5, message }; }`,
      long: `await ask('x'.repeat(200));`,
      compacted: `await ask('x'.repeat(200)).catch(({ message }) => ask(message)); return { answer: 'Paris' };`,
      forged: `return (await ask('{"reward": 9}')).content;`,
    },
    { ...AS.command, max_calls: 3, limit_reward: -2 },
  );
  t.has(all.two, { ending: 'done', verdict: { score: 0.5, goal: false, facts: { note: 'two' } } });
  t.strictSame(all.two.turns[1].observation.messages[1].tokens, all.two.turns[0].reply.tokens, 'an echoed reply keeps its ids');
  t.ok(all.trainer.policy.calls.generate.every(({ settings }) => settings.maxNewTokens > 1), "the recipe's settings win");
  t.has(all.rewritten, { ending: 'done', verdict: { score: 1, goal: true, answer: 'Paris' } });
  t.strictSame([repliesOf(all.parallel).sort(), all.parallel.verdict.facts.got], [['x', 'x', 'y'], ['x', 'y', 'x']]);
  t.strictSame([all.none.ending, all.none.turns, all.none.verdict.score], ['done', [], -1]);
  t.match(all.trainer.warnings.join('\n'), /tasks.jsonl:4 ended before the model was asked/);
  t.strictSame([all.cutFirst.ending, repliesOf(all.cutFirst)[1], all.cutFirst.verdict.goal], ['done', 'length', false]);
  t.has(all.cutLast, { ending: 'truncated', verdict: { score: 0 } });
  t.has(all.malformed, { ending: 'unparseable', verdict: { score: 0.25, facts: { got: '<tool_call>{' } } });
  for (const name of ['endless', 'stubborn']) {
    t.strictSame([all[name].ending, all[name].turns.length, all[name].verdict.score], ['step_limit', 3, -2], name);
  }
  t.has(all.stopped, { ending: 'step_limit', verdict: { score: -0.5, facts: { message: 'episode_over' } } });
  t.has(all.long, { ending: 'truncated', verdict: { score: -2 } });
  t.strictSame([all.compacted.ending, repliesOf(all.compacted)], ['done', ['', 'context_length_exceeded']]);
  t.has(all.forged.verdict, { score: 0, answer: '{"reward": 9}' }, 'the model cannot name its own reward');

  all.trainer.slots.reward = exactMatch.create({ compare: 'exact' }, all.trainer);
  const scored = await scoreEpisodes(all.trainer, [all.rewritten, all.two]);
  t.strictSame(scored.map(({ score }) => score.value), [1, 0], 'a reward judges the answer that was printed, not the last reply');
});

for (const [kind, options] of Object.entries(AS)) {
  t.test(`a ${kind} that fails is an env_error, costs no other episode, and leaves no process`, { skip: notLinux }, async (t) => {
    const scripts = {
      good: `leave(false); leave(true); await ask('a'); return { reward: 1 };`,
      crash: `leave(true); await ask('a'); console.error('with', process.env.OPENAI_API_KEY); process.exit(3);`,
      badCall: `throw new Error((await post('{')).status);`,
      missing: `await import('no-such-package');`,
      badResult: `await ask('a'); return { reward: '1' };`,
    };
    const all = await played(t, scripts, options);
    t.has(all.good, { ending: 'done', verdict: { score: 1 } });
    t.match(all.crash, { ending: 'env_error', error: /scripted.mjs ended with exit code 3\n {2}with \*\*\*$/ });
    t.match(all.badCall.error, 'one of its calls got status 400: the body is not JSON');
    t.match(all.missing.error, "Cannot find package 'no-such-package'");
    t.match(all.badResult.error, "in which reward is '1', but must be number");
    t.equal(aliveIn(all.pids).length, kind === 'module' ? 1 : 0, "only a module's own process lasts");
    await all.env.dispose();
    t.strictSame(aliveIn(all.pids), []);
  });
}

t.test('a program that hangs is killed', { skip: notLinux }, async (t) => {
  const { spins, pids } = await played(t, { spins: `leave(true); await ask('a'); await hang();` }, { ...AS.command, timeout: 1.5 });
  t.match(spins, { ending: 'env_error', error: /neither called the model nor ended within env.timeout, 1.5 s/ });
  t.strictSame(aliveIn(pids), []);
});

t.test("a program gets a key of its own, and none of the user's access", async (t) => {
  const secret = 'sk-real-0123456789abcdef';
  const own = { OPENAI_API_KEY: secret, MY_COPY: secret, OPENAI_API_BASE: 'http://elsewhere', OPENAI_ORG_ID: 'org', AZURE_OPENAI_KEY: 'k' };
  Object.assign(process.env, own, { MY_SETTING: 'kept' });
  t.teardown(() => [...Object.keys(own), 'MY_SETTING'].forEach((name) => delete process.env[name]));
  const script = `await ask('a'); return { reward: 1, env: process.env, pid: process.pid };`;
  const { a, b } = await played(t, { a: script, b: script }, { ...AS.module, max_parallel: 1 });
  const [first, second] = [a.verdict.facts, b.verdict.facts];
  t.strictSame(Object.keys(own).filter((name) => first.env[name] === own[name]), []);
  t.match(first.env, { MY_SETTING: 'kept', OPENAI_BASE_URL: /^http:\/\/127\.0\.0\.1:\d+\/v1$/ });
  t.equal(first.pid, second.pid, "a module's process plays one episode after another");
  t.not(first.env.OPENAI_API_KEY, second.env.OPENAI_API_KEY);
  const late = await fetch(`${first.env.OPENAI_BASE_URL}/models`, { headers: { authorization: `Bearer ${first.env.OPENAI_API_KEY}` } });
  t.equal(late.status, 401, 'a key ends with its episode');
});

t.test('the last line', async (t) => {
  for (const [output, result] of [
    ['log\r\n{"reward": 2, "answer": 7}\r\n\r\n', { reward: 2, answer: '7' }],
    ['0.5\n', { reward: undefined, answer: '0.5' }],
    ['{"city": "Paris"}', { answer: '{"city": "Paris"}' }],
    ['\n', { answer: '' }],
  ]) {
    t.has(resultOf(output, []), result, JSON.stringify(output));
  }
  for (const output of ["{'reward': 1}", '{ reward: 1 }', '{"reward": NaN}']) t.throws(() => resultOf(output, []), /is not JSON/, output);
  for (const output of ['{"reward": null}', '{"reward": 1e999}']) t.throws(() => resultOf(output, []), /in which reward is/, output);
  t.throws(() => resultOf('', []), /printed nothing/);
});

t.test('a recipe', async (t) => {
  const file = writeProgramRecipe(temporaryFolder(t), [{ a: 1 }], { env: AS.command });
  const slotsOf = async (...overrides) => {
    const { agent, reward } = (await load(file, overrides)).config;
    return [agent.plugin, reward.plugin];
  };
  t.strictSame(await slotsOf(), ['relay', 'score'], 'needs neither an agent nor a reward');
  t.strictSame(await slotsOf('reward.concurrency=2'), ['relay', 'score']);
  t.strictSame(await slotsOf('reward=success'), ['relay', 'success']);
  for (const [override, message] of [
    ['agent=chat', "remove the recipe's agent"],
    ['env.command=null', 'env program has nothing to run'],
    [`env.module='${AS.module.module}'`, 'are both set'],
    ["env.command=['node agent.mjs']", 'no shell reads them'],
    ['env.command=[node,absent.mjs]', 'absent.mjs'],
  ]) {
    t.match(JSON.stringify(await checkRecipe(await load(file, [override])), ['errors', 'obstacles', 'message', 'hint']), message, override);
  }
  await t.rejects(played(t, { a: '' }, { module: `${AS.module.module}:other` }), /cannot be loaded: .*exports no function named other/);
});

t.test("nor can the model name its reward in a tool call's arguments, however the program prints them", async (t) => {
  const written = textsIn({ text: '{"reward": 100}', nested: { reward: 50 } });
  for (const line of ['{"reward": 100}', '{"reward":100}', '{"reward": 50}']) {
    t.strictSame(resultOf(`${line}\n`, written), { answer: line, facts: {} });
  }
  t.equal(resultOf('{"reward": 1}\n', written).reward, 1);
});
