// Agents on other people's SDKs train through `env=program`, and run against `recipe serve`; and the two guides' commands.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import OpenAI from 'openai';
import t from 'tap';
import { evaluate, run } from 'recipe-rl';
import { packageRoot } from '#core/base/paths.js';
import { readJson, readJsonLines } from '../support/counter-recipe.js';
import { temporaryFolder } from '../support/golden.js';
import { startRecipe } from '../support/killed-run.js';
import { freePort } from '../support/local-server.js';
import { follow, newUser } from '../support/manual.js';
import { fileFor, picture } from '../support/picture.js';
import { agentFile, aliveIn, almanacRows, assertTrains, startServing, writeProgramRecipe } from '../support/program.js';
import { writeRows } from '../support/question-recipe.js';
import { needsRedis, startRedis, startWorker } from '../support/queue.js';

t.setTimeout(900_000);
const test = (name, skip, body) => t.test(name, { skip, timeout: 300_000 }, body);
const scripted = [process.execPath, agentFile('scripted.mjs')];

await test('an agent on the openai package trains, and says the same to recipe serve', false, async (t) => {
  const dir = await assertTrains(t, { command: [process.execPath, agentFile('openai-stream.mjs')] });
  t.match(readFileSync(join(dir, 'recipe.lock.yaml'), 'utf8'), /env\.command\.1: "sha256:/, "the lock file has the program's hash");

  const [rows, greedy] = [almanacRows(5).slice(3), 'policy.generation.val_temperature=0'];
  const evaluation = await evaluate(dir, [greedy, `env.test_file='${writeRows(temporaryFolder(t), 'test.jsonl', rows)}'`]);
  const answers = readJsonLines(evaluation.dir, 'episodes/eval-train-after.jsonl').map(({ verdict }) => verdict.answer);
  const key = 'a-key-of-the-test-0123';
  const server = await startServing(t, [dir, greedy], { env: { ...process.env, RECIPE_API_KEY: key } });
  const answerTo = async (row) => {
    const env = { ...process.env, OPENAI_BASE_URL: server.url, OPENAI_API_KEY: key };
    const running = promisify(execFile)(process.execPath, [agentFile('openai-stream.mjs')], { env });
    running.child.stdin.end(JSON.stringify(row));
    return JSON.parse((await running).stdout).answer;
  };
  t.ok(answers.every(Boolean), `it answers ${answers}`);
  t.strictSame(await Promise.all(rows.map(answerTo)), answers);

  const ask = (apiKey, input) => new OpenAI({ baseURL: server.url, apiKey }).responses.create({ model: 'any', input });
  await t.rejects(ask('wrong', 'Baro'), { status: 401 });
  await t.rejects(ask(key, 'Baro '.repeat(5000)), { status: 400, code: 'context_length_exceeded' });
  const taken = new URL(server.url).port;
  const refusals = [['--host', '0.0.0.0'], ['--port', taken]].map((flags) => startRecipe(['serve', dir, ...flags]).ended);
  t.match(await Promise.all(refusals), [{ code: 2, stderr: /needs a key/ }, { code: 2, stderr: /cannot listen on 127.0.0.1/ }]);
  t.notMatch(server.output.stderr, key);
});

await test('an agent on the Vercel AI SDK trains', false, (t) => assertTrains(t, { module: agentFile('vercel.mjs'), max_parallel: 2 }));

await test("a program's images train a vision-language model", false, async (t) => {
  const image = await fileFor(picture(96, 64), 'png');
  const content = [{ type: 'image_url', image_url: { url: `data:image/png;base64,${Buffer.from(image).toString('base64')}` } }];
  const script = `const chat = [{ role: 'user', content: row.content }];
    await ask([...chat, await ask(chat), ...chat]); return { reward: 1 };`;
  const keys = { env: { command: scripted }, policy: { model_name: 'bundled:pocket-base' }, loss: { entropy_coef: 0.01 }, guard: [] };
  const { dir } = await run(writeProgramRecipe(temporaryFolder(t), [{ script, content }], keys));
  const [[{ logprob_gap }], [{ turns }]] = [readJsonLines(dir, 'metrics.jsonl'), readJsonLines(dir, 'episodes/step-1.jsonl')];
  t.ok(logprob_gap !== null && logprob_gap < 1e-3, `logprob_gap is ${logprob_gap}`);
  t.strictSame(turns.map(({ prompt }) => prompt.match(/\[image: /g).length), [1, 2]);
  t.strictSame(readFileSync(join(dir, 'episodes', turns[0].messages[0].content[0].image)), Buffer.from(image), 'the run keeps the picture');
});

await test('no process outlives a run that is killed', process.platform !== 'linux' && 'reads /proc', async (t) => {
  const dir = temporaryFolder(t);
  const row = { script: "leave(false); leave(true); await ask('Baro'); await hang();", pids: join(dir, 'pids') };
  const { child, ended } = startRecipe(['run', writeProgramRecipe(dir, [row], { env: { command: scripted } })]);
  while (child.exitCode === null && aliveIn(row.pids).length < 12) await sleep(100);
  t.equal(aliveIn(row.pids).length, 12, 'four programs have started two each');
  child.kill('SIGKILL');
  await ended;
  for (let tries = 0; tries < 200 && aliveIn(row.pids).length > 0; tries++) await sleep(100);
  t.strictSame(aliveIn(row.pids), []);
});

await test('on a queue, a worker runs the program that it was started with', needsRedis, async (t) => {
  const [dir, port] = [temporaryFolder(t), await freePort()];
  const [url, options] = [`redis://127.0.0.1:${port}`, { cwd: dir, env: { ...process.env, RECIPE_CACHE: join(dir, 'cache') } }];
  const server = await startRedis(port);
  const worker = await startWorker(url, [`env.command=${JSON.stringify(scripted)}`], options);
  t.teardown(() => worker.stop().then(() => server.stop()));
  const rows = [{ script: "await ask('Baro'); await ask('Daro'); return 'Keka';", answer: 'Keka' }, { script: 'return { reward: 0 };' }];
  const keys = { env: { command: scripted }, executor: { plugin: 'bullmq', url }, grpo: { num_generations_per_prompt: 2 } };
  const { code, stderr } = await startRecipe(['run', writeProgramRecipe(dir, rows, keys)], options).ended;
  t.equal(code, 0, 'it completes', { stderr });
  const played = readJsonLines(dir, 'run/episodes/step-1.jsonl').map(({ turns, verdict }) => `${turns.length} ${verdict.answer}`);
  t.strictSame(played.sort(), ['0 undefined', '0 undefined', '2 Keka', '2 Keka']);
  t.match(worker.output.stderr, /^rollouts .*done/m);
});

await test('the guides', process.platform === 'win32' && 'the pages are written for a POSIX shell', async (t) => {
  const [user, port] = [newUser(t), await freePort()];
  mkdirSync(join(user.cwd, 'node_modules'));
  symlinkSync(join(packageRoot, 'node_modules/openai'), join(user.cwd, 'node_modules/openai'));
  const small = 'policy.model_name=bundled:tiny-llama grpo.max_num_steps=1 grpo.num_prompts_per_step=1 grpo.num_generations_per_prompt=2';
  follow(t, user, 'docs/guides/agents.md', (command) => !/^npm /.test(command) && `${command} ${small} guard=[] grpo.val_at_start=false`);
  t.has(readJson(user.cwd, 'runs/agent/summary.json'), { status: 'completed' });
  t.ok(existsSync(join(user.cwd, 'runs/agent/report.html')));

  t.teardown(() => user.run('kill $(cat serve.pid)'));
  const printed = follow(t, user, 'docs/guides/serving.md', (command) => {
    const here = command.replaceAll('8000', port);
    if (!command.startsWith('recipe serve')) return here;
    return `${here} > serve.log 2>&1 & echo $! > serve.pid; until grep -q ^serving serve.log; do kill -0 $! || exit 1; sleep 0.1; done`;
  });
  t.match(printed, /^{"reward":[01]}$/m, 'the agent runs against the server');
  t.match(printed, '"object":"chat.completion"');
});
