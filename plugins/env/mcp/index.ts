// Any MCP server's tools, on the prompts of a data file. MCP has no reset, so a program is started anew for each episode. A server at an
// address is shared, and so only the tools that change nothing are offered, unless the recipe lists others.
import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { definePlugin, InputError, type Env, type EnvSession, type Lifecycle, type Task, type Tool } from 'recipe-rl';
import { asInputError, checkExists, checkPattern, readRows, refuseRow, type Row } from 'recipe-rl/env';
import { exampleTask, type ExampleData } from 'recipe-rl/plugins/env/shared/examples.js';
import { checkNoDemonstrations } from 'recipe-rl/plugins/env/shared/no-demonstrations.js';
import { readEach } from 'recipe-rl/plugins/env/shared/read-each.js';
import { checkRowFiles, rowSplits } from 'recipe-rl/plugins/env/shared/row-splits.js';
import { refusalOf } from 'recipe-rl/plugins/env/shared/tool-results.js';
import { matchesAny } from 'recipe-rl/plugins/shared/data/answers.js';
import { chatAliases, lastUserText, loadMessages, textOf } from 'recipe-rl/plugins/shared/data/chat.js';
import type { McpOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/mcp.schema.json' with { type: 'json' };
import { Connection } from './connection.js';
import { filesIn, type Files } from './workspace.js';

type McpData = ExampleData & { readonly $files: Files };

/** A model need never stop calling tools. */
const DEFAULT_TURNS = 32;

/** One prompt over other files is another task. */
async function taskOf(row: Row, file: string, maxSteps: number, options: McpOptions): Promise<Task> {
  const [task, $files] = [await exampleTask(row, file, { ...options, image_field: null }), filesIn(row)];
  const hasFiles = Object.keys($files).length > 0;
  if (hasFiles && options.command === null) refuseRow(row, 'has files, which a server at env.url cannot see', 'use env.command');
  const id = hasFiles ? createHash('sha256').update(JSON.stringify([task.id, $files])).digest('hex').slice(0, 16) : task.id;
  return { ...task, id, maxSteps, data: { ...(task.data as ExampleData), $files } };
}

function offered(listed: Awaited<ReturnType<Connection['tools']>>, { tools: names, command }: McpOptions): Tool[] {
  const known = `it has ${listed.map(({ name }) => name).join(', ') || 'none'}`;
  const missing = names?.find((name) => !listed.some((tool) => tool.name === name));
  if (missing !== undefined) throw new InputError(`env.tools names ${missing}, but the MCP server has no such tool\n  ${known}`);
  const tools = listed.filter(({ name, isReadOnly }) => (names ? names.includes(name) : command !== null || isReadOnly));
  if (tools.length > 0) return tools.map(({ isReadOnly: _, ...tool }) => tool);
  if (listed.length === 0) throw new InputError('the MCP server has no tools');
  throw new InputError(`the MCP server marks no tool as read-only, and all episodes share it\n  list those to use in env.tools; ${known}`);
}

async function openSession(connection: Connection, { $example, $files }: McpData, tools: readonly Tool[]): Promise<EnvSession> {
  const { messages, answers } = $example;
  const first = { instruction: lastUserText(messages), messages: await loadMessages(messages), tools };
  await connection.open($files);
  return {
    first,
    async step(action) {
      const results: string[] = [];
      for (const call of action.type === 'tools' ? action.calls : []) results.push(refusalOf(call, tools) ?? (await connection.call(call)));
      return { observation: { ...first, results }, over: false };
    },
    async verdict({ ending, reply = '' }) {
      const goal = ending === 'done' && matchesAny(reply, answers, 'exact');
      return { goal, progress: Number(goal), sideEffects: [], facts: { answers, ...(await connection.workspace?.facts()) } };
    },
  };
}

export default definePlugin({
  slot: 'env',
  name: 'mcp',
  schema,
  defaults: { agent: 'chat' },
  check(options: McpOptions, context) {
    const { config, key, error, noEffect } = context;
    const at = (...names: (keyof McpOptions)[]): string[] => names.map((name) => `${key}.${name}`);
    const { command, url } = options;
    checkNoDemonstrations(options, context);
    checkPattern(options.answer_pattern, 'answer_pattern', context);
    if ((command === null) === (url === null)) error([key], 'env mcp needs one server', `set either ${key}.command or ${key}.url`);
    if (url !== null && !(/^https?:\/\//i.test(url) && URL.canParse(url))) {
      error(at('url'), `${key}.url is not an http:// or https:// address`, 'write it like http://127.0.0.1:8000/mcp');
    }
    if (options.train_file === null && options.test_file === null) error([key], 'env mcp has no file of prompts', `set ${key}.train_file`);
    if (command === null) noEffect(at('folder', 'variables'), at('command'), 'the server is not started here');
    else noEffect(at('api_key_env'), at('command'), `a program gets its keys from ${key}.variables`);
    if (options.answer_field === null && ['success', 'exact_match', 'math'].includes(String(config.reward.plugin))) {
      const message = `reward ${config.reward.plugin} needs answers, but ${key}.answer_field is null`;
      error([...at('answer_field'), 'reward'], message, 'name the field, or choose reward=function, python or judge');
    }
  },
  create(options: McpOptions, { config: { grpo } }): Env & Lifecycle {
    checkRowFiles(options);
    checkExists('env.folder', options.folder);
    if (options.folder !== null && !statSync(options.folder).isDirectory()) {
      throw new InputError(`env.folder names ${options.folder}, which is a file\n  give the folder that holds it`);
    }
    const [open, turns] = [new Set<Connection>(), grpo.max_rollout_turns ?? DEFAULT_TURNS];
    let [tools, disposed] = [[] as Tool[], false];

    async function connected<T>(work: (connection: Connection, close: () => Promise<void>) => Promise<T>): Promise<T> {
      if (disposed) throw new Error('the env has been stopped');
      const connection = new Connection(options, grpo.env_timeout);
      const close = (): Promise<void> => connection.close().finally(() => open.delete(connection));
      open.add(connection);
      return work(connection, close).catch(async (error: unknown) => {
        await close();
        throw error;
      });
    }

    return {
      observes: ['messages', 'tools'],
      actions: ['tools'],
      maxParallel: options.max_parallel,
      start: () =>
        connected(async (connection, close) => {
          await connection.open({});
          tools = offered(await connection.tools(), options);
          await close();
        }).catch(asInputError),
      async dispose() {
        disposed = true;
        await Promise.all([...open].map((connection) => connection.close()));
      },
      tasks: () =>
        rowSplits(options, (file, bad) => {
          const ifEmpty = `${file} has no rows\n  give it a prompt on each`;
          return readEach(readRows(file, bad.note), bad, ifEmpty, (row) => taskOf(row, file, turns, options));
        }),
      async aliases({ id, data }) {
        const { $example, $files } = data as McpData;
        return Object.keys($files).length > 0 ? [id] : chatAliases($example.messages);
      },
      firstObservation({ data }) {
        const { messages } = (data as McpData).$example;
        return { instruction: lastUserText(messages), messages: messages.map((each) => ({ ...each, content: textOf(each) })), tools };
      },
      reset: ({ data }) => connected(async (connection, close) => ({ ...(await openSession(connection, data as McpData, tools)), close })),
    };
  },
});
