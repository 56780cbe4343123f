// POST /v1/chat/completions. A stream is the finished reply, in the chunks that a live one would have.
import type { Message, MessageCall } from 'recipe-rl';
import { shapes, type JsonObject } from 'recipe-rl/experimental';
import { callOf, contentOf, fieldsOf, refuse, roleOf, toolsOf, type Body, type Reply, type Responder } from './call.js';

const { string, list, record } = shapes;
const object = { type: 'object' };
const REQUEST = record(
  { messages: list(object) },
  {
    ...{ model: string, tools: list(object), stream: { type: 'boolean' }, stream_options: object },
    stop: { type: ['string', 'array'], items: string, maxItems: 16 },
  },
);
const MESSAGE = record(
  { role: string },
  {
    ...{ content: { type: ['string', 'array'] }, name: string, tool_call_id: string, reasoning_content: string },
    tool_calls: list(record({ function: record({ name: string, arguments: string }) }, { id: string })),
  },
);

interface Request {
  readonly messages: readonly JsonObject[];
  readonly model?: string;
  readonly tools?: readonly JsonObject[];
  readonly tool_choice?: unknown;
  readonly functions?: unknown;
  readonly stop?: string | readonly string[];
  readonly n?: unknown;
  readonly stream?: boolean;
  readonly stream_options?: JsonObject;
}

interface GivenMessage extends Pick<Message, 'name' | 'tool_call_id' | 'reasoning_content'> {
  readonly role: string;
  readonly content?: string | readonly unknown[];
  readonly tool_calls?: readonly { readonly id?: string; readonly function: MessageCall }[];
}

function messageOf(given: JsonObject, index: number): Message<string> {
  const path = `messages[${index}]`;
  const { content = '', name, tool_call_id, reasoning_content, tool_calls = [], ...rest } = fieldsOf<GivenMessage>(MESSAGE, given, path);
  const role = roleOf(rest.role, path);
  const calls = tool_calls.map((call, at) => callOf({ ...call.function, id: call.id }, `${path}.tool_calls[${at}].function`));
  return {
    role,
    content: contentOf(content, role, `${path}.content`),
    ...(name && { name }),
    ...(tool_call_id && { tool_call_id }),
    ...(reasoning_content && { reasoning_content }),
    ...(calls.length > 0 && { tool_calls: calls }),
  };
}

function bodyOf(reply: Reply, model: string, { stream, stream_options }: Request): Body {
  const { text, reasoning, calls, promptTokens, replyTokens } = reply;
  const head = { id: `chatcmpl-${reply.id}`, created: Math.floor(Date.now() / 1000), model };
  const usage = { prompt_tokens: promptTokens, completion_tokens: replyTokens, total_tokens: promptTokens + replyTokens };
  const finish_reason = reply.isCut ? 'length' : calls.length > 0 ? 'tool_calls' : 'stop';
  const tool_calls = calls.map(({ id, ...call }) => ({ id, type: 'function', function: call }));
  const content = text === '' && calls.length > 0 ? null : text;
  if (!stream) {
    const extras = { ...(reasoning && { reasoning_content: reasoning }), ...(calls.length > 0 && { tool_calls }) };
    const choices = [{ index: 0, message: { role: 'assistant', content, refusal: null, ...extras }, logprobs: null, finish_reason }];
    return { json: { ...head, object: 'chat.completion', choices, usage } };
  }
  const deltas = [
    { role: 'assistant', content: content === null ? null : '' },
    ...(reasoning ? [{ reasoning_content: reasoning }] : []),
    ...(text ? [{ content: text }] : []),
    ...tool_calls.map((call, index) => ({ tool_calls: [{ index, ...call }] })),
  ];
  const chunks = [
    ...deltas.map((delta) => ({ choices: [{ index: 0, delta, logprobs: null, finish_reason: null }] })),
    { choices: [{ index: 0, delta: {}, logprobs: null, finish_reason }] },
    ...(stream_options?.include_usage ? [{ choices: [], usage }] : []),
  ];
  return { events: [...chunks.map((chunk) => ({ data: { ...head, object: 'chat.completion.chunk', ...chunk } })), { data: '[DONE]' }] };
}

export async function chatCompletion(given: unknown, responder: Responder): Promise<Body> {
  const request = fieldsOf<Request>(REQUEST, given, '');
  const { messages, tools = [], tool_choice, stop = [], n = 1, model = responder.model } = request;
  if (n !== 1) refuse('n must be 1: make a call for each reply');
  if (request.functions) refuse('functions is not served: give them as tools');
  const call = { messages: messages.map(messageOf), tools: toolsOf(tools, tool_choice, (tool) => tool.function) };
  return bodyOf(await responder.reply(call, [stop].flat()), model, request);
}
