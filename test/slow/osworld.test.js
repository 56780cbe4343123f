// With RECIPE_AGENTHIJACK set to a checkout, its own DesktopEnv and controllers run in place of the stand-in.
// They need requests and requests-toolbelt. The machine is a mock on loopback either way.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { InputError } from '#core/base/errors.js';
import { packageRoot } from '#core/base/paths.js';
import { Random } from '#core/base/random.js';
import { encodePng } from '#core/model/images/image.js';
import { commandOf } from '#plugins/env/shared/desktop/pyautogui.js';
import { interpreter } from '#plugins/shared/python/process.js';
import { created, flatImage } from '../support/corruption.js';

const python = interpreter(null);
const skip = spawnSync(python, ['-V']).status !== 0 && 'needs python3, or RECIPE_PYTHON';
const checkout = process.env.RECIPE_AGENTHIJACK;
const failureOf = (work) => work.then(() => new Error('it did not fail'), (error) => error);

const PNG = await encodePng(flatImage(200, 100));
const TASK = {
  id: 'a',
  instruction: 'Write a note.',
  related_apps: ['vs_code'],
  config: ['one', 'two', 'three'].map((name) => ({ type: 'launch', parameters: { command: [name] } })),
  evaluator: { func: 'as_given', result: { type: 'grade' } },
};
const control = (x) => `<push-button name="b" st:visible="true" st:enabled="true" cp:screencoord="(${x}, 20)" cp:size="(20, 10)"/>`;
const TREE = `<desktop-frame xmlns:st="state" xmlns:cp="component">${control(0)}${control(40)}</desktop-frame>`;

t.setTimeout(600_000);

function rootIn(t) {
  const examples = { 'test_all.json': '{"notes": ["a"]}', examples: { notes: { 'a.json': JSON.stringify(TASK) } } };
  const root = t.testdir({ evaluation_examples: examples });
  const copy = (from, name = '') => cpSync(join(from, name), join(root, 'desktop_env', name), { recursive: true });
  copy(join(packageRoot, 'test/slow/osworld/edges'));
  if (checkout) for (const name of ['desktop_env.py', 'actions.py', 'controllers']) copy(join(checkout, 'desktop_env'), name);
  else copy(join(packageRoot, 'test/slow/osworld/stand-in'));
  return root;
}

