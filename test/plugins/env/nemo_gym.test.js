// The server here follows Gym's example_session_state_mgmt. test/long/servers.test.js plays against the real one.
import { join } from 'node:path';
import t from 'tap';
import { BadRows } from '#core/train/bad-tasks.js';
import { readTasks } from '#plugins/env/nemo_gym/rows.js';
import { call, gymEnv, playScripts } from '../../support/gym.js';
import { jsonServer } from '../../support/json-server.js';

const tools = [{ type: 'function', name: 'add', parameters: {} }];
const ROW = { responses_create_params: { input: [{ role: 'user', content: 'reach 6' }], tools }, initial: 3, expected: 6 };
const lines = (...rows) => rows.map((row) => JSON.stringify(row)).join('\n');

/** `faults` answer in place of the routes that they name. */
async function counter(t, faults = {}) {
  const counts = [];
  const server = await jsonServer(t, ({ path, headers, body }, response) => {
    if (faults[path]) return faults[path](response);
    const session = Number(/id=(\d+)/.exec(headers.cookie)?.[1] ?? counts.length);
    response.setHeader('set-cookie', `id=${session}; path=/; httponly`);
    if (path === '/seed_session') counts[session] = body.initial;
    if (path === '/add') return { count: (counts[session] += body.count) };
    return path === '/verify' ? { reward: Number(counts[session] === body.expected) } : {};
  });
  const train_file = join(t.testdir({ 'rows.jsonl': lines(ROW) }), 'rows.jsonl');
  const env = await gymEnv(t, { url: server.url, train_file }, { env_timeout: faults.timeout });
  const [task] = (await env.tasks()).train;
  return { requests: server.requests, play: (...scripts) => playScripts(env, task, scripts, { grpo: { env_attempts: 1 } }) };
}

t.test('each rollout has its own session, and the server grades the row with its transcript', async (t) => {
  const { play, requests } = await counter(t);
  const episodes = await play([call('add', { count: 1 }), call('add', { count: 2 }), 'six'], [call('add', { count: 1 }), 'four']);
  t.same(
    episodes.map(({ verdict }) => verdict.score),
    [1, 0],
  );
  t.same(episodes[0].turns[2].observation.results, ['{"count":6}']);
  const { response, ...row } = requests.findLast(({ path }) => path === '/verify').body;
  t.strictSame(row, ROW);
  const round = ['function_call', 'function_call_output'];
  t.same(
    response.output.map(({ type }) => type),
    [...round, ...round, 'message'],
  );
  t.equal(response.output[0].call_id, response.output[1].call_id);
});

t.test("the model sees a tool's error, and reaches no route but its tools", async (t) => {
  const { play, requests } = await counter(t, { '/add': (response) => void response.writeHead(422).end('count is missing') });
  const [{ turns }] = await play([call('add'), call('verify'), 'done']);
  t.match([turns[1].observation.results[0], turns[2].observation.results[0]], ['count is missing', /no tool named verify/]);
  t.equal(requests.filter(({ path }) => path === '/verify').length, 1);
});

for (const [name, faults, error] of [
  ['a failed seeding', { '/seed_session': (response) => void response.writeHead(500).end('broken') }, /status 500\n {2}"broken"/],
  ['an empty reply', { '/verify': (response) => void response.end() }, /not answered in JSON/],
  ['no reward', { '/verify': () => ({ reward: '1' }) }, /without a numeric reward/],
  ['a flagged episode', { '/verify': () => ({ reward: 0, mask_sample: true, failure_reason: 'judge down' }) }, /judge down/],
  ['a flag in instance_config', { '/verify': () => ({ reward: 0, instance_config: { mask_sample: true } }) }, /flagged/],
  ['no answer', { '/verify': () => undefined, timeout: 1 }, /no answer in 1 s/],
]) {
  t.test(`${name} is an env_error, not a reward of 0`, async (t) => {
    t.match(await (await counter(t, faults)).play(['done']), [{ ending: 'env_error', verdict: undefined, error }]);
  });
}

t.test('a bad row is named by its line', async (t) => {
  const asking = (changes) => ({ responses_create_params: { ...ROW.responses_create_params, ...changes } });
  const cases = [
    [{ prompt: 'x' }, /has no responses_create_params/],
    [asking({ tools: [{ type: 'function', name: '../verify' }] }), /cannot be named/],
    [asking({ tools: [{ type: 'function', name: 'verify' }] }), /cannot be named/],
    [asking({ input: [{ role: 'user', content: [{ type: 'input_image' }] }] }), /part of type input_image/],
    [{ ...ROW, expected: 2 ** 60 }, /expected is beyond 2\^53/],
  ];
  const dir = t.testdir(Object.fromEntries(cases.map(([row], index) => [`${index}.jsonl`, lines(ROW, row)])));
  for (const [index, [, message]] of cases.entries()) {
    const bad = new BadRows();
    await readTasks(join(dir, `${index}.jsonl`), 4, bad);
    t.match(bad.lines, [new RegExp(`${index}.jsonl:2 .*${message.source}`)]);
  }
});
