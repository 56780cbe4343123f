// A NeMo Gym row, which is a request to OpenAI's Responses API, as a task and its first observation.
import { createHash } from 'node:crypto';
import get from 'lodash/get.js';
import { InputError, type Json, type Message, type MessageCall, type Observation, type Task, type Tool } from 'recipe-rl';
import { readEach } from 'recipe-rl/plugins/env/shared/read-each.js';
import type { BadRows, Row } from 'recipe-rl/env';
import { isJsonObject, tryParseJson } from 'recipe-rl/experimental';
import { jsonLinesOf } from 'recipe-rl/plugins/shared/data/json.js';

export type GymRow = Row['value'];
type TextMessage = Message & { readonly content: string };

/** A tool's name is a path on the server, where these are the protocol's own. */
const RESERVED = ['seed_session', 'verify', 'aggregate_metrics', 'mcp'];
const NAME = /^[\w-][\w.-]*$/;
const ROLES = new Map<unknown, Message['role']>([
  ['system', 'system'],
  ['developer', 'system'],
  ['user', 'user'],
  ['assistant', 'assistant'],
]);

class RowFault extends Error {}

function refuse(what: string): never {
  throw new RowFault(what);
}

function textOf(content: unknown, where: string): string {
  if (typeof content === 'string') return content;
  if (!Array.isArray(content)) return refuse(`${where} has no text`);
  const texts = content.map((part) => get(part, 'text') as unknown);
  const other = texts.findIndex((text) => typeof text !== 'string');
  return other < 0 ? texts.join('') : refuse(`${where} has a part of type ${get(content[other], 'type')}, but only text can be shown`);
}

function callOf({ name, arguments: source, call_id: id }: Readonly<Record<string, unknown>>, where: string): MessageCall {
  if (typeof name !== 'string') return refuse(`${where} names no tool`);
  if (typeof source !== 'string' || tryParseJson(source) === undefined) return refuse(`${where}.arguments is not a string of JSON`);
  return { ...(typeof id === 'string' && { id }), name, arguments: source };
}

function messagesOf(input: unknown, instructions: unknown): TextMessage[] {
  const items = typeof input === 'string' ? [{ role: 'user', content: input }] : input;
  if (!Array.isArray(items) || items.length === 0) return refuse('has no responses_create_params.input');
  const messages: TextMessage[] = instructions ? [{ role: 'system', content: textOf(instructions, 'instructions') }] : [];
  // As in Gym's converter, `instructions` and the leading system messages are one message, as are a reply and its calls.
  const add = (message: TextMessage, joins: boolean = false): void => {
    const last = messages.at(-1);
    if (!joins || last?.role !== message.role) return void messages.push(message);
    const calls = message.tool_calls && { tool_calls: [...(last.tool_calls ?? []), ...message.tool_calls] };
    messages[messages.length - 1] = { ...last, content: [last.content, message.content].filter(Boolean).join('\n\n'), ...calls };
  };
  for (const [index, item] of items.entries()) {
    const where = `input[${index}]`;
    if (!isJsonObject(item)) return refuse(`${where} is not an object`);
    const answered = typeof item.call_id === 'string' && { tool_call_id: item.call_id };
    if (item.type === 'function_call') add({ role: 'assistant', content: '', tool_calls: [callOf(item, where)] }, true);
    else if (item.type === 'function_call_output') add({ role: 'tool', content: textOf(item.output, where), ...answered });
    else if ((item.type ?? 'message') !== 'message') refuse(`${where} has the type ${JSON.stringify(item.type)}, which cannot be shown`);
    else {
      const role = ROLES.get(item.role) ?? refuse(`${where} has no role of ${[...ROLES.keys()].join(', ')}`);
      add({ role, content: textOf(item.content, where) }, !!instructions && role === 'system' && messages.length === 1);
    }
  }
  return messages;
}

function toolOf(tool: unknown, index: number): Tool {
  if (!isJsonObject(tool) || tool.type !== 'function' || typeof tool.name !== 'string') {
    return refuse(`tools[${index}] is not of the form {"type": "function", "name": …, "parameters": …}`);
  }
  const { name, description, parameters } = tool;
  if (!NAME.test(name) || RESERVED.includes(name)) refuse(`tools[${index}] cannot be named ${JSON.stringify(name)}`);
  if (parameters != null && !isJsonObject(parameters)) refuse(`tools[${index}].parameters is not an object`);
  return { name, description: textOf(description ?? '', `tools[${index}].description`), parameters: parameters ?? {} };
}

/** What the model is shown of a row. */
export function observationOf({ responses_create_params: params }: GymRow): Observation {
  if (!isJsonObject(params)) return refuse('has no responses_create_params');
  const messages = messagesOf(params.input, params.instructions);
  const tools = params.tools ?? [];
  if (!Array.isArray(tools)) return refuse('responses_create_params.tools is not a list');
  return { instruction: messages.findLast(({ role }) => role === 'user')?.content ?? '', messages, tools: tools.map(toolOf) };
}

/** The server would get another number than the file has, and grade against that. */
function checkIntegers(value: Json, where: string): void {
  if (Number.isInteger(value) && !Number.isSafeInteger(value)) refuse(`${where} is beyond 2^53 and would lose digits; make it a string`);
  if (typeof value === 'object' && value !== null) for (const item of Object.values(value)) checkIntegers(item, where);
}

const agentOf = (row: Row): string => String(get(row.value, 'agent_ref.name') ?? 'gym');

function taskOf(row: Row, first: Row, maxSteps: number): Task {
  const template = agentOf(first);
  try {
    observationOf(row.value);
    for (const [field, value] of Object.entries(row.value)) if (field !== 'responses_create_params') checkIntegers(value, field);
    if (agentOf(row) !== template) refuse(`has another agent_ref than line ${first.line}, but all rows go to one server`);
  } catch (error) {
    if (!(error instanceof RowFault)) throw error;
    throw new InputError(`${row.place}  ${error.message}\n  correct or remove the row; docs/environments/tools.md has its form`);
  }
  const digest = createHash('sha256').update(JSON.stringify(row.value)).digest('hex');
  const task = { id: `${template}-${digest.slice(0, 16)}`, template, maxSteps, data: row.value };
  // Not enumerable, so that the hash of the tasks in a lock file does not depend on it.
  return Object.defineProperty(task, 'place', { value: row.place });
}

export function readTasks(file: string, maxSteps: number, bad: BadRows): Promise<Task[]> {
  let first: Row | undefined;
  const ifEmpty = `${file} holds no rows\n  write one NeMo Gym task on each line`;
  return readEach(jsonLinesOf(file, bad.note), bad, ifEmpty, (row) => taskOf(row, (first ??= row), maxSteps));
}
