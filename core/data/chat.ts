// A chat in a user's row, in the form of OpenAI's and TRL's data sets.
import { formatToolCalls } from '../chat/hermes.js';
import type { Message, MessagePart, Tool } from '../chat/types.js';
import { isJsonObject } from '../hub/folder.js';
import type { Json, ToolCall } from '../train/types.js';
import { refuseRow } from './fields.js';
import { imageSource, loadImage, type Origin } from './images.js';

type StoredPart = { readonly type: 'text'; readonly text: string } | { readonly type: 'image'; readonly image: string };

/** A message as a task can hold it: an image is a path or a data URL. */
export type StoredMessage = { readonly role: Message['role']; readonly content: string | readonly StoredPart[] };

const ROLES: readonly Json[] = ['system', 'user', 'assistant', 'tool'];
const FORM = 'write a message as {"role": "user", "content": "…"}';

/** A table's cell, and OpenAI's `arguments`, hold JSON as text. */
export function unpacked(value: Json | undefined): Json | undefined {
  try {
    return typeof value === 'string' ? (JSON.parse(value) as Json) : value;
  } catch {
    return value;
  }
}

function callsOf(calls: Json, origin: Origin, where: string): ToolCall[] {
  return [calls].flat().map((each, index) => {
    const call = isJsonObject(each) ? (each.function ?? each) : undefined;
    const values = isJsonObject(call) ? unpacked(call.arguments as Json) : undefined;
    if (isJsonObject(call) && typeof call.name === 'string' && isJsonObject(values)) return { name: call.name, arguments: values as Json };
    return refuseRow(origin, `${where}.tool_calls[${index}] is not a call`, 'write it as {"name": "…", "arguments": {…}}');
  });
}

function partOf(part: Json, images: string[], origin: Origin, where: string): StoredPart {
  if (isJsonObject(part) && part.type === 'text' && typeof part.text === 'string') return { type: 'text', text: part.text };
  if (!isJsonObject(part) || (part.type !== 'image' && part.type !== 'image_url')) {
    return refuseRow(origin, `${where} is neither text nor an image`, 'write {"type": "text", "text": …} or {"type": "image", "image": …}');
  }
  const own = (part.image ?? part.image_url ?? part.path ?? part.url) as Json | undefined;
  const image = own == null ? images.shift() : imageSource(own, origin, where);
  return { type: 'image', image: image ?? refuseRow(origin, `${where} names no image`, "give it a path, or add one to the row's images") };
}

/** verl's and LLaMA-Factory's data mark an image's place in the text. */
function withMarkedImages(text: string): Json {
  const pieces = text.split(/(<image>)/).filter((piece) => piece !== '');
  return pieces.map((piece): Json => (piece === '<image>' ? { type: 'image' } : { type: 'text', text: piece }));
}

/** Each of `images` fills the next image part that names none. Those that are left open the first user message. */
export function storedMessages(given: Json, images: readonly string[], origin: Origin, field: string): StoredMessage[] {
  if (!Array.isArray(given) || given.length === 0) return refuseRow(origin, `${field} is not a list of messages`, FORM);
  const left = [...images];
  const messages = given.map((message: Json, index): StoredMessage => {
    const where = `${field}[${index}]`;
    if (!isJsonObject(message) || !ROLES.includes(message.role as Json)) {
      return refuseRow(origin, `${where} has no role of ${ROLES.join(', ')}`, FORM);
    }
    const role = message.role as Message['role'];
    const calls = message.tool_calls == null ? [] : callsOf(message.tool_calls as Json, origin, where);
    const written = (message.content ?? (calls.length > 0 ? '' : null)) as Json;
    const content = typeof written === 'string' && role === 'user' && images.length > 0 ? withMarkedImages(written) : written;
    if (typeof content === 'string') return { role, content: formatToolCalls(calls, content) };
    if (!Array.isArray(content)) return refuseRow(origin, `${where} has no content`, FORM);
    const parts = content.map((part: Json, at) => partOf(part, left, origin, `${where}.content[${at}]`));
    if (parts.every((part) => part.type === 'text'))
      return { role, content: formatToolCalls(calls, parts.map(({ text }) => text).join('')) };
    return role === 'user' ? { role, content: parts } : refuseRow(origin, `${where} has an image`, 'put images in user messages');
  });
  if (left.length === 0) return messages;

  const first = messages.findIndex(({ role }) => role === 'user');
  if (first < 0) return refuseRow(origin, `has images, but ${field} has no user message`, 'add one');
  const { content } = messages[first]!;
  const parts = typeof content === 'string' ? [{ type: 'text', text: content } as const] : content;
  return messages.with(first, { role: 'user', content: [...left.map((image) => ({ type: 'image', image }) as const), ...parts] });
}

export function toolsOf(given: Json, origin: Origin): Tool[] {
  return [unpacked(given)].flat().map((each, index) => {
    const tool = isJsonObject(each) ? (each.function ?? each) : undefined;
    if (!isJsonObject(tool) || typeof tool.name !== 'string') {
      return refuseRow(origin, `tools[${index}] has no name`, 'write it as {"name": "…", "description": "…", "parameters": {…}}');
    }
    return {
      name: tool.name,
      description: String(tool.description ?? ''),
      parameters: isJsonObject(tool.parameters) ? tool.parameters : {},
    };
  });
}

export function textOf({ content }: StoredMessage): string {
  return typeof content === 'string' ? content : content.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

export function lastUserText(messages: readonly StoredMessage[]): string {
  return (
    messages
      .filter(({ role }) => role === 'user')
      .map(textOf)
      .at(-1) ?? ''
  );
}

export function loadMessages(messages: readonly StoredMessage[]): Promise<Message[]> {
  const load = async (part: StoredPart): Promise<MessagePart> =>
    part.type === 'text' ? part : { ...part, image: await loadImage(part.image) };
  return Promise.all(
    messages.map(async ({ role, content }) => ({
      role,
      content: typeof content === 'string' ? content : await Promise.all(content.map(load)),
    })),
  );
}
