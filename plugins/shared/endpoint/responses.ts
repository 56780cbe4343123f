// POST /v1/responses. Earlier responses and their items are kept in memory, since clients refer to them by id: the Vercel AI SDK does so
// by default. A stream is the finished response, in the events that a live one would have.
import type { Message } from 'recipe-rl';
import { shapes, type JsonObject } from 'recipe-rl/experimental';
import { ApiError, callOf, contentOf, fieldsOf, LIMITS, refuse, roleOf, toolsOf, type Body, type Reply, type Responder } from './call.js';

const { string, list, record } = shapes;
const [object, content] = [{ type: 'object' }, { type: ['string', 'array'] }];
const REQUEST = record(
  { input: { type: ['string', 'array'], items: object } },
  { model: string, instructions: string, previous_response_id: string, tools: list(object), stream: { type: 'boolean' } },
);
const MESSAGE = record({ role: string, content });
const CALL = record({ call_id: string, name: string, arguments: string });
const OUTPUT = record({ call_id: string, output: content });
const REFERENCE = record({ id: string });
/** They stand for state on OpenAI's side, without which the model would get another prompt than the client means. */
const UNSERVED = ['conversation', 'prompt', 'background'];

interface Request extends JsonObject {
  readonly input: string | readonly JsonObject[];
  readonly model?: string;
  readonly instructions?: string;
  readonly previous_response_id?: string;
  readonly tools?: readonly JsonObject[];
}

type Content = string | readonly unknown[];
type Part = { readonly type: string; readonly text: string };
type Item = { readonly type: string; readonly id: string; readonly content?: readonly Part[]; readonly arguments?: string } & JsonObject;
type Event = { readonly type: string } & JsonObject;

function recalled<T>({ stored }: Responder, id: string, code: string): T {
  const text = stored.get(id);
  if (text === undefined) throw new ApiError(400, code, `${id.slice(0, 100)} is not kept here: send the whole chat as input`);
  return JSON.parse(text) as T;
}

/** A reply's text and its calls are items of their own, and one message to a chat template. */
function messagesOf(items: readonly JsonObject[]): Message<string>[] {
  const messages: Message<string>[] = [];
  for (const [index, item] of items.entries()) {
    const [path, type] = [`input[${index}]`, item.type ?? 'message'];
    if (type === 'message') {
      const given = fieldsOf<{ role: string; content: Content }>(MESSAGE, item, path);
      const role = roleOf(given.role, path);
      messages.push({ role, content: contentOf(given.content, role, `${path}.content`) });
    } else if (type === 'function_call') {
      const { call_id: id, ...call } = fieldsOf<{ call_id: string; name: string; arguments: string }>(CALL, item, path);
      const opened: Message<string> = messages.at(-1)?.role === 'assistant' ? messages.pop()! : { role: 'assistant', content: '' };
      messages.push({ ...opened, tool_calls: [...(opened.tool_calls ?? []), callOf({ ...call, id }, path)] });
    } else if (type === 'function_call_output') {
      const { call_id, output } = fieldsOf<{ call_id: string; output: Content }>(OUTPUT, item, path);
      messages.push({ role: 'tool', content: contentOf(output, 'tool', `${path}.output`), tool_call_id: call_id });
    } else if (type !== 'reasoning') {
      refuse(`${path}.type must be message, function_call, function_call_output, reasoning or item_reference`);
    }
  }
  return messages;
}

function outputOf({ id, text, reasoning, calls, isCut }: Reply): Item[] {
  const thought = { type: 'reasoning', id: `rs_${id}`, summary: [], content: [{ type: 'reasoning_text', text: reasoning }] };
  const parts = [{ type: 'output_text', text, annotations: [], logprobs: [] }];
  const message = { type: 'message', id: `msg_${id}`, role: 'assistant', status: isCut ? 'incomplete' : 'completed', content: parts };
  return [
    ...(reasoning ? [thought] : []),
    ...(text || calls.length === 0 ? [message] : []),
    ...calls.map((call, at) => ({ ...call, type: 'function_call', id: `fc_${id}_${at}`, call_id: call.id, status: 'completed' })),
  ];
}

