// The guides to rewards and to other people's environments, followed in an empty project. A bundled model stands in for theirs.
import { spawnSync } from 'node:child_process';
import { readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { packageRoot } from '#core/base/paths.js';
import { interpreter } from '#plugins/shared/python/process.js';
import { readJsonLines } from '../support/counter-recipe.js';
import { freePort, startServer } from '../support/local-server.js';
import { follow, newUser } from '../support/manual.js';
import { writeToolModel } from '../support/tool-envs.js';

t.setTimeout(900_000);
const needsPosix = process.platform === 'win32' && 'the pages are written for a POSIX shell';
const test = (name, skip, body) => t.test(name, { skip: needsPosix || skip, timeout: 300_000 }, body);
/** At a lower temperature, all its replies have one length. */
const SMALL = 'policy.model_name=./model policy.generation.temperature=2 grpo.max_num_steps=1 backend.threads=1 guard=[]';

/** Gives the step that each of the page's runs took. */
function steps(t, user, page, adapt = (command) => command) {
  let runs = 0;
  writeToolModel(user.cwd);
  follow(t, user, page, (command) => adapt(command.startsWith('recipe run') ? `${command} ${SMALL} run.dir=run-${runs++}` : command));
  return Array.from({ length: runs }, (_, run) => readJsonLines(user.cwd, `run-${run}/metrics.jsonl`)[0]);
}

const near = (a, b) => Math.abs(a - b) < 1e-6;

await test('rewards in Python', spawnSync(interpreter(null), ['-V']).status !== 0 && 'needs python3', async (t) => {
  const [{ reward_mean, reward_terms: terms }] = steps(t, newUser(t), 'docs/guides/python-rewards.md');
  t.ok(near(reward_mean, terms.correct + 0.5 * terms.brief), 'the weighted sum', { reward_mean, terms });
});

await test('combining rewards', false, async (t) => {
  const user = newUser(t);
  const [{ reward_mean, reward_terms: terms, grad_norm }] = steps(t, user, 'docs/guides/combining-rewards.md');
  t.ok(terms.brief < 0 && near(reward_mean, terms.correct + 0.2 * terms.brief) && grad_norm > 0, 'it trains', { reward_mean, terms });
  t.match(readFileSync(join(user.cwd, 'run-0/report.html'), 'utf8'), 'correct + 0.2 × brief');
  t.match(user.run('recipe graph run-0/recipe.lock.yaml'), 'sum(math, function)');
});

await test('a judge', false, async (t) => {
  // In a process of its own, since the commands block this one.
  const source = `import { judgeServer } from ${JSON.stringify(import.meta.resolve('../support/judge.js'))};
    console.log((await judgeServer({ teardown() {} }, (text) => text.length % 11)).url);`;
  let url;
  const isReady = (output) => (url = /^http\S+/.exec(output));
  t.teardown((await startServer([process.execPath, '--input-type=module', '-e', source], isReady)).stop);
  const user = newUser(t);
  const variables = `export JUDGE_URL=${url[0]} JUDGE_MODEL=mock JUDGE_KEY=sk-7e57-4bad RECIPE_CACHE=cache;`;
  const [scored, ranked] = steps(t, user, 'docs/guides/judge.md', (command) => `${variables} ${command}`);
  t.ok(scored.reward_mean > 0 && scored.grad_norm > 0 && near(ranked.reward_mean, 0.5) && ranked.grad_norm > 0, 'both train');
  t.match(readFileSync(join(user.cwd, 'run-1/report.html'), 'utf8'), 'I have read it.');
  t.equal(user.run('grep -rl 7e57-4bad cache run-0 run-1; test $? = 1'), '', 'no file holds the key');
});

await test('an MCP server', false, async (t) => {
  const user = newUser(t);
  symlinkSync(join(packageRoot, 'node_modules'), join(user.cwd, 'node_modules'));
  const fewer = (command) => `${command} grpo.num_prompts_per_step=1 grpo.num_generations_per_prompt=2`;
  const [{ episodes, endings }] = steps(t, user, 'docs/environments/mcp.md', fewer);
  t.strictSame([episodes, endings.env_error ?? 0], [2, 0]);
});

const python = process.env.RECIPE_OPENENV_PYTHON;
await test('an OpenEnv server', !python && 'set RECIPE_OPENENV_PYTHON to a Python with test/oracle/openenv.txt', async (t) => {
  const [user, port] = [newUser(t, python), await freePort()];
  t.teardown(() => user.run('test ! -f server.pid || kill $(cat server.pid) || true'));
  const [step] = steps(t, user, 'docs/environments/openenv.md', (command) => {
    if (command.startsWith('openenv')) return `UV_OFFLINE=1 ${join(dirname(python), command)}`;
    if (command.startsWith('kill')) return `${command} && rm server.pid`;
    return command.startsWith('recipe run') ? `${command} env.url=http://127.0.0.1:${port}` : command.replace('8000', port);
  });
  t.ok(step.reward_mean > 0 && step.grad_norm > 0 && step.logprob_gap < 1e-3, JSON.stringify(step));
});
