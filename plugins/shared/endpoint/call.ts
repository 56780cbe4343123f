// A call to the model and its reply, whichever of OpenAI's two APIs they travel by; the limits on a call; and the API's errors.
import { messageOf, type Image, type Message, type MessageCall, type MessagePart, type Tool } from 'recipe-rl';
import { checkedImage, isJsonObject, shapeFault, tryParseJson, type JsonObject } from 'recipe-rl/experimental';

/** docs/reference/endpoint.md states them. */
export const LIMITS = { bytes: 32 * 2 ** 20, depth: 64, messages: 4096, characters: 2_000_000, images: 64, pixels: 40_000_000 } as const;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function refuse(message: string): never {
  throw new ApiError(400, 'invalid_request', message);
}

/** Agents know this code, and may shorten their chat and call again. */
export function tooLong(tokens: number): ApiError {
  return new ApiError(400, 'context_length_exceeded', `the prompt has ${tokens} tokens, which leaves no room in the context length`);
}

/** A picture is still its URL. */
export interface Call<Picture = string> {
  readonly messages: readonly Message<Picture>[];
  readonly tools: readonly Tool[];
}

export interface Reply {
  /** Among the replies to one key, it tells this one. */
  readonly id: string;
  readonly text: string;
  readonly reasoning: string;
  readonly calls: readonly Required<MessageCall>[];
  /** It ran into the limit on tokens. */
  readonly isCut: boolean;
  readonly promptTokens: number;
  readonly replyTokens: number;
}

/** What goes back: one JSON value, or server-sent events. */
export type Body = { readonly json: object } | { readonly events: readonly { readonly event?: string; readonly data: object | string }[] };

/** What an API is written against: the model, and texts that are kept from call to call. */
export interface Responder {
  readonly model: string;
  reply(call: Call, stop?: readonly string[]): Promise<Reply>;
  readonly stored: { get(id: string): string | undefined; set(id: string, text: string): unknown };
}

/** Clients write an absent field as null. */
export function fieldsOf<T>(shape: object, value: unknown, path: string): T {
  const fields = isJsonObject(value) ? Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null)) : value;
  const fault = shapeFault(shape, fields, path);
  return fault ? refuse(fault) : (fields as T);
}

const ROLES = new Map<string, Message['role']>([
  ['system', 'system'], ['developer', 'system'], ['user', 'user'], ['assistant', 'assistant'], ['tool', 'tool'],
]);

export function roleOf(role: string, path: string): Message['role'] {
  return ROLES.get(role) ?? refuse(`${path}.role must be one of ${[...ROLES.keys()].join(', ')}`);
}

const TEXT_PARTS: readonly unknown[] = ['text', 'input_text', 'output_text', 'refusal'];

function partOf(part: unknown, path: string): MessagePart<string> {
  const { type, text, refusal, image_url: image }: JsonObject = isJsonObject(part) ? part : {};
  const [words, url] = [type === 'refusal' ? refusal : text, isJsonObject(image) ? image.url : image];
  if (TEXT_PARTS.includes(type) && typeof words === 'string') return { type: 'text', text: words };
  if ((type === 'image_url' || type === 'input_image') && typeof url === 'string') return { type: 'image', image: url };
  return refuse(`${path} is neither text nor an image with a URL`);
}

/** Both APIs' parts. */
export function contentOf(given: string | readonly unknown[], role: Message['role'], path: string): Message<string>['content'] {
  if (typeof given === 'string') return given;
  const parts = given.map((part, at) => partOf(part, `${path}[${at}]`));
  if (parts.every((part) => part.type === 'text')) return parts.map(({ text }) => text).join('');
  return role === 'user' ? parts : refuse(`${path} has an image, which only a user's message may have`);
}

/** How deeply a JSON text nests, found without parsing it. */
export function depthOf(json: string): number {
  let [depth, most, isQuoted] = [0, 0, false];
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') isQuoted = !isQuoted;
    else if (isQuoted) at += Number(character === '\\');
    else if (character === '[' || character === '{') most = Math.max(most, ++depth);
    else if (character === ']' || character === '}') depth--;
  }
  return most;
}

export function callOf({ id, name, arguments: given }: MessageCall, path: string): MessageCall {
  const text = given.trim() === '' ? '{}' : given;
  if (depthOf(text) > LIMITS.depth) refuse(`${path}.arguments nests more than ${LIMITS.depth} levels deep`);
  return tryParseJson(text) === undefined ? refuse(`${path}.arguments is not JSON`) : { id, name, arguments: text };
}

const TOOL_SHAPE = {
  type: 'object',
  required: ['name'],
  properties: { name: { type: 'string' }, description: { type: 'string' }, parameters: { type: 'object' } },
};

/** `definitionOf` gives the object that has a tool's name. With `tool_choice: none` the model is shown no tools. */
export function toolsOf(given: readonly JsonObject[], choice: unknown, definitionOf: (tool: JsonObject) => unknown): Tool[] {
  const tools = given.map((tool, at): Tool => {
    if (tool.type !== 'function') refuse(`tools[${at}] is not of type function, and no hosted or custom tool is served`);
    const { name, description = '', parameters } = fieldsOf<Tool>(TOOL_SHAPE, definitionOf(tool), `tools[${at}]`);
    return { name, description, parameters: parameters ?? { type: 'object', properties: {} } };
  });
  return choice === 'none' ? [] : tools;
}

async function imageOf(url: string): Promise<Image> {
  const prefix = /^data:[^,]{0,200};base64,/.exec(url)?.[0] ?? refuse('an image must be a base64 data URL, since nothing is fetched');
  const bytes = Buffer.from(url.slice(prefix.length), 'base64');
  const { default: sharp } = await import('sharp');
  try {
    const { format, width, height } = await sharp(bytes, { limitInputPixels: false }).metadata();
    if (!['png', 'jpeg', 'webp', 'gif'].includes(format)) throw new Error(`it is ${format}, and not PNG, JPEG, WebP or GIF`);
    if (width * height > LIMITS.pixels) throw new Error(`it has ${width} × ${height} pixels, above the limit of ${LIMITS.pixels}`);
    return await checkedImage(bytes);
  } catch (error) {
    return refuse(`an image cannot be read: ${messageOf(error)}`);
  }
}

/** The call with its pictures read. One that is past a limit is refused before any is, and before any text is tokenized. */
export async function loaded({ messages, tools }: Call): Promise<Call<Image>> {
  if (messages.length === 0) refuse('the chat has no message');
  const images = messages.flatMap(({ content }) => (typeof content === 'string' ? [] : content)).filter((part) => 'image' in part).length;
  const withoutImages = JSON.stringify(messages, (key, value: unknown) => (key === 'image' ? '' : value));
  const characters = withoutImages.length + JSON.stringify(tools).length;
  for (const [name, count] of Object.entries({ messages: messages.length, images, characters })) {
    const limit = LIMITS[name as keyof typeof LIMITS];
    if (count > limit) throw new ApiError(413, 'request_too_large', `the call has ${count} ${name}, above the limit of ${limit}`);
  }
  const read: Message[] = [];
  for (const { content, ...fields } of messages) {
    const parts: MessagePart[] = [];
    for (const part of typeof content === 'string' ? [] : content) {
      parts.push(part.type === 'text' ? part : { type: 'image', image: await imageOf(part.image) });
    }
    read.push({ ...fields, content: typeof content === 'string' ? content : parts });
  }
  return { messages: read, tools };
}
