// `env=mcp` against the reference filesystem server, and against faulty ones.
import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import t from 'tap';
import { run } from 'recipe-rl';
import { packageRoot } from '#core/base/paths.js';
import plugin from '#plugins/env/mcp/index.js';
import { writeFolder } from '../support/config-files.js';
import { readJsonLines } from '../support/counter-recipe.js';
import { configOf } from '../support/fake-trainer.js';
import { call, playScripts } from '../support/gym.js';
import { optionsOf } from '../support/plugin-options.js';
import { writeRows } from '../support/question-recipe.js';
import { resultsOf, startedEnv, writeToolModel } from '../support/tool-envs.js';

const FILESYSTEM = [process.execPath, join(packageRoot, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js'), '.'];
t.setTimeout(300_000);

/** Gives a function that plays the row once for each script. The episodes' folders are made in `scratch`. */
async function started(t, row, options, grpo) {
  const [dir, scratch, before] = [writeFolder(t, {}), writeFolder(t, {}), process.env.TMPDIR];
  process.env.TMPDIR = scratch;
  t.teardown(() => (before === undefined ? delete process.env.TMPDIR : (process.env.TMPDIR = before)));
  const env = await startedEnv(t, plugin, { command: FILESYSTEM, train_file: writeRows(dir, 'rows.jsonl', [row]), ...options }, grpo);
  const [task] = (await env.tasks()).train;
  return { env, scratch, play: (...scripts) => playScripts(env, task, scripts, { grpo: { env_attempts: 1 } }) };
}

t.test('each episode has a server and a folder of its own', async (t) => {
  const folder = writeFolder(t, { 'base.txt': 'base', 'long.txt': 'x'.repeat(70_000) });
  symlinkSync(join(folder, 'base.txt'), join(folder, 'link.txt'));
  const row = { prompt: 'Which fruit?', answer: 'fig', files: { 'notes/a.txt': 'fig' } };
  const tools = ['read_text_file', 'write_file', 'move_file'];
  const { play, scratch } = await started(t, row, { folder, tools, max_result_characters: 200 });
  const [read, write] = [(path) => call('read_text_file', { path }), (path) => call('write_file', { path, content: 'plum' })];
  const move = call('move_file', { source: 'long.txt', destination: 'moved.txt' });
  const [writer, reader] = await play(
    [write('notes/a.txt') + write('link.txt') + move, read('notes/a.txt'), 'plum'],
    [read('long.txt'), read('notes/a.txt'), read('gone.txt'), call('read_text_file'), call('edit_file'), 'fig'],
  );
  t.equal(resultsOf(writer).at(-1), 'plum');
  const errors = [/^Error: ENOENT.*'\.\/gone.txt'/, /^Error: .*path/s, 'Error: there is no tool named edit_file'];
  t.match(resultsOf(reader), [/^x{200}\n\[69800 more characters\]$/, /^fig$/, ...errors]);
  t.strictSame([writer.verdict.goal, reader.verdict.goal], [false, true]);
  const final_files = { 'link.txt': 'plum', 'moved.txt': null, 'notes/a.txt': 'plum' };
  t.strictSame(writer.verdict.facts, { answers: ['fig'], final_files, removed_files: ['long.txt'] });
  t.strictSame(reader.verdict.facts, { answers: ['fig'], final_files: row.files, removed_files: [] });
  t.strictSame(writer.turns[0].observation.tools.map(({ name }) => name), tools);
  t.strictSame([readFileSync(join(folder, 'base.txt'), 'utf8'), readdirSync(scratch)], ['base', []], 'nothing is changed or left');
});

const FAULTY = `
import { appendFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
appendFileSync(process.argv[2], process.pid + '\\n');
for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  const send = (answer) => console.log(JSON.stringify({ jsonrpc: '2.0', id, ...answer }));
  const serverInfo = { name: 'faulty', version: '1' };
  if (method === 'initialize') send({ result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } });
  if (method === 'tools/list') send({ result: { tools: [{ name: 'act', inputSchema: { type: 'object' } }] } });
  const how = params?.arguments?.how;
  if (how === 'crash') process.stderr.write('out of luck\\n', () => process.exit(1));
  if (how === 'hang') for (;;) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
  if (how === 'refuse') send({ error: { code: -32602, message: 'not so' } });
  const text = JSON.stringify([process.env.STATE, process.env.PRIVATE_TOKEN]);
  if (how === 'tell') send({ result: { content: [{ type: 'text', text }, { type: 'image', data: '', mimeType: 'image/png' }] } });
}`;

t.test('a server that crashes or hangs costs only its episode, and leaves no process', async (t) => {
  process.env.PRIVATE_TOKEN = 'not-for-the-server-1';
  const dir = writeFolder(t, { 'server.mjs': FAULTY });
  const options = { command: [process.execPath, join(dir, 'server.mjs'), join(dir, 'pids')], variables: { STATE: '{dir}/state' } };
  const { play } = await started(t, { prompt: 'Go.', answer: 'a' }, options, { env_timeout: 6 });
  const act = (how) => call('act', { how });
  const [crashed, hung, sound] = await play([act('crash')], [act('hang')], [act('refuse'), act('tell'), 'a']);
  t.match([crashed, hung], [{ ending: 'env_error', error: /failed in act[^]*out of luck/ }, { ending: 'env_error', error: /timed out/ }]);
  t.match(resultsOf(sound), [/^Error: .*not so/, '["./state",null]\n[image]']);
  const pids = readFileSync(join(dir, 'pids'), 'utf8').trim().split('\n').map(Number);
  t.equal(pids.length, 4);
  for (const pid of pids) t.throws(() => process.kill(pid, 0), { code: 'ESRCH' });
  await t.rejects(started(t, {}, { command: ['no-such-server'] }), { exitCode: 2, message: /did not start.*ENOENT/ });
  await t.rejects(started(t, {}, { ...options, tools: ['ask'] }), /env.tools names ask.*\n {2}it has act/);
});

t.test('a server that is stopped while it starts is ended', async (t) => {
  const dir = writeFolder(t, { 'mute.cjs': "require('fs').writeFileSync(process.argv[2], `${process.pid}`); setInterval(() => {}, 1e3);" });
  const options = { command: [process.execPath, join(dir, 'mute.cjs'), join(dir, 'pid')], train_file: writeRows(dir, 'rows.jsonl', [{}]) };
  const env = plugin.create(optionsOf(plugin, options), { config: configOf({}) });
  const refused = t.rejects(env.start(), /did not start/);
  while (!existsSync(join(dir, 'pid')) || readFileSync(join(dir, 'pid')).length === 0) await sleep(20);
  await env.dispose();
  t.throws(() => process.kill(Number(readFileSync(join(dir, 'pid'))), 0), { code: 'ESRCH' });
  await refused;
});

t.test('a model that has learned the call trains on the real server', async (t) => {
  const prompt = 'Make a folder.';
  const making = (path) => ({ role: 'assistant', content: call('create_directory', { path }) });
  const dir = writeFolder(t, {
    'named.mjs': "export default ({ episode }) => /created directory a$/.test(episode.turns[1]?.observation.results[0]);\n",
  });
  const train_file = writeRows(dir, 'rows.jsonl', [{ prompt }]);
  const env = { command: FILESYSTEM, tools: ['create_directory'], answer_field: null, train_file };
  const tools = [{ name: 'create_directory', parameters: { type: 'object' } }];
  const chats = ['a', 'b'].map((path) => ({ messages: [{ role: 'user', content: prompt }, making(path)], tools }));
  const stages = {
    teach: {
      ...{ env: { plugin: 'demonstrations', from: writeRows(dir, 'chats.jsonl', chats) }, objective: 'sft' },
      ...{ grpo: { max_num_steps: 60, num_prompts_per_step: 2, num_generations_per_prompt: 1 }, optimizer: { lr: 0.005 } },
    },
    train: {
      ...{ env: { plugin: 'mcp', ...env }, reward: { plugin: 'function', file: join(dir, 'named.mjs') } },
      grpo: { max_num_steps: 1, num_prompts_per_step: 1, num_generations_per_prompt: 8, max_rollout_turns: 2 },
    },
  };
  const policy = { model_name: writeToolModel(dir), generation: { max_new_tokens: 90, temperature: 0.5 } };
  const grpo = { val_at_start: false, val_at_end: false };
  const file = writeRows(dir, 'recipe.yaml', [{ recipe: 1, agent: 'chat', guard: [], backend: { threads: 1 }, grpo, policy, stages }]);
  const { summary } = await run(file, [`run.dir='${join(dir, 'run')}'`]);
  const step = readJsonLines(dir, 'run/metrics.jsonl').at(-1);
  t.equal(summary.status, 'completed');
  t.ok(step.reward_mean > 0 && step.reward_mean < 1 && step.grad_norm > 0 && step.logprob_gap < 1e-3, JSON.stringify(step));
});
