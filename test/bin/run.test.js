import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { readJson } from '../support/counter-recipe.js';

const SMOKE = ['miniwob-grpo', 'scale=smoke', '~stages.warm_start', 'grpo.num_prompts_per_step=1', 'env.test_listings=4', 'guard=[]'];
// Not endless: were this file killed, a run in its own process group would go on.
const LONG = [...SMOKE, 'grpo.max_num_steps=100'];
const posix = { skip: process.platform === 'win32' && 'needs ps and POSIX signals' };

/** Starts `recipe run` as a terminal would, in a process group of its own. Its working and temporary folders are new. */
function start(t, args, env = {}) {
  // Not under the test's own folder: Chromium puts a socket there, and a socket's path must be short.
  const home = mkdtempSync(join(tmpdir(), 'recipe-cli-'));
  const options = { cwd: home, detached: true, env: { ...process.env, TMPDIR: home, ...env } };
  const child = spawn(process.execPath, [join(packageRoot, 'dist/bin/recipe.js'), 'run', ...args], options);
  t.teardown(() => {
    child.kill('SIGKILL');
    rmSync(home, { recursive: true, force: true });
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].setEncoding('utf8').on('data', (text) => (output[name] += text));
  const ended = once(child, 'close').then(([code]) => ({ code, ...output }));
  const prints = (pattern) =>
    new Promise((resolve, reject) => {
      child.stderr.on('data', () => pattern.test(output.stderr) && resolve());
      ended.then(() => reject(new Error(`it ended without printing ${pattern}:\n${output.stderr}`)));
    });
  const summary = () => readJson(home, 'runs', readdirSync(join(home, 'runs'))[0], 'summary.json');
  return { pid: child.pid, home, ended, prints, summary };
}

function processes() {
  const rows = execFileSync('ps', ['-A', '-ww', '-o', 'pid=,ppid=,stat=,args='], { encoding: 'utf8' }).trim().split('\n');
  return rows
    .map((row) => /(\d+) +(\d+) +(\S+) +(.*)/.exec(row))
    .filter((match) => match && !match[3].startsWith('Z'))
    .map(([, pid, parent, , args]) => ({ pid: Number(pid), parent: Number(parent), args }));
}

function descendants(pid, all = processes()) {
  return all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...descendants(child.pid, all)]);
}

/** Those of the known processes, and of any that name the run's temporary folder, that live on. A killed one takes a moment to go. */
async function survivors(known, home) {
  const alive = () => processes().filter(({ pid, args }) => known.some((each) => each.pid === pid) || args.includes(home));
  for (let tries = 0; tries < 50 && alive().length > 0; tries++) await setTimeout(100);
  return alive();
}

async function refuses(t, args, env, code, message) {
  const run = start(t, args, env);
  const result = await run.ended;
  t.same([result.code, result.stdout], [code, '']);
  t.match(result.stderr, message);
  t.notMatch(result.stderr, /^\s+at /m, 'with no stack trace');
  t.notOk(existsSync(join(run.home, 'runs')), 'and no run folder');
}

t.test('a misspelt key', (t) => refuses(t, [...SMOKE, 'policy.generation.max_new_token=4'], {}, 2, /max_new_token .*\n.*max_new_tokens/));
t.test('a wrong type', (t) => refuses(t, [...SMOKE, 'grpo.max_num_steps=many'], {}, 2, /grpo.max_num_steps .*(integer|whole number)/));
t.test('an unknown recipe', (t) => refuses(t, ['miniwob-gpro'], {}, 2, /miniwob-gpro[^]*miniwob-grpo/));
t.test('a missing browser', (t) => refuses(t, SMOKE, { RECIPE_BROWSER: join(packageRoot, 'absent') }, 1, /absent.*RECIPE_BROWSER/));

t.test('an unreachable model', async (t) => {
  const server = createServer((request) => request.socket.destroy()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  t.teardown(() => server.close());
  const cache = t.testdir();
  const hub = { HF_ENDPOINT: `http://127.0.0.1:${server.address().port}`, HF_HOME: cache, HF_HUB_CACHE: cache, HF_HUB_OFFLINE: '' };
  const env = { ...hub, HF_TOKEN: '', NO_PROXY: '127.0.0.1', no_proxy: '127.0.0.1' };
  await refuses(t, [...SMOKE, 'policy.model_name=org/model'], env, 1, /org\/model[^]*127\.0\.0\.1/);
});

/** The run is held still, so that a short one cannot end before its children are listed. */
function childrenOf({ pid }) {
  process.kill(pid, 'SIGSTOP');
  const children = descendants(pid);
  process.kill(pid, 'SIGCONT');
  return children;
}

const isBackend = ({ args }) => args.includes('backend/child.js');

async function killBackend(run, children) {
  process.kill(children.find(isBackend).pid, 'SIGKILL');
  await run.prints(/started again[^]*batch plan/);
  children.push(...childrenOf(run));
}

const ENDINGS = [
  { name: 'Ctrl-C', args: LONG, end: ({ pid }) => process.kill(-pid, 'SIGINT'), code: 130, status: 'interrupted' },
  { name: 'SIGTERM', args: LONG, end: ({ pid }) => process.kill(pid, 'SIGTERM'), code: 143, status: 'interrupted' },
  { name: 'a backend that dies, or the normal end after its restart', args: SMOKE, end: killBackend, code: 0, status: 'completed' },
];

for (const { name, args, end, code, status } of ENDINGS) {
  t.test(`no browser or child process outlives ${name}`, posix, async (t) => {
    const run = start(t, args);
    await run.prints(/batch plan/);
    const children = childrenOf(run);
    t.ok(children.some(isBackend) && children.some((child) => child.args.includes('--headless')), 'a backend and a browser are running');
    await end(run, children);

    const result = await run.ended;
    t.same([result.code, run.summary().status], [code, status], 'exit code and status', { stderr: result.stderr });
    t.same(await survivors(children, run.home), []);
    t.notMatch(result.stderr, /^\s+at /m);
    t.match(result.stdout, code === 0 ? /success +[\d.]+% \[.*\] +[\d.]+% \[.*\] +[-+]?[\d.]+ \[/ : /^$/);
  });
}
