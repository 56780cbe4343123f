import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { InputError } from '#core/base/errors.js';
import { packageRoot } from '#core/base/paths.js';
import { decodeImage } from '#core/model/images/image.js';
import plugin from '#plugins/env/python/index.js';
import { Bridge } from '#plugins/shared/python/bridge.js';
import { interpreter } from '#plugins/shared/python/process.js';
import { readJsonLines } from '../support/counter-recipe.js';
import { defaultsOf } from '../support/mobilegym.js';
import { summaryOf } from '../support/pocket-runs.js';
import { needsPs, processesInGroup, survivorsInGroup } from '../support/processes.js';

const python = interpreter(null);
const skip = needsPs || (spawnSync(python, ['-V']).status !== 0 && 'needs python3, or RECIPE_PYTHON');
const fixture = (name) => join(packageRoot, 'test/slow/python', name);
const FAULTY = { ...defaultsOf(plugin), module: fixture('faulty_env.py'), observes: ['text'] };
const say = (text) => ({ type: 'answer', text });
const failureOf = (work) => work.then(() => new Error('it did not fail'), (error) => error);

t.setTimeout(600_000);

async function started(t, options) {
  const env = plugin.create({ ...FAULTY, ...options });
  t.teardown(() => env.dispose());
  await env.start();
  const [task] = (await env.tasks()).train;
  return { env, reset: () => env.reset(task) };
}

