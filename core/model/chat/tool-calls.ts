// Tool calls in a reply's text, in the forms of Hermes, Qwen's XML and Llama. A model's form is found by having its template write a
// call, and seeing which reader gets it back.
import { isDeepStrictEqual } from 'node:util';
import get from 'lodash/get.js';
import { attempt } from '../../base/errors.js';
import { isJsonObject, type Json } from '../../base/json.js';
import type { ReplySyntax, Tool, ToolCall } from './messages.js';
import { fromPython, JSON_STRING, loads, spacedJson } from './python-json.js';
import { splitReasoning, THINK_END } from './reasoning.js';

/** `start` is where the first call begins. Undefined when any call is malformed. `mayReason`: the text may begin inside reasoning. */
type CallReader = (text: string, tools: readonly Tool[], mayReason: boolean) => { calls: ToolCall[]; start: number } | undefined;

const parsed = (source: string): Json | undefined => attempt(() => fromPython(loads(source)));

function callIn(call: Json | undefined, field: string): ToolCall | undefined {
  if (!isJsonObject(call) || typeof call.name !== 'string' || call[field] === undefined) return undefined;
  return { name: call.name, arguments: call[field] as Json };
}

/** Calls that each follow a <tool_call> tag. `block` is sticky, and matches the rest of one. */
function tagged(block: RegExp, callOf: (match: RegExpExecArray, tools: readonly Tool[]) => ToolCall | undefined): CallReader {
  return (text, tools, mayReason) => {
    const tags = /<tool_call>|<think>[^]*?<\/think>|<\/think>/g;
    let found: { readonly call?: ToolCall; readonly start: number }[] = [];
    for (let tag = tags.exec(text); tag; tag = tags.exec(text)) {
      if (tag[0] === THINK_END && mayReason) found = [];
      if (tag[0] !== '<tool_call>') {
        mayReason = false;
        continue;
      }
      block.lastIndex = tags.lastIndex;
      const match = block.exec(text);
      found.push({ call: match ? callOf(match, tools) : undefined, start: tag.index });
      if (match) tags.lastIndex = block.lastIndex;
    }
    const calls = found.map(({ call }) => call);
    return calls.every((call) => call !== undefined) ? { calls, start: found[0]?.start ?? 0 } : undefined;
  };
}

/** A tag within a string ends nothing. As in vLLM's parser, the last call may be left open. */
const readHermes = tagged(new RegExp(`((?:${JSON_STRING}|[^"<])*)(?:</tool_call>|$)`, 'y'), ([, json]) =>
  callIn(parsed(json!), 'arguments'),
);

/** The JSON types that a schema allows. None where it does not say. */
function typesOf(schema: unknown): unknown[] {
  if (!isJsonObject(schema)) return [];
  const listed = [schema.enum ?? [], schema.const ?? []].flat().map(typeOf);
  return [...[schema.type ?? listed].flat(), ...[schema.anyOf ?? schema.oneOf ?? []].flat().flatMap(typesOf)];
}

function typeOf(value: unknown): string {
  return value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
}

const PYTHON_WORDS = new Map([['True', 'true'], ['False', 'false'], ['None', 'null']]);

/** A string is written bare, so only the tool's schema tells 7 from "7". */
function parameterOf(text: string, schema: unknown): Json {
  const value = parsed(PYTHON_WORDS.get(text.trim()) ?? text);
  const types = typesOf(schema).map((type) => (type === 'integer' ? 'number' : type));
  if (value === undefined || typeof value === 'string') return text;
  return types.includes('string') && !types.includes(typeOf(value)) ? text : value;
}

/** A value ends at a closing tag only if the call's structure goes on from there. */
const NEXT = String.raw`\s*(?:<parameter=|</function>\s*(?:</tool_call>|$))`;
const PARAMETER = String.raw`\s*<parameter=([^>\n]+)>(?:\n|(?!\n))((?:(?!\n?</parameter>${NEXT})[^])*)\n?</parameter>`;

/** Qwen3.5's and Qwen3-Coder's form: <tool_call><function=name><parameter=key>value</parameter></function></tool_call>. */
const readXml = tagged(
  new RegExp(String.raw`\s*<function=([^>\n]+)>((?:${PARAMETER})*)\s*</function>\s*(?:</tool_call>|$)`, 'y'),
  ([, name, parameters], tools) => {
    const properties = tools.find((tool) => tool.name === name)?.parameters?.properties;
    const given = [...`${parameters}</function>`.matchAll(new RegExp(PARAMETER, 'gy'))];
    return { name: name!, arguments: Object.fromEntries(given.map(([, key, text]) => [key, parameterOf(text!, get(properties, [key!]))])) };
  },
);

const STRING_OR_SEMICOLON = new RegExp(`${JSON_STRING}|;`, 'g');

/** Llama 3.1's form: the whole reply is {"name": …, "parameters": …}, or several between semicolons. Other JSON is an answer. */
const readLlama: CallReader = (text) => {
  const json = text.replace(/^\s*<\|python_tag\|>/, '').replace(/;\s*$/, '');
  const items = parsed(`[${json.replace(STRING_OR_SEMICOLON, (token) => (token === ';' ? ',' : token))}]`) as Json[] | undefined;
  const calls = items?.map((item) => callIn(item, 'parameters') ?? callIn(item, 'arguments'));
  if (calls?.every((call) => call !== undefined)) return { calls, start: 0 };
  const isAttempt = calls ? calls.some(Boolean) : /^\s*\{\s*"(name"|type": *"function")/.test(json);
  return isAttempt || text.trimStart().startsWith('<|python_tag|>') ? undefined : { calls: [], start: 0 };
};

export const PROBE_CALL = { name: 'probe_tool', arguments: { probe_key: 'probe value' } } as const;

/** The reader that gets `PROBE_CALL` back from what a template made of it. */
export function readerOf(probe: string): CallReader | undefined {
  return [readHermes, readXml, readLlama].find((read) => isDeepStrictEqual(read(probe, [], false)?.calls, [PROBE_CALL]));
}

/** `isThinking`: the prompt has opened the reasoning. */
export function readingCalls(reader: CallReader = readHermes, isThinking: boolean = false): ReplySyntax['readCalls'] {
  return (reply, tools) => {
    const { reasoning, answer } = splitReasoning(reply, isThinking);
    // A call in reasoning that is never closed is neither made, nor is the reply an answer.
    if (!reply.includes(THINK_END) && reader(reasoning, tools, false)?.calls.length !== 0) return undefined;
    const found = reader(answer, tools, answer === reply);
    if (!found) return undefined;
    const { calls, start } = found;
    return { calls, text: calls.length === 0 ? reply : reply.slice(0, reply.length - answer.length + start).trimEnd() };
  };
}

/** For a model whose template is not known here. */
export const HERMES: ReplySyntax = { answerOf: (reply) => reply, readCalls: readingCalls(), writeCalls: formatToolCalls };

/**
 * The Hermes form, which Qwen's templates ask for: <tool_call>{"name": …, "arguments": …}</tool_call>. It also serves where no template
 * writes calls: for a model whose template ignores them, and for those that a server has parsed.
 */
export function formatToolCalls(calls: readonly { readonly name: string; readonly arguments: unknown }[], text = ''): string {
  const blocks = calls.map((call) => `<tool_call>\n${spacedJson({ name: call.name, arguments: call.arguments })}\n</tool_call>`);
  return (text === '' ? blocks : [text, ...blocks]).join('\n');
}
