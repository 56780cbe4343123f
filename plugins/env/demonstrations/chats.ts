// A row that is a chat: OpenAI's and TRL's `messages`, ShareGPT's `conversations`, a prompt and its completion, or Alpaca's fields.
import type { Json } from 'recipe-rl';
import { fieldOf, refuseRow, type Row } from 'recipe-rl/env';
import { isJsonObject, type Reply } from 'recipe-rl/experimental';
import { lastUserText, renderedChat, storedMessages, textOf, withPrefill, type StoredMessage } from 'recipe-rl/plugins/shared/data/chat.js';
import { asWritten, listIn, textOfValue, valueAt } from 'recipe-rl/plugins/shared/data/fields.js';
import { imageSources, type Origin } from 'recipe-rl/plugins/shared/data/images.js';
import { toolsIn, unpacked } from 'recipe-rl/plugins/shared/data/tools.js';
import type { Demonstration } from './demonstration.js';

const CHATS = ['messages', 'conversations', 'conversation'];
const PROMPTS = ['prompt', 'instruction'];
const COMPLETIONS = ['completion', 'output', 'response'];

/** A message with one of these at 0 or false is context: OpenAI's, ms-swift's, Axolotl's and slime's names. */
const TAUGHT_FLAGS = ['weight', 'loss', 'train', 'training', 'loss_mask', 'step_loss_mask'];

/** The field that holds the replies, all messages as they are written, and how many of them come before that field's. */
type Chat = readonly [field: string, messages: Json, promptLength: number];

/** A chat's demonstration is placed by its message, as `a.jsonl:3 messages[1]`. */
export const isOfChat = (place: string): boolean => place.endsWith(']');

function isContext(message: Json): boolean {
  return isJsonObject(message) && (message.masked === true || TAUGHT_FLAGS.some((flag) => /^(0|false)$/i.test(String(message[flag]))));
}

/** A blank cell is none. */
function optionalText(row: Row, ...names: string[]): string | undefined {
  const name = names.find((each) => String(valueAt(row, each) ?? '').trim() !== '');
  return name && textIn(row, name);
}

function textIn(row: Row, name: string): string {
  const value = fieldOf(row, name)[1];
  const trimmed = textOfValue(typeof value === 'number' || typeof value === 'boolean' ? String(value) : value, row, name);
  return typeof value === 'string' ? asWritten(value, row) : trimmed;
}

/** Undefined for text, though it be JSON: a completion may well be. */
function messagesIn(row: Row, name: string): Json[] | undefined {
  const value = fieldOf(row, name)[1];
  if (typeof value !== 'string') return typeof value === 'object' ? ([value].flat() as Json[]) : undefined;
  const isChat = row.isText && /^\s*\[\s*\{[^]*["'](role|from)["']/.test(value);
  return isChat && listIn(value, row, name) ? (unpacked(value) as Json[]) : undefined;
}

/** Alpaca's `input` follows its instruction on a new line, and its `history` is a list of pairs, as LLaMA-Factory reads them. */
function promptIn(row: Row, field: string, origin: Origin): Json[] {
  const given = messagesIn(row, field);
  if (given) return given;
  const [text, input] = [textIn(row, field), optionalText(row, 'input', 'context')];
  const content = input === undefined || (field === 'prompt' && text.includes(input)) ? text : `${text}\n${input}`;
  const history = unpacked(valueAt(row, 'history') || []);
  const isPair = (pair: Json): boolean => Array.isArray(pair) && pair.length === 2;
  if (!Array.isArray(history) || !history.every(isPair)) {
    refuseRow(row, 'history is not a list of pairs', 'write it as [["question", "reply"]]');
  }
  const earlier = (history as Json[]).flat().map((text, at) => ({ role: at % 2 === 0 ? 'user' : 'assistant', content: text as Json }));
  return [...earlier, ...(renderedChat(content, origin, field) ?? [{ role: 'user', content }])];
}

/** Alpaca data often has a `prompt` too: its other fields in a template, and the output among them. */
function hasDerivedPrompt(row: Row): boolean {
  const [prompt, instruction] = PROMPTS.map((name) => valueAt(row, name));
  if (typeof prompt !== 'string' || typeof instruction !== 'string' || valueAt(row, 'completion') !== undefined) return false;
  return instruction.trim() !== '' && prompt.includes(instruction.trim());
}

function chatIn(row: Row, origin: Origin): Chat {
  const [field, value] = fieldOf(row, 'turns', ...CHATS, ...(hasDerivedPrompt(row) ? ['instruction'] : PROMPTS));
  if (!PROMPTS.includes(field)) return [field, unpacked(value)!, 0];
  const [prompt, [answer]] = [promptIn(row, field, origin), fieldOf(row, ...COMPLETIONS)];
  return [answer, [...prompt, ...(messagesIn(row, answer) ?? [{ role: 'assistant', content: textIn(row, answer) }])], prompt.length];
}

/** A plain reply is its text. */
function responseOf(message: StoredMessage): string | Reply {
  const { reasoning_content, tool_calls } = message;
  const content = textOf(message);
  if (!reasoning_content && !tool_calls) return content;
  return { role: 'assistant', content, ...(reasoning_content && { reasoning_content }), ...(tool_calls && { tool_calls }) };
}

/** Each of the assistant's messages is one demonstration, prompted by all that comes before it. Those in a prompt are context. */
export function ofChat(row: Row, origin: Origin): Demonstration[] {
  const [field, given, promptLength] = chatIn(row, origin);
  const images = imageSources(unpacked(valueAt(row, 'images') || valueAt(row, 'image')), origin, 'images');
  const tools = toolsIn(row, origin);
  const messages = storedMessages(given, { images, tools }, origin, promptLength > 0 ? 'the chat' : field);
  const system = messages[0]!.role === 'system' ? undefined : optionalText(row, 'system', 'system_prompt');
  const opening: StoredMessage[] = system ? [{ role: 'system', content: system }] : [];

  const found = messages.flatMap((message, index): Demonstration[] => {
    if (message.role !== 'assistant' || index < Math.max(1, promptLength) || isContext((given as Json[])[index]!)) return [];
    const [where, response] = [`${field}[${index - promptLength}]`, responseOf(message)];
    if (typeof response === 'string' && response.trim() === '') refuseRow(row, `${where} is an empty reply`, 'fill it in, or remove it');
    const earlier = [...opening, ...messages.slice(0, index)];
    const before = index === promptLength ? withPrefill(earlier, origin, 'the prompt') : earlier;
    const turn = { instruction: lastUserText(before), messages: before, ...(tools.length > 0 && { tools }), response };
    return [{ place: `${row.place} ${where}`, turns: [turn] }];
  });
  return found.length > 0 ? found : refuseRow(row, "has no assistant's message to learn from", 'end the chat with the reply to teach');
}