t.test('an episode, through stray output and an exception', { skip }, async (t) => {
  const closed = join(t.testdir(), 'closed');
  const { env, reset } = await started(t, { options: { closed } });
  const session = await reset();
  t.equal(session.first.instruction, '你好');
  t.equal(session.expert, undefined);
  t.equal((await session.step(say('chatter'))).observation.text, 'survived');

  const error = await failureOf(session.step(say('divide')));
  t.match(error.message, /step raised ZeroDivisionError.*faulty_env.py", line \d+, in divide/s);
  t.notOk(error instanceof InputError, 'it costs the episode, not the run');
  await t.rejects(session.step(say('not_json')), /a set cannot be sent as JSON/);

  const { observation, over } = await session.step(say('picture'));
  t.equal(observation.screenshot.hash, (await decodeImage(readFileSync(join(packageRoot, 'docs/images/pocket.png')))).hash);
  t.equal(over, true);
  const facts = { ending: 'unparseable', last: null, reply: '?' };
  t.strictSame(await session.verdict({ ending: 'unparseable', reply: '?' }), { goal: true, progress: 1, sideEffects: ['x'], facts });
  await env.dispose();
  t.ok(existsSync(closed), 'close() ran');
  t.strictSame(await survivorsInGroup(Number(session.first.text)), []);
});

t.test('episodes at the same time have a process each, which later ones reuse', { skip }, async (t) => {
  const { reset } = await started(t);
  const [a, b] = await Promise.all([reset(), reset()]);
  t.not(a.first.text, b.first.text);
  await b.close();
  t.equal((await reset()).first.text, b.first.text);
});

for (const [fault, message] of [
  ['crash', /ended with exit code 7.*last words/s],
  ['sleep', /step did not answer within 1 s.*faulty_env.py", line \d+ in sleep/s],
  ['spin', /step did not answer within 1 s.*in spin/s],
]) {
  t.test(`after a ${fault} the process and its children are gone, and another takes over`, { skip }, async (t) => {
    const { reset } = await started(t, { step_timeout: fault === 'crash' ? 60 : 1 });
    const session = await reset();
    await t.rejects(session.step(say(fault)), message);
    await session.close();
    const next = await reset();
    t.not(next.first.text, session.first.text);
    t.strictSame(await survivorsInGroup(Number(session.first.text)), []);
  });
}

t.test('its last output does not begin within a secret', { skip }, async (t) => {
  process.env.JUDGE_API_KEY = 'sk-9f8e7d6c5b4a';
  t.teardown(() => delete process.env.JUDGE_API_KEY);
  const session = await (await started(t)).reset();
  await t.rejects(session.step(say('leak')), /\*{3}\.{3990}$/);
});

t.test("a slip in the user's class ends the run", { skip }, async (t) => {
  const refused = async (work, message) => {
    const error = await failureOf(work);
    t.type(error, InputError);
    t.match(error.message, message);
  };
  const session = await (await started(t)).reset();
  await refused(session.step(say('refuse')), 'env python: no licence');
  await refused(session.step(say('one_value')), 'must return two values');
  await refused(session.step(say('no_text')), /observation.text is missing\n.*env.observes/);
  await refused(session.step(say('path')), /screenshot has the type str\n.*Pillow/);

  const dir = t.testdir({ 'broken.py': 'import no_such_package', 'empty.py': 'class Env: pass' });
  const task = { id: 'a', max_steps: 1 };
  for (const [options, message] of [
    [{ module: null }, 'needs env.module'],
    [{ module: 'absent.py' }, 'there is no Python file at'],
    [{ module: join(dir, 'broken.py') }, /ModuleNotFoundError.*broken.py", line 1/s],
    [{ module: join(dir, 'empty.py') }, 'has no method tasks, reset, step, verdict'],
    [{ module: `${FAULTY.module}:Other` }, 'has no class Other'],
    [{ python: join(dir, 'python') }, /cannot run .*\n.*RECIPE_PYTHON/],
    [{ options: { colour: 1 } }, "unexpected keyword argument 'colour'"],
    [{ options: { tasks: { train: [task, task] } } }, 'lists "a" twice in train'],
    [{ options: { tasks: { train: [{ ...task, data: { seed: 2 ** 60 } }] } } }, 'would reach reset() rounded'],
    [{ options: { tasks: { train: [{ ...task, steps: 1 }] } } }, 'train[0].steps is not a known key'],
  ]) await refused(started(t, options), message);
});

t.test('Python calls back into the call that it is answering', { skip }, async (t) => {
  const bridge = new Bridge({ name: 'test', python, script: fixture('callback.py') }, { name: 'you' }, 60);
  t.teardown(() => bridge.dispose());
  const connection = await bridge.connect();
  t.equal(connection.started, 'hello you');
  const ask = (method, callbacks) => connection.python.call('ask', { method }, 60, callbacks);
  // The first can end only after the second has.
  const nested = ask('value', { value: async ({ n }) => n + (await ask('value', { value: () => 100 })) });
  t.equal(await nested, 122);
  await t.rejects(ask('value', { value: () => Promise.reject(new Error('no page')) }), /HostError: no page/);
  await t.rejects(ask('constructor', {}), /the host offers no constructor/);
});

t.test('a stuck Python ends when its host is killed', { skip }, async (t) => {
  const script = `
    const env = (await import('#plugins/env/python/index.js')).default.create(${JSON.stringify(FAULTY)});
    const session = await env.reset((await env.tasks()).train[0]);
    void session.step({ text: 'spin' });
    setTimeout(() => console.log(session.first.text), 200);`;
  const host = spawn(process.execPath, ['--input-type=module', '-e', script], { cwd: packageRoot, stdio: ['ignore', 'pipe', 'inherit'] });
  const group = Number(String((await once(host.stdout, 'data'))[0]));
  t.ok(processesInGroup(group).includes(group));
  host.kill('SIGKILL');
  t.strictSame(await survivorsInGroup(group), []);
});

t.test('the example trains, and an env that keeps crashing loses no episode', { skip }, async (t) => {
  const dir = t.testdir({
    'crashing.py': `import os
from example_env import Env as Sorting

class Env(Sorting):
    resets = 0
    def reset(self, task):
        self.resets += 1
        if self.resets == 25: os._exit(1)
        return super().reset(task)`,
  });
  const run = async (name, module) => {
    const overrides = ['scale=smoke', 'env=python', `env.module=${JSON.stringify(module)}`, 'env.max_parallel=4', 'backend.threads=1'];
    await summaryOf(join(dir, name), 'run', 'miniwob-grpo', ...overrides);
    return readJsonLines(join(dir, name), 'metrics.jsonl');
  };
  const sound = await run('sound', join(packageRoot, 'python/example_env.py'));
  t.strictSame(sound.map(({ stage }) => stage), ['warm_start', 'grpo', 'grpo']);
  t.ok(sound.every((step) => step.grad_norm > 0));
  const crashing = await run('crashing', join(dir, 'crashing.py'));
  t.ok(crashing.some((step) => step.env_retries > 0), 'it did crash');
  t.strictSame(crashing.map((step) => step.reward_mean), sound.map((step) => step.reward_mean));
});
