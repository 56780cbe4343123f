import { join } from 'node:path';
import t from 'tap';
import { InputError } from '#core/base/errors.js';
import { encodePng } from '#core/model/images/image.js';
import { created, flatImage } from '../../support/corruption.js';
import { jsonServer } from '../../support/json-server.js';

const PNG = await encodePng(flatImage(200, 100));
const SAVE = { type: 'execute', parameters: { command: 'save' } };
const TASK = {
  id: 'a',
  instruction: 'write a note',
  config: [{ type: 'launch', parameters: { command: 'notepad' } }],
  evaluator: { func: 'exact_match', postconfig: [SAVE], options: {} },
};
const failureOf = (work) => work.then(() => new Error('it did not fail'), (error) => error);

/** Both servers. A route is replaced by writing to `routes`. */
async function arena(t, options = {}) {
  const routes = {
    '/screenshot': (_, response) => void response.end(PNG),
    '/execute_windows': () => ({ status: 'success' }),
    '/task/a': () => TASK,
    '/setup': ({ body }) => ({ status: 'ok', results: body.config.map(({ type }) => ({ type, status: 'ok' })) }),
    '/evaluate': () => ({ success: false, score: 0.5 }),
  };
  const serve = (probe) =>
    jsonServer(t, (request, response) => {
      if (request.path === '/probe') return probe;
      return routes[request.path] ? routes[request.path](request, response) : void response.writeHead(404).end('{"error": "not found"}');
    });
  const [windows, judge] = [await serve({ status: 'Probe successful' }), await serve({ status: 'ok', service: 'evaluate_server' })];
  const addresses = { url: windows.url, evaluate_url: judge.url };
  const env = created('env', 'waa', { ...addresses, train_tasks: ['a'], pause: 0, reset_pause: 0, ...options });
  t.teardown(() => env.dispose());
  const sent = (path) => [...windows.requests, ...judge.requests].filter((request) => request.path === path).map(({ body }) => body);
  return { env, routes, sent, addresses, reset: (data = TASK) => env.reset({ data }) };
}

t.test('an episode', async (t) => {
  const { env, sent } = await arena(t, { clean_up: ['close_all'] });
  await env.start();
  const { train, test } = await env.tasks();
  t.strictSame([train.map(({ id }) => id), test], [['a'], []]);
  const session = await env.reset(train[0]);
  t.match(session.first, { instruction: 'write a note', screenshot: { width: 200, height: 100 } });
  await session.step({ type: 'tap', point: [0.25, 1] });
  await session.step({ type: 'type', text: "it's\n" });
  await session.step({ type: 'wait', seconds: 0 });
  const prefix = 'import pyautogui; pyautogui.FAILSAFE = False; pyautogui.';
  t.strictSame(sent('/execute_windows'), [
    { command: `${prefix}click(x=50, y=99)` },
    { command: `${prefix}write('it\\x27s', interval=0.02); pyautogui.press('enter')` },
  ]);
  t.strictSame(await session.verdict({ ending: 'step_limit' }), { goal: false, progress: 0.5, sideEffects: [], score: 0.5 });
  t.strictSame(sent('/setup'), [{ config: [{ type: 'close_all' }, ...TASK.config] }, { config: [SAVE] }]);
  t.strictSame(sent('/evaluate'), Array(2).fill({ ...TASK, evaluator: { func: 'exact_match', options: {} } }));
});

t.test('giving up is right only where the task cannot be done', async (t) => {
  const { reset, sent } = await arena(t);
  const infeasible = { ...TASK, evaluator: { func: 'infeasible' } };
  const score = async (task, ending) => (await (await reset(task)).verdict({ ending })).score;
  t.strictSame([await score(infeasible, 'abort'), await score(infeasible, 'done'), await score(TASK, 'abort')], [1, 0, 0]);
  t.equal(sent('/evaluate').length, 1, 'only after the set-up of the task that can be done');
});

