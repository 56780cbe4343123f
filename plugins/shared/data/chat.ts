// A chat in a user's row, in the form of OpenAI's and TRL's data sets, or of ShareGPT's.
import pickBy from 'lodash/pickBy.js';
import type { Json, Message, MessagePart, Tool } from 'recipe-rl';
import { isJsonObject, spacedJson, type MessageFields } from 'recipe-rl/experimental';
import { refuseRow } from './fields.js';
import { imageDigest, imageSource, loadImage, type Origin } from './images.js';
import { callsOf } from './tools.js';

type StoredPart = { readonly type: 'text'; readonly text: string } | { readonly type: 'image'; readonly image: string };

/** A message as a task can hold it: an image is a path or a data URL. */
export type StoredMessage = MessageFields & { readonly content: string | readonly StoredPart[] };

type Fields = Readonly<Record<string, Json | undefined>>;

/** Each role, and what ShareGPT's and other data call it. */
const SPEAKERS: Readonly<Record<Message['role'], readonly string[]>> = {
  system: ['system', 'developer'],
  user: ['user', 'human'],
  assistant: ['assistant', 'gpt', 'chatgpt', 'model', 'bot', 'function_call'],
  tool: ['tool', 'observation', 'function', 'function_response', 'ipython'],
};
const ROLES = Object.keys(SPEAKERS) as Message['role'][];
const FORM = 'write a message as {"role": "user", "content": "…"}';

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

/** All of a message but its content, and that as it is written. Null and empty fields are padding. */
function fieldsOf(message: Json, tools: readonly Tool[], origin: Origin, where: string): [MessageFields, content: Json] {
  const given = (isJsonObject(message) ? pickBy(message, (value) => value !== null) : {}) as Fields;
  const speaker = String(given.role ?? given.from).toLowerCase();
  const role = ROLES.find((each) => SPEAKERS[each].includes(speaker));
  if (!role) return refuseRow(origin, `${where} has no role of ${ROLES.join(', ')}`, FORM);
  const written = given.content ?? given.value;
  const isCall = speaker === 'function_call';
  const calls = callsOf((isCall ? written : (given.tool_calls ?? given.function_call)) || [], tools, origin, `${where}.tool_calls`);
  const reasoning_content = given.reasoning_content || given.thinking || given.reasoning;
  const texts = { reasoning_content, name: given.name, tool_call_id: given.tool_call_id };
  const fields: MessageFields = {
    role,
    ...pickBy(texts, (text) => typeof text === 'string' && text !== ''),
    ...(calls.length > 0 && { tool_calls: calls }),
    ...(given.prefix === true && { prefix: true }),
  };
  const isParts = Array.isArray(written) && written.every((part) => isJsonObject(part) && typeof part.type === 'string');
  if (role === 'tool' && written !== undefined && typeof written !== 'string' && !isParts) return [fields, spacedJson(written)];
  return [fields, isCall ? '' : (written ?? (fields.tool_calls || fields.reasoning_content ? '' : null))];
}

/** Each of `images` fills the next image part that names none. Those that are left open the first user message. */
export function storedMessages(
  given: Json,
  { images = [], tools = [] }: { readonly images?: readonly string[]; readonly tools?: readonly Tool[] },
  origin: Origin,
  field: string,
): StoredMessage[] {
  if (!Array.isArray(given) || given.length === 0) return refuseRow(origin, `${field} is not a list of messages`, FORM);
  const left = [...images];
  const messages = given.map((message: Json, index): StoredMessage => {
    const where = `${field}[${index}]`;
    const [fields, written] = fieldsOf(message, tools, origin, where);
    const content = typeof written === 'string' && fields.role === 'user' && images.length > 0 ? withMarkedImages(written) : written;
    if (typeof content === 'string') return { ...fields, content };
    if (!Array.isArray(content)) return refuseRow(origin, `${where} has no content`, FORM);
    const parts = content.map((part: Json, at) => partOf(part, left, origin, `${where}.content[${at}]`));
    if (parts.every((part) => part.type === 'text')) return { ...fields, content: parts.map(({ text }) => text).join('') };
    if (fields.role !== 'user') refuseRow(origin, `${where} has an image`, 'put images in user messages');
    return { ...fields, content: parts };
  });
  if (left.length === 0) return messages;

  const first = messages.findIndex(({ role }) => role === 'user');
  if (first < 0) return refuseRow(origin, `has images, but ${field} has no user message`, 'add one');
  const { content } = messages[first]!;
  const parts = typeof content === 'string' ? [{ type: 'text', text: content } as const] : content;
  return messages.with(first, { ...messages[first]!, content: [...left.map((image) => ({ type: 'image', image }) as const), ...parts] });
}