function eventsOf(item: Item, output_index: number): Event[] {
  const [place, part] = [{ item_id: item.id, output_index }, item.content?.[0]];
  const inPart = { ...place, content_index: 0 };
  const filling: Event[] = part
    ? [
        { type: 'response.content_part.added', ...inPart, part: { ...part, text: '' } },
        { type: `response.${part.type}.delta`, ...inPart, delta: part.text, logprobs: [] },
        { type: `response.${part.type}.done`, ...inPart, text: part.text, logprobs: [] },
        { type: 'response.content_part.done', ...inPart, part },
      ]
    : [
        { type: 'response.function_call_arguments.delta', ...place, delta: item.arguments },
        { type: 'response.function_call_arguments.done', ...place, name: item.name, arguments: item.arguments },
      ];
  const empty = { ...item, status: 'in_progress', ...(part ? { content: [] } : { arguments: '' }) };
  return [
    { type: 'response.output_item.added', output_index, item: empty },
    ...filling,
    { type: 'response.output_item.done', output_index, item },
  ];
}

function bodyOf(reply: Reply, output: readonly Item[], model: string, request: Request): Body {
  const { instructions = null, previous_response_id = null, tools = [], tool_choice = 'auto' } = request;
  const { promptTokens: input_tokens, replyTokens: output_tokens, isCut } = reply;
  const begun = {
    ...{ id: `resp_${reply.id}`, object: 'response', created_at: Math.floor(Date.now() / 1000), model, status: 'in_progress' },
    ...{ instructions, previous_response_id, tools, tool_choice, parallel_tool_calls: true, metadata: {}, temperature: null, top_p: null },
    ...{ output: [], error: null, incomplete_details: null, usage: null },
  };
  const details = { input_tokens_details: { cached_tokens: 0, cache_write_tokens: 0 }, output_tokens_details: { reasoning_tokens: 0 } };
  const response = {
    ...begun,
    ...(isCut ? { status: 'incomplete', incomplete_details: { reason: 'max_output_tokens' } } : { status: 'completed' }),
    output,
    usage: { input_tokens, output_tokens, total_tokens: input_tokens + output_tokens, ...details },
  };
  if (!request.stream) return { json: response };
  const events = [
    { type: 'response.created', response: begun },
    { type: 'response.in_progress', response: begun },
    ...output.flatMap(eventsOf),
    { type: `response.${response.status}`, response },
  ];
  return { events: events.map((event, sequence_number) => ({ event: event.type, data: { ...event, sequence_number } })) };
}

export async function response(given: unknown, responder: Responder): Promise<Body> {
  const request = fieldsOf<Request>(REQUEST, given, '');
  const { input, instructions, previous_response_id: previous, tools = [], model = responder.model } = request;
  for (const name of UNSERVED) if (request[name]) refuse(`${name} is not served: send the chat as input, or use previous_response_id`);
  const own = typeof input === 'string' ? [{ role: 'user', content: input }] : input;
  if (own.length > LIMITS.messages) {
    throw new ApiError(413, 'request_too_large', `the call has ${own.length} items, above the limit of ${LIMITS.messages}`);
  }
  const resolved = own.map((item: JsonObject, at) =>
    item.type === 'item_reference' ? recalled<Item>(responder, fieldsOf<Item>(REFERENCE, item, `input[${at}]`).id, 'item_not_found') : item,
  );
  const earlier = previous === undefined ? [] : [recalled<Item[]>(responder, previous, 'previous_response_not_found')].flat();
  const system = instructions ? [{ role: 'system', content: instructions } as const] : [];
  const items = [...earlier, ...resolved];
  const call = { messages: [...system, ...messagesOf(items)], tools: toolsOf(tools, request.tool_choice, (tool) => tool) };

  const reply = await responder.reply(call);
  const output = outputOf(reply);
  if (request.store !== false) {
    responder.stored.set(`resp_${reply.id}`, JSON.stringify([...items, ...output]));
    for (const item of output) responder.stored.set(item.id, JSON.stringify(item));
  }
  return bodyOf(reply, output, model, request);
}