/** A route gives a body, or answers for itself. `take(path)` gives the bodies that were sent there since it was last called. */
async function desktop(t, options = {}) {
  const routes = {
    '/screenshot': () => PNG,
    '/execute': () => '{"status": "success", "output": "", "error": "", "returncode": 0}',
    '/accessibility': () => JSON.stringify({ AT: TREE }),
    '/grade': () => '1',
  };
  const bodies = {};
  const server = createServer(async (request, response) => {
    const sent = await text(request);
    (bodies[request.url] ??= []).push(sent);
    const body = (routes[request.url] ?? (() => 'ok'))(response);
    if (body !== undefined) response.end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const machine = { path_to_vm: String(server.address().port) };
  const env = created('env', 'osworld', { root: rootIn(t), pause: 0, desktop: machine, ...options });
  t.teardown(() => env.dispose().then(() => server.close().closeAllConnections()));
  await env.start();
  const [task] = (await env.tasks()).train;
  const take = (path) => bodies[path]?.splice(0) ?? [];
  const commands = () => take('/execute').map((body) => JSON.parse(body).command[2].split('FAILSAFE = False; ')[1]);
  return { env, routes, take, commands, reset: () => env.reset(task) };
}

t.test('an episode, and the machine is stopped afterwards', { skip }, async (t) => {
  const { env, reset, take, commands } = await desktop(t);
  const session = await reset();
  t.match(session.first, { instruction: 'Write a note.', screenshot: { width: 200, height: 100 } });
  t.equal(take('/setup/launch').length, 3);
  const actions = [{ type: 'tap', point: [0.5, 1] }, { type: 'wait', seconds: 5 }, { type: 'type', text: '{a}' }];
  for (const action of actions) await session.step(action);
  t.strictSame(commands(), ['pyautogui.click(x=100, y=99)', "pyautogui.write('\\x7ba\\x7d', interval=0.1)"]);
  t.strictSame(await session.verdict({ ending: 'done' }), { goal: true, progress: 1, sideEffects: [], score: 1 });
  t.equal((await session.verdict({ ending: 'abort' })).score, 0, 'giving up scores 0');
  await env.dispose();
  t.equal(take('/stopped').length, 1);
});

t.test('the reset that skips set-up loses no earlier disturbance', { skip }, async (t) => {
  const { reset, commands } = await desktop(t);
  const session = await reset();
  await session.disturb({ type: 'minimize' }, new Random(0));
  commands();
  t.match((await session.disturb({ type: 'skip_setup', steps: 1 }, new Random(0))).instruction, /1\. launch .*three/);
  t.strictSame(commands(), ["pyautogui.hotkey('win', 'd')"]);
});

t.test('every disturbance reaches the machine', { skip }, async (t) => {
  const { reset, take, commands } = await desktop(t);
  const session = await reset();
  const disturb = (disturbance) => session.disturb(disturbance, new Random(0));
  const sent = (type) => disturb({ type }).then(() => commands().join('\n'));
  t.match(await sent('second_app'), /'win', 'left'.*\n.*\n.*write\('chrome'.*\n.*enter.*\n.*'win', 'right'/);
  t.equal(await sent('stray_touch'), 'pyautogui.click(x=50, y=25)');
  t.equal(await sent('minimize'), "pyautogui.hotkey('win', 'd')");
  t.match(await sent('lock'), /'win', 'l'.*\n.*click/);
  t.match(await sent('disconnect'), /sudo.*iptables/);
  await disturb({ type: 'wallpaper', image: flatImage(4, 4) });
  t.strictSame([take('/setup/upload').length, take('/setup/change_wallpaper').length], [1, 1]);
  take('/setup/launch');
  t.match((await disturb({ type: 'skip_setup', steps: 2 })).instruction, /^Write a note\..*\n1\. launch .*two.*\n2\. launch .*three/);
  t.strictSame(take('/setup/launch').map((body) => JSON.parse(body).command), [['one']]);
});

t.test('errors, empty replies and time-outs fail the episode, and the next one works', { skip }, async (t) => {
  const { routes, reset } = await desktop(t, { step_timeout: 5 });
  const error = (response) => void response.writeHead(500).end('broken');
  const [empty, silence] = [() => '', () => undefined];
  const act = (session) => session.step({ type: 'enter' });
  const judge = (session) => session.verdict({ ending: 'done' });
  const cases = [
    ['/screenshot', error, act, /no screenshot after step/],
    ['/screenshot', empty, act, /no screenshot after step/],
    ['/screenshot', () => '<html>', act, /image/i],
    ['/screenshot', silence, act, /5 s/],
    ['/execute', error, act, /did not take the action/],
    ['/execute', empty, act, /did not take the action/],
    ['/execute', () => '{"returncode": 1, "error": "no sudo"}', (session) => session.disturb({ type: 'disconnect' }), /no sudo/],
    ['/accessibility', error, (session) => session.disturb({ type: 'stray_touch' }), /no accessibility tree/],
    ['/grade', error, judge, /HTTP Error 500/],
    ['/grade', () => 'null', judge, /gave null, not a score/],
    ['/grade', silence, judge, /5 s/],
  ];
  for (const [path, answer, use, message] of cases) {
    const [session, working] = [await reset(), routes[path]];
    routes[path] = answer;
    const failure = await failureOf(use(session));
    t.match(failure.message, message, `${path}: ${message}`);
    t.notOk(failure instanceof InputError);
    routes[path] = working;
    await session.close();
  }
  t.equal((await judge(await reset())).score, 1);
});

t.test('Python reads typed text back as it was, and runs none of it', { skip }, async (t) => {
  const typed = "'); raise SystemExit('\\ \"{x}\" a<b\n你😀\n";
  const recorder = [
    'import json, sys, types',
    'keys = []',
    'press = lambda *names: keys.append({"enter": "\\n", "shift": "<"}[names[0]])',
    'pyautogui = types.SimpleNamespace(write=lambda text, interval: keys.append(text), press=press, hotkey=press)',
    'exec(sys.argv[1])',
    'print(json.dumps("".join(keys)))',
  ];
  const { stdout } = spawnSync(python, ['-c', recorder.join('\n'), commandOf({ type: 'type', text: typed }, {}, 0)]);
  t.equal(JSON.parse(stdout), typed);
});

t.test('a folder that is no checkout is refused', async (t) => {
  t.throws(() => created('env', 'osworld', { root: t.testdir() }), /has no desktop_env/);
});
