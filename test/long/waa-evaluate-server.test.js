// The client against OpenAdapt's own evaluate_server.py, from the checkout that RECIPE_OPENADAPT_EVALS names. It needs flask and requests.
// The Windows machine is a mock on loopback, and the arena's judges are stand-ins.
import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import t from 'tap';
import { encodePng } from '#core/model/images/image.js';
import { interpreter } from '#plugins/shared/python/process.js';
import { created, flatImage } from '../support/corruption.js';
import { jsonServer } from '../support/json-server.js';

const checkout = process.env.RECIPE_OPENADAPT_EVALS;
const skip = !checkout && 'set RECIPE_OPENADAPT_EVALS to a checkout of openadapt-evals';

const SERVE = `
import sys, types, requests
from unittest.mock import MagicMock
from werkzeug.serving import make_server
folder, examples, machine = sys.argv[1:]
getters = types.SimpleNamespace(get_saved=lambda env, spec: requests.get(machine + "/saved").json())
metrics = types.SimpleNamespace(exact_match=lambda actual, rules: actual == rules["expected"])
sys.modules.update({"controllers.python": MagicMock(), "evaluators": types.SimpleNamespace(getters=getters, metrics=metrics)})
sys.path.insert(0, folder)
import evaluate_server
evaluate_server.WAA_SERVER, evaluate_server.TASK_EXAMPLES_PATH = machine, examples
server = make_server("127.0.0.1", 0, evaluate_server.app)
print(server.port, flush=True)
server.serve_forever()
`;
const TASK = {
  id: 'a',
  instruction: 'Type hello.',
  config: [{ type: 'launch', parameters: { command: ['notepad'] } }],
  evaluator: {
    func: 'exact_match',
    postconfig: [{ type: 'execute', parameters: { command: ['save'] } }],
    result: { type: 'saved' },
    expected: { type: 'rule', rules: { expected: 'hello' } },
  },
};

t.test('a task is looked up, set up, saved and judged', { skip }, async (t) => {
  const png = await encodePng(flatImage(200, 100));
  let [typed, saved] = [];
  const windows = await jsonServer(t, ({ path, body }, response) => {
    if (path === '/screenshot') return void response.end(png);
    if (path === '/setup/launch') [typed, saved] = ['', ''];
    if (path === '/execute_windows') typed += /write\('(\w*)'/.exec(body.command)[1];
    if (path === '/setup/execute') saved = typed;
    return path === '/saved' ? saved : { status: 'success' };
  });
  const examples = t.testdir({ examples: { notepad: { 'a.json': JSON.stringify(TASK) } } });
  const args = ['-B', '-c', SERVE, join(checkout, 'openadapt_evals/waa_deploy'), examples, windows.url];
  const server = spawn(interpreter(null), args, { stdio: ['ignore', 'pipe', 'inherit'] });
  t.teardown(() => server.kill());
  const { value: port } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
  if (!port) throw new Error('evaluate_server.py ended before it served');
  const options = { url: windows.url, evaluate_url: `http://127.0.0.1:${port}`, pause: 0, reset_pause: 0 };

  const env = created('env', 'waa', { ...options, train_tasks: ['a'], clean_up: ['close_all', 'clear_task_files'] });
  await env.start();
  const [task] = (await env.tasks()).train;
  for (const [text, score] of [['hello', 1], ['bye', 0]]) {
    const session = await env.reset(task);
    await session.step({ type: 'type', text });
    t.equal((await session.verdict({ ending: 'done' })).score, score, text);
  }
  await t.rejects(created('env', 'waa', { ...options, train_tasks: ['b'] }).tasks(), /Task b not found/);
  await t.rejects(env.reset({ data: { ...TASK, config: [{ type: 'chrome_open_tabs' }] } }), /skipped/);
  await t.rejects(env.reset({ data: { ...TASK, config: [{ type: 'launch' }] } }), /status 422/);
});