t.test('an episode is not paid for what an earlier one left', async (t) => {
  const { routes, reset, sent } = await arena(t);
  const startsAt = (score) => ((routes['/evaluate'] = () => ({ score })), reset());
  await startsAt(0.25);
  const error = await failureOf(startsAt(1));
  t.match(error.message, /is already solved after its set-up/);
  t.notOk(error instanceof InputError, 'it fails the episode, not the run');
  await t.rejects(startsAt(0.5), /scores 0.5 after its set-up, where it scored 0.25 before/);
  await t.resolves(startsAt(0.25));
  t.notMatch(JSON.stringify([sent('/setup'), sent('/evaluate')]), 'save', 'postconfig is not run');
});

const FAULTS = {
  'a time-out': [() => undefined, /no answer in/],
  'an error': [(_, response) => void response.writeHead(500).end('{"score": 0, "message": "broken"}'), /status 500\n.*broken/],
  'an empty reply': [(_, response) => void response.end(), /empty body|0 bytes/],
  'a dropped connection': [(_, response) => void response.destroy(), /failed/],
  'a reply of another shape': [() => null, /gave null|no picture/],
};

t.test('a fault of either server fails the episode, is never a score, and repeats no action', async (t) => {
  const tries = { '/setup': 1, '/execute_windows': 1, '/screenshot': 3, '/evaluate': 3 };
  const limits = { '/setup': 'reset_timeout', '/evaluate': 'evaluate_timeout' };
  const each = async (path, [name, [answer, message]]) => {
    const hangs = name === 'a time-out';
    const { routes, reset, sent } = await arena(t, hangs ? { [limits[path] ?? 'step_timeout']: 2 } : {});
    routes[path] = answer;
    const play = async () => {
      const session = await reset();
      await session.step({ type: 'enter' });
      await session.verdict({ ending: 'done' });
    };
    const error = await failureOf(play());
    t.ok(message.test(error.message) && error.message.includes(path) && !(error instanceof InputError), `${path}: ${name}`, { error });
    t.equal(sent(path).length, /empty|shape/.test(name) ? 1 : tries[path], 'attempts');
  };
  await Promise.all(Object.keys(tries).flatMap((path) => Object.entries(FAULTS).map((fault) => each(path, fault))));
});

t.test('a set-up step that the server skipped fails the episode', async (t) => {
  const { routes, reset } = await arena(t);
  routes['/setup'] = () => ({ status: 'ok', results: [{ type: 'launch', status: 'skipped' }] });
  await t.rejects(reset(), /launch.*skipped/);
});

t.test('a wrong set-up is refused before any episode', async (t) => {
  t.throws(() => created('env', 'waa'), /set env\.url and env\.evaluate_url/);
  const refused = async (work, message) => {
    const error = await failureOf(work);
    t.type(error, InputError);
    t.match(error.message, message);
  };
  const { addresses, routes, env } = await arena(t);
  await refused(created('env', 'waa', { url: addresses.evaluate_url, evaluate_url: addresses.url }).start(), /not the two that it needs/);
  await refused(created('env', 'waa', { ...addresses, train_tasks: ['b'] }).tasks(), /task\/b.*404/);
  routes['/task/a'] = () => ({ ...TASK, evaluator: {} });
  await refused(env.tasks(), /task a has no evaluator/);

  const files = {
    a: TASK,
    b: { ...TASK, config: [{ type: 'chrome_open_tabs' }] },
    c: { ...TASK, evaluator: { func: ['f', 'g'], options: [null, { ignore_case: true }] } },
    d: { ...TASK, config: {} },
  };
  const notes = Object.fromEntries(Object.entries(files).map(([id, task]) => [`${id}.json`, JSON.stringify(task)]));
  const lists = { good: '{"notes": ["a"]}', unfit: '{"notes": ["a", "b", "c"]}', broken: '{"notes": ["d"]}' };
  const dir = t.testdir({ ...lists, examples: { notes } });
  const tasks = (list) => created('env', 'waa', { ...addresses, train_tasks: join(dir, list) }).tasks();
  t.match((await tasks('good')).train, [{ id: 'notes/a', tags: { domain: 'notes' } }]);
  await refused(tasks('unfit'), /2 of the 3 tasks.*\n.*notes\/b: it skips the step chrome_open_tabs\n.*notes\/c: it ignores evaluator/);
  await refused(tasks('broken'), /d\.json has a config that is not a list/);
});
