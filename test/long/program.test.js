// `env=program` with Python's Agents SDK, under load, and learning with a published model.
import { execFile, execFileSync, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import range from 'lodash/range.js';
import t from 'tap';
import { run } from 'recipe-rl';
import { limiter } from '#core/base/concurrency.js';
import { packageRoot } from '#core/base/paths.js';
import { readJson, readJsonLines } from '../support/counter-recipe.js';
import { temporaryFolder } from '../support/golden.js';
import { startRecipe } from '../support/killed-run.js';
import { agentFile, aliveIn, assertTrains, startServing, writeProgramRecipe } from '../support/program.js';

t.setTimeout(2 * 3600_000);
const test = (name, skip, body) => t.test(name, { skip, timeout: 3600_000 }, body);

const python = process.env.RECIPE_PYTHON;
const noSdk = (!python || spawnSync(python, ['-c', 'import agents']).status !== 0) && 'set RECIPE_PYTHON to a Python with openai-agents';
const file = agentFile('agents_sdk.py');
await test('an agent on openai-agents trains, as a command', noSdk, (t) => assertTrains(t, { command: [python, file] }));
await test('an agent on openai-agents trains, as a module', noSdk, (t) => assertTrains(t, { module: file, max_parallel: 2 }));

await test('of 256 concurrent episodes, the tenth that fail lose no other', process.platform !== 'linux' && 'reads /proc', async (t) => {
  const dir = temporaryFolder(t);
  const pids = join(dir, 'pids');
  const faults = {
    crash: ['process.exit(1);', /exit code 1/],
    kill: ["process.kill(process.pid, 'SIGKILL');", /SIGKILL/],
    wait: ['await hang();', /neither called the model nor ended/],
    request: ['throw new Error((await post(\'{"messages": [\')).status);', /status 400: the body is not JSON/],
    result: ['return \'{"reward": 1\';', /is not JSON/],
  };
  const rows = range(256).map((index) => {
    const fault = index % 10 === 0 ? Object.keys(faults)[(index / 10) % 5] : undefined;
    const script = `leave(${index % 20 === 0}); await ask('What is the town of Baro?'); ${faults[fault]?.[0] ?? ''}
      await ask('What is the ship of Daro?'); return { reward: ${index} };`;
    return { index, fault, script, pids };
  });
  const env = { command: [process.execPath, agentFile('scripted.mjs')], max_parallel: 256, timeout: 15 };
  // In lockstep no call is answered until all 256 programs have made one, so they are certain to be running at once.
  const grpo = { num_generations_per_prompt: 2, num_prompts_per_step: 128, env_attempts: 1, rollout_schedule: 'lockstep' };
  for (const schedule of ['lockstep', 'auto']) {
    const keys = { env: { ...env, test_fraction: 1 }, grpo: { ...grpo, max_num_steps: 0, val_at_end: true, rollout_schedule: schedule } };
    const kept = { dir: join(dir, schedule), keep_eval_episodes: null };
    const result = await run(writeProgramRecipe(dir, rows, { ...keys, run: kept }));
    const episodes = readJsonLines(result.dir, 'episodes/eval-train-after.jsonl');
    const isRight = ({ task: { data }, reward, turns, ending, error }) =>
      data.fault ? ending === 'env_error' && faults[data.fault][1].test(error) : reward?.value === data.index && turns.length === 2;
    const failed = episodes.filter(({ error }) => error);
    t.strictSame([episodes.length, failed.length], [256, 26], `${schedule}, in ${result.summary.wall_seconds} s`);
    t.strictSame(episodes.filter((episode) => !isRight(episode)), [], 'each has its own reward, or its own fault');
    t.strictSame(aliveIn(pids), [], 'no process is left');
  }
});

await test('the calculator agent gains 15 points on SmolLM2, and keeps them against recipe serve', false, async (t) => {
  const [cwd, example] = [temporaryFolder(t), join(packageRoot, 'examples/calculator-agent')];
  execFileSync(process.execPath, [join(example, 'tasks.mjs')], { cwd });
  const { code, stderr } = await startRecipe(['run', join(example, 'recipe.yaml'), 'run.dir=run'], { cwd }).ended;
  t.equal(code, 0, 'it completes', { stderr });
  const { eval: { before, after }, wall_seconds } = readJson(cwd, 'run/summary.json');
  const gap = Math.max(...readJsonLines(cwd, 'run/metrics.jsonl').map(({ logprob_gap }) => logprob_gap));
  t.ok(gap < 1e-3, `logprob_gap is at most ${gap}`);
  t.ok(after.success_rate - before.success_rate >= 0.15, `from ${before.success_rate} to ${after.success_rate}, in ${wall_seconds} s`);

  const { url } = await startServing(t, ['run'], { cwd });
  const [rows, limit] = [readJsonLines(cwd, 'test.jsonl'), limiter(16)];
  const isSolved = async ({ question, answer }) => {
    const env = { ...process.env, OPENAI_BASE_URL: url, OPENAI_API_KEY: 'any' };
    const running = promisify(execFile)(process.execPath, [join(example, 'agent.mjs')], { env });
    running.child.stdin.end(JSON.stringify({ question }));
    return JSON.parse((await running).stdout).answer === String(answer);
  };
  const served = (await Promise.all(rows.map((row) => limit(() => isSolved(row))))).filter(Boolean).length / rows.length;
  t.ok(served - before.success_rate >= 0.15 && Math.abs(served - after.success_rate) <= 0.05, `${served} when served`);
});