/** A prompt that ends in the assistant's message is continued from there. */
export function withPrefill(messages: readonly StoredMessage[], origin: Origin, field: string): readonly StoredMessage[] {
  const last = messages.at(-1)!;
  if (last.role !== 'assistant') return messages;
  if (messages.length > 1 && !last.tool_calls) return messages.with(-1, { ...last, prefix: true });
  const remedy = 'end it with the question, or with the first words of the reply; env=demonstrations trains on whole chats';
  return refuseRow(origin, `${field} ends with the assistant's ${last.tool_calls ? 'call' : 'message, and has no question'}`, remedy);
}

export function textOf({ content }: StoredMessage): string {
  return typeof content === 'string' ? content : content.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

export function lastUserText(messages: readonly StoredMessage[]): string {
  const last = messages.findLast(({ role }) => role === 'user');
  return last ? textOf(last) : '';
}

export function loadMessages(messages: readonly StoredMessage[]): Promise<Message[]> {
  const load = async (part: StoredPart): Promise<MessagePart> =>
    part.type === 'text' ? part : { ...part, image: await loadImage(part.image) };
  return Promise.all(
    messages.map(async ({ content, ...fields }) => ({
      ...fields,
      content: typeof content === 'string' ? content : await Promise.all(content.map(load)),
    })),
  );
}

/** ChatML, as Qwen's and SmolLM's templates write it. The last turn may be open. */
const CHATML_TURN = /\s*<\|im_start\|>(system|user|assistant)(?:\r?\n|$)((?:(?!<\|im_(?:start|end)\|>)[^])*)(<\|im_end\|>\s*|$)/gy;
const OPENING = /^\s*(<[|｜][^<>\s]+[|｜]>|<s>|<bos>|<start_of_turn>|\[INST\])/;
const ASSISTANT_HEADER = /[|｜>]\s*assistant|\[\/INST\]|<start_of_turn>model/i;

/** The messages of a prompt that has been through a chat template already, and must not go through a second. Else undefined. */
export function renderedChat(text: string, origin: Origin, field: string): Json[] | undefined {
  const opening = OPENING.exec(text)?.[1];
  if (opening === undefined) return undefined;
  const turns = [...text.matchAll(CHATML_TURN)];
  if (turns.map(([whole]) => whole).join('') === text) {
    const isHeader = ([, role, content, end]: RegExpMatchArray): boolean => role === 'assistant' && content === '' && end === '';
    return turns.filter((turn) => !isHeader(turn)).map(([, role, content]) => ({ role: role!, content: content! }));
  }
  if (!ASSISTANT_HEADER.test(text)) return undefined;
  const finding = `${field} has been through a chat template already: it starts with the special token ${opening}`;
  return refuseRow(origin, finding, "give the question alone, or a list of messages; the model's own template is applied to it");
}

/** Letter case and white space make no other question. */
export function questionAlias(text: string, images: readonly string[] = []): string {
  return JSON.stringify([text.normalize('NFKC').toLowerCase().split(/\s+/).filter(Boolean).join(' '), ...images]);
}

/**
 * The aliases by which one question is known in a data set, in demonstrations of it, and under another system prompt: those of the
 * whole prompt, of what the user says in it, and of each of `others`, all with the prompt's images.
 */
export async function chatAliases(messages: readonly StoredMessage[], ...others: string[]): Promise<string[]> {
  const parts = messages.flatMap(({ content }) => (typeof content === 'string' ? [] : content));
  // An image that cannot be read is named when the tasks are checked.
  const images = await Promise.all(parts.flatMap((part) => (part.type === 'image' ? imageDigest(part.image).catch(() => part.image) : [])));
  const texts = [messages, messages.filter(({ role }) => role === 'user')].map((some) => some.map(textOf).join('\n'));
  return [...new Set([...texts, ...others])].map((text) => questionAlias(text, images));
}
