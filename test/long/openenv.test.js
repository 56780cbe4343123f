// `env=openenv` against OpenEnv's own server. test/slow/own-rewards.test.js trains on OpenEnv's template.
import { join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import plugin from '#plugins/env/openenv/index.js';
import { writeFolder } from '../support/config-files.js';
import { call, playScripts } from '../support/gym.js';
import { localServer } from '../support/local-server.js';
import { resultsOf, startedEnv } from '../support/tool-envs.js';

const python = process.env.RECIPE_OPENENV_PYTHON;
const skip = !python && 'set RECIPE_OPENENV_PYTHON to a Python with test/oracle/openenv.txt';
t.setTimeout(300_000);

t.test('OpenEnv', { skip, timeout: 300_000 }, async (t) => {
  const url = await localServer(t, python, [join(packageRoot, 'test/oracle/openenv_server.py')], '/counter/health');
  const counter = (t, options, grpo) => startedEnv(t, plugin, { url: `${url}/counter`, ...options }, grpo);
  const play = async (env, ...scripts) => playScripts(env, (await env.tasks()).train[1], scripts, { grpo: { env_attempts: 1 } });
  const add = (amount) => call('step', { amount });

  await t.test('an action is a tool, each episode has its own instance, and rewards go to their turns', async (t) => {
    const env = await counter(t, { instruction: 'Reach it.' });
    t.equal(env.maxParallel, 3, "the server's limit is found");
    const scripts = [[add(4)], [add(1), add(0), add(3)], [add(2) + add(2) + add(2)], [add(1), 'I stop.'], [add(4)]];
    const episodes = await play(env, ...scripts);
    t.strictSame(episodes.map(({ turns }) => turns.map(({ reward }) => reward)), [[1], [-0.25, 0, 1], [0.75], [-0.25, undefined], [1]]);
    t.strictSame(episodes.map(({ verdict }) => verdict.score), [1, 0.75, 0.75, -0.25, 1]);
    t.strictSame(episodes.map(({ verdict }) => verdict.goal), [true, false, false, false, true]);
    const { messages, tools } = episodes[0].turns[0].observation;
    t.strictSame(messages, [{ role: 'user', content: 'Reach it.\n\n{"count": 1, "target": 5}' }], 'seed 1, without the metadata');
    t.strictSame([tools[0].description, Object.keys(tools[0].parameters.properties)], ['Adds to the count.', ['amount']]);
    t.strictSame(resultsOf(episodes[1]), Array(2).fill('{"count": 2, "target": 5}'));
  });

  await t.test("an invalid action is the model's mistake, and a crash the env's", async (t) => {
    const [told, crashed] = await play(await counter(t), [add('many'), call('step'), call('reset'), add(4)], [add(13)]);
    t.match(resultsOf(told), [/^Error: amount: Input should be a valid integer/, 'Error: amount: Field required', /no tool named reset/]);
    t.equal(told.verdict.score, 1);
    t.match(crashed, { ending: 'env_error', error: /EXECUTION_ERROR: "unlucky"/ });
  });

  await t.test('plain replies fill a field', async (t) => {
    const env = await counter(t, { url: `${url.replace('http', 'ws')}/counter/ws`, action_field: 'amount', observation_fields: ['count'] });
    const [episode] = await play(env, [' 1\n', 'three', '3']);
    t.match([resultsOf(episode), episode.verdict.score], [['{"count": 2}', /^Error: amount/], 0.75]);
    await t.rejects(counter(t, { action_field: 'message' }), /env.action_field is message, which an action lacks\n {2}it has amount/);
    await t.rejects(play(await counter(t, { observation_fields: ['size'] }), ['a']), /env.observation_fields names size/);
  });

  await t.test('MCP tools, on a server that takes one session', async (t) => {
    const env = await startedEnv(t, plugin, { url: `${url}/tools`, instruction: 'Take notes.' });
    const note = (text) => call('note', { text });
    const [first, second] = await play(env, [note('a'), note('b'), 'Done.'], [note('c'), call('note'), 'Done.']);
    t.strictSame([env.maxParallel, resultsOf(first)], [1, ['a', 'a, b']]);
    t.match(resultsOf(second), [/^c$/, /^Error: [^]*text/]);
  });

  await t.test('rows give the arguments of reset', async (t) => {
    const dir = writeFolder(t, { 'rows.csv': 'seed;reset;prompt\n1;;\n2;{"target": 9};Go.\n' });
    const env = await counter(t, { train_file: join(dir, 'rows.csv'), test_fraction: 0 });
    t.equal((await play(env, [add(7)]))[0].turns[0].observation.instruction, 'Go.\n\n{"count": 2, "target": 9}');
  });

  // Last, since the server never frees the instance that hangs.
  await t.test('a step that hangs, or an answer past the limit, costs only its episode', async (t) => {
    const [hung, huge, sound] = await play(await counter(t, {}, { env_timeout: 4 }), [add(14)], [add(15)], [add(4)]);
    t.match([hung, huge], [{ ending: 'env_error', error: /did not answer within 4 s/ }, { ending: 'env_error', error: /over 16 MB/ }]);
    t.equal(sound.verdict.score, 1);
  });

  await t.rejects(startedEnv(t, plugin, { url }), { exitCode: 2, message: /\/schema \(env.url\) was answered with status 404/ });
});
