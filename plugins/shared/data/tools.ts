// Tools and calls in a user's row. They stay JSON text, so that the chat template gets every number and key as the file has it.
import type { Json, MessageCall, Tool } from 'recipe-rl';
import { attempt, definitionOf, dumps, fromPython, isJsonObject, loads, toPython, type Value } from 'recipe-rl/experimental';
import { refuseRow, valueAt, type Row } from './fields.js';
import type { Origin } from './images.js';

/** A tool as a task can hold it. */
export type StoredTool = Omit<Tool, 'parameters'> & { readonly parameters: Readonly<Record<string, Json>> };

const isMap = (value: Value | undefined): value is ReadonlyMap<string, Value> => value instanceof Map;

/** A table's cell, and OpenAI's `arguments`, hold JSON as text. Other text stays text. */
export function exact(value: Json | undefined): Value {
  const parsed = typeof value === 'string' ? attempt(() => loads(value)) : toPython(value);
  return parsed === undefined ? (value as string) : parsed;
}

function withToolsAsText(value: Value, key: string = ''): Json {
  if (typeof value !== 'object' || value === null || key === 'content') return fromPython(value);
  if (/^(tools|arguments)$/i.test(key)) return dumps(value);
  if (!isMap(value)) return (value as Value[]).map((item) => withToolsAsText(item));
  return Object.fromEntries([...value].map(([name, item]) => [name, withToolsAsText(item, name)]));
}

/** The value of a cell that may hold JSON as text. The tools and arguments within it stay text. */
export function unpacked(value: Json | undefined): Json | undefined {
  return typeof value === 'string' ? withToolsAsText(exact(value)) : value;
}

/** The row with its tools and its calls' arguments as the text that its file has. `source` is that of the whole row. */
export function withExactTools(row: Row & { readonly source?: string }): Row {
  const value = /"(tools|arguments)"/i.test(row.source ?? '') ? unpacked(row.source) : undefined;
  return isJsonObject(value) ? { ...row, value: value as Row['value'] } : row;
}

/** The keywords of a schema whose value is data, and so may be null. */
const HOLDS_DATA = ['default', 'const', 'enum', 'examples'];

/** A table pads each tool with the other tools' members, as nulls, and so does a JSON file that was exported from one. */
function withoutPadding(value: Value, holdsNames = false): Value {
  if (Array.isArray(value)) return value.map((item: Value) => withoutPadding(item));
  if (!isMap(value)) return value;
  const members = [...value].flatMap(([key, item]): [string, Value][] => {
    if (!holdsNames && HOLDS_DATA.includes(key) && (item !== null || key === 'default' || key === 'const')) return [[key, item]];
    return item === null ? [] : [[key, withoutPadding(item, !holdsNames && key === 'properties')]];
  });
  return new Map(members);
}

function toolOf(given: Value, origin: Origin, where: string): StoredTool {
  // A run's episodes hold tools as this function gave them.
  const recorded = isMap(given) && given.get('definition');
  const entry = withoutPadding(typeof recorded === 'string' ? exact(recorded) : given);
  const whole = isMap(entry) && !entry.has('function') ? toPython({ type: 'function', function: withoutType(entry) }) : entry;
  const fields = isMap(whole) ? fromPython(whole.get('function')!) : undefined;
  if (!isJsonObject(fields) || typeof fields.name !== 'string') {
    return refuseRow(origin, `${where} has no name`, 'write it as {"name": "…", "description": "…", "parameters": {…}}');
  }
  const { name, description, parameters } = fields;
  const tool = { name, description: String(description ?? ''), parameters: isJsonObject(parameters) ? parameters : {} } as StoredTool;
  return dumps(definitionOf(tool)) === dumps(whole) ? tool : { ...tool, definition: dumps(whole) };
}

/** OpenAI's Responses API has the type beside the name. */
function withoutType(tool: ReadonlyMap<string, Value>): Value {
  return new Map([...tool].filter(([key]) => key !== 'type'));
}

/** One tool or a list of them, each of which may be JSON text. */
export function toolsOf(given: Json, origin: Origin): StoredTool[] {
  if (typeof given === 'string' && given.trim() === '') return [];
  const entries = [exact(given) ?? []].flat() as Value[];
  return entries.map((each, index) => toolOf(typeof each === 'string' ? exact(each) : each, origin, `tools[${index}]`));
}

/** A column of that name may also hold plain words, which are no tools. */
export function toolsIn(row: Row, origin: Origin): StoredTool[] {
  const given = valueAt(row, 'tools') ?? [];
  const isDefinition = (each: Json): boolean => isJsonObject(each) || (typeof each === 'string' && /^\s*\[?\s*\{/.test(each));
  return ([unpacked(given)].flat() as Json[]).some(isDefinition) ? toolsOf(given, origin) : [];
}

/** A null that its tool has no parameter for is padding too. */
export function callsOf(given: Json, tools: readonly Tool[], origin: Origin, where: string): MessageCall[] {
  return ([unpacked(given) ?? []].flat() as Json[]).map((each, index) => {
    const call = isJsonObject(each) ? (each.function ?? each) : undefined;
    const values = isJsonObject(call) ? exact(((call.arguments ?? call.parameters) as Json) || {}) : undefined;
    if (!isJsonObject(each) || !isJsonObject(call) || typeof call.name !== 'string' || !isMap(values)) {
      return refuseRow(origin, `${where}[${index}] is not a call`, 'write it as {"name": "…", "arguments": {…}}');
    }
    const known = tools.find(({ name }) => name === call.name)?.parameters.properties;
    const own = [...values].filter(([key, value]) => value !== null || !isJsonObject(known) || Object.hasOwn(known, key));
    return { ...(typeof each.id === 'string' && { id: each.id }), name: call.name, arguments: dumps(new Map(own)) };
  });
}
