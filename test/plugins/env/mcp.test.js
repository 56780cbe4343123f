// `env=mcp` over HTTP, and its rows. test/slow/mcp.test.js starts real servers.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { attempt } from '#core/base/errors.js';
import plugin from '#plugins/env/mcp/index.js';
import { Connection } from '#plugins/env/mcp/connection.js';
import { Workspace } from '#plugins/env/mcp/workspace.js';
import { writeFolder } from '../../support/config-files.js';
import { configOf } from '../../support/fake-trainer.js';
import { call, playScripts } from '../../support/gym.js';
import { jsonServer } from '../../support/json-server.js';
import { optionsOf } from '../../support/plugin-options.js';
import { writeRows } from '../../support/question-recipe.js';
import { resultsOf, startedEnv } from '../../support/tool-envs.js';

const rowsFile = (t, rows) => writeRows(writeFolder(t, {}), 'rows.jsonl', rows.map((row) => ({ prompt: 'Go.', answer: 'a', ...row })));
const tool = (name, readOnlyHint) => ({ name, inputSchema: { type: 'object' }, annotations: { readOnlyHint } });

/** Streamable HTTP as in the protocol's revision 2025-11-25. A call answers with its session. */
function httpServer(t, tools) {
  let sessions = 0;
  return jsonServer(t, ({ method, headers, body }, response) => {
    if (method !== 'POST' || body.id === undefined) return void response.writeHead(method === 'GET' ? 405 : 202).end();
    if (body.method === 'initialize') response.setHeader('mcp-session-id', `session-${++sessions}`);
    const result = {
      initialize: { protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: { name: 'mock', version: '1' } },
      'tools/list': { tools },
      'tools/call': { content: [{ type: 'text', text: headers['mcp-session-id'] }] },
    }[body.method];
    return { jsonrpc: '2.0', id: body.id, ...(result ? { result } : { error: { code: -32601, message: 'Method not found' } }) };
  });
}

t.test('a shared server offers only what changes nothing, and each episode has a session', async (t) => {
  process.env.MY_MCP = 'token-5150';
  const { url, requests } = await httpServer(t, [tool('look', true), tool('erase')]);
  const options = { url, api_key_env: 'MY_MCP', train_file: rowsFile(t, [{}]) };
  const env = await startedEnv(t, plugin, options);
  const script = [call('look'), call('erase'), 'a'];
  const episodes = await playScripts(env, (await env.tasks()).train[0], [script, script]);
  const refused = 'Error: there is no tool named erase';
  t.strictSame(episodes.map(resultsOf).sort(), [['session-2', refused], ['session-3', refused]]);
  t.equal(requests.filter(({ method }) => method === 'DELETE').length, 3, 'every session is ended');
  t.strictSame([...new Set(requests.map(({ headers }) => headers.authorization))], ['Bearer token-5150']);

  const chosen = await startedEnv(t, plugin, { ...options, tools: ['erase'] });
  t.strictSame(chosen.firstObservation((await env.tasks()).train[0]).tools.map(({ name }) => name), ['erase']);
  const writing = await httpServer(t, [tool('erase')]);
  await t.rejects(startedEnv(t, plugin, { ...options, url: writing.url }), /marks no tool as read-only[^]*env.tools; it has erase/);
});

t.test("a row's files stay within the episode's folder, and are part of its task", async (t) => {
  const tasksOf = (rows, options = { command: ['server'] }) => {
    const given = optionsOf(plugin, { train_file: rowsFile(t, rows), test_fraction: 0, ...options });
    return plugin.create(given, { config: configOf({}) }).tasks();
  };
  const { train } = await tasksOf([{}, { files: { a: '1' } }, { files: '{"a": "2"}' }]);
  t.equal(new Set(train.map(({ id }) => id)).size, 3);
  const paths = ['../a', 'a/../../b', '/a', 'C:a', '..\\a', 'a/', '', '.'];
  const wrong = [...paths.map((path) => ({ [path]: '' })), { a: '', 'a/b': '' }, { a: 1 }, ['a']];
  await t.rejects(tasksOf(wrong.map((files) => ({ files }))), new RegExp(`^${wrong.length} tasks cannot be used`));
  await t.rejects(tasksOf([{ files: { a: '' } }], { url: 'http://127.0.0.1:8000' }), /has files, which a server at env.url cannot see/);
  await t.rejects(Workspace.create(null, { '../a': '' }), /not within its folder/, 'also those of a task that came in a job');
});

t.test('a server behind a script ends with its episode', { skip: process.platform !== 'linux' && 'needs /proc' }, async (t) => {
  const result = { protocolVersion: '2025-11-25', capabilities: { tools: {} }, serverInfo: { name: 'mock', version: '1' } };
  const dir = t.testdir({
    'server.cjs': `
      require('fs').writeFileSync(__dirname + '/pid', String(process.pid));
      setInterval(() => {}, 1000);
      const answer = ({ id }) => id !== undefined && console.log(JSON.stringify({ jsonrpc: '2.0', id, result: ${JSON.stringify(result)} }));
      require('readline').createInterface(process.stdin).on('line', (line) => answer(JSON.parse(line)));`,
  });
  const command = ['sh', '-c', '"$0" "$1"; true', process.execPath, join(dir, 'server.cjs')];
  const connection = new Connection(optionsOf(plugin, { command }), 60);
  await connection.open({});
  const variables = () => readFileSync(`/proc/${readFileSync(join(dir, 'pid'), 'utf8')}/environ`, 'utf8');
  t.match(variables(), 'PATH=');
  await connection.close();
  t.notOk(attempt(variables), 'it is gone');
});
