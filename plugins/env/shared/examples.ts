// A dataset's row as a task: its prompt, images, tools and answers, and an id that follows from the prompt.
import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import omit from 'lodash/omit.js';
import { InputError, messageOf, type Json, type Task, type Tool } from 'recipe-rl';
import { fieldOf, readRows, refuseRow, type BadRows, type Row } from 'recipe-rl/env';
import { isJsonObject } from 'recipe-rl/experimental';
import { extract, patternOf, type Answer } from 'recipe-rl/plugins/shared/data/answers.js';
import { chatAliases, renderedChat, storedMessages, withPrefill, type StoredMessage } from 'recipe-rl/plugins/shared/data/chat.js';
import { asWritten, listField, listIn, textOfValue, unpadded, valueAt } from 'recipe-rl/plugins/shared/data/fields.js';
import { imageDigest, imageSources, type Origin } from 'recipe-rl/plugins/shared/data/images.js';
import { toolsIn, unpacked, withExactTools, type StoredTool } from 'recipe-rl/plugins/shared/data/tools.js';
import type { DatasetOptions } from 'recipe-rl/schemas';
import { readEach } from './read-each.js';

export type Example = {
  readonly messages: readonly StoredMessage[];
  readonly tools?: readonly StoredTool[];
  readonly answers: readonly Answer[];
  /** The first answer as the file has it, before `answer_pattern`: what supervised training teaches. */
  readonly demonstration: string | null;
};

/** A task's data is its row, so that rewards and `recipe eval --by` find the row's fields there. */
export type ExampleData = { readonly $example: Example };

/** `{{` and `}}` stand for one brace, as in Python. */
const PLACEHOLDER = /\{\{|\}\}|\{([\p{L}_][\p{L}\p{N}_. -]*)\}/gu;

function shown(value: Json): string {
  return typeof value === 'string' ? value.trim() : JSON.stringify(value);
}

/** The prompt as text, or as a list of messages. `spaced` decides what is left of the white space around a text. */
function promptOf(row: Row, { prompt_field: field, template }: DatasetOptions, spaced: (text: string) => string): Json {
  const filling = (whole: string, name?: string): string => {
    const value = name === undefined ? whole[0]! : fieldOf(row, name)[1];
    return typeof value === 'string' ? spaced(value) : shown(value);
  };
  const prompt = template === null ? fieldOf(row, field)[1] : template.replace(PLACEHOLDER, filling);
  const list = template === null && (typeof prompt !== 'string' || /^\s*\[\s*\{/.test(prompt)) ? listIn(prompt, row, field) : undefined;
  if (Array.isArray(list) && list.some(isJsonObject)) return unpacked(prompt) === prompt ? list : unpacked(prompt)!;
  const text = textOfValue(prompt, row, field);
  // YAML's block style ends a template with a line break that nobody meant.
  return typeof prompt !== 'string' ? text : template === null ? spaced(prompt) : spaced(prompt).trimEnd();
}

function messagesOf(prompt: Json, shownToo: { images: string[]; tools: Tool[] }, origin: Origin, field: string): readonly StoredMessage[] {
  const chat = typeof prompt === 'string' ? [{ role: 'user', content: prompt }] : (prompt as Json[]);
  const text = chat.length === 1 && isJsonObject(chat[0]) ? chat[0].content : undefined;
  const rendered = typeof text === 'string' ? renderedChat(text, origin, field) : undefined;
  return withPrefill(storedMessages(rendered ?? chat, shownToo, origin, field), origin, field);
}

function answersIn(row: Row, { answer_field: field, answer_pattern }: DatasetOptions): Pick<Example, 'answers' | 'demonstration'> {
  if (field === null) return { answers: [], demonstration: null };
  // TRL's `completion` is a list of one message.
  const [message, ...others] = [unpacked(valueAt(row, field))].flat();
  const isReply = others.length === 0 && isJsonObject(message) && message.role === 'assistant' && typeof message.content === 'string';
  const items = isReply ? [message.content as string] : listField(row, field)[1];
  const whole = items.map((item): Answer => {
    if (typeof item === 'number' && !Number.isInteger(item)) return item;
    const text = typeof item === 'boolean' ? String(item) : textOfValue(item, row, field);
    return typeof item === 'string' ? unpadded(item) : text;
  });
  const demonstration = typeof items[0] === 'string' ? asWritten(items[0], row) : String(whole[0]);
  const cut = (answer: Answer): Answer =>
    extract(String(answer), patternOf(answer_pattern!)) ||
    refuseRow(row, `env.answer_pattern finds nothing in ${field}`, `it ends with ${JSON.stringify(String(answer).slice(-60))}`);
  return { answers: answer_pattern === null ? whole : whole.map(cut), demonstration };
}

/** A digest of the prompt, so a prompt that stands in both splits is noticed. An image counts by its bytes, since its path can change. */
async function idOf(messages: readonly StoredMessage[], tools: readonly Tool[]): Promise<string> {
  const parts = messages.flatMap(({ content }) => (typeof content === 'string' ? [] : content));
  const digests = await Promise.all(parts.flatMap((part) => (part.type === 'image' ? [imageDigest(part.image)] : [])));
  const text = JSON.stringify(messages, (key, value: unknown) => (key === 'image' ? digests.shift() : value));
  return createHash('sha256').update(tools.length > 0 ? text + JSON.stringify(tools) : text).digest('hex').slice(0, 16);
}

/** With a template, the fields that fill it are the question, whatever words stand around them. */
export function aliasesOf({ data }: Task, { template }: DatasetOptions): Promise<string[]> {
  const names = [...(template ?? '').matchAll(PLACEHOLDER)].flatMap(([, name]) => name ?? []);
  const fields = names.map((name) => shown(valueAt({ value: data as Row['value'] }, name) ?? ''));
  return chatAliases((data as ExampleData).$example.messages, ...(names.length > 0 ? [fields.join('\n')] : []));
}

export async function exampleTask(row: Row, file: string, options: DatasetOptions): Promise<Task> {
  const { prompt_field: field, image_field: pictures } = options;
  const [origin, exact] = [{ place: row.place, file }, withExactTools(row)];
  const images = pictures === null ? [] : imageSources(listIn(valueAt(row, pictures) ?? null, row, pictures), origin, pictures);
  const tools = toolsIn(exact, origin);
  const chatWith = (spaced: (text: string) => string): readonly StoredMessage[] =>
    messagesOf(promptOf(options.template === null ? exact : row, options, spaced), { images, tools }, origin, field);
  const messages = chatWith((text) => asWritten(text, row));
  const $example: Example = { messages, ...(tools.length > 0 && { tools }), ...answersIn(row, options) };
  const { prefix, content } = messages.at(-1)!;
  if (prefix && [$example.demonstration, ...$example.answers].some((answer) => String(answer).trim() === String(content).trim())) {
    refuseRow(row, `${field} ends with the assistant's answer`, 'end it with the question; env=demonstrations trains on whole chats');
  }
  // White space around a prompt makes no other task, and moves no row to another split.
  const id = await idOf(chatWith((text) => text.trim()), tools).catch((error: unknown) => {
    throw new InputError(`${row.place}  ${messageOf(error)}`);
  });
  const tags = Object.fromEntries(options.tag_fields.map((field) => [field, shown(fieldOf(row, field)[1])]));
  // Without its folder, so that a file that has moved gives the same tasks.
  const place = basename(file) + row.place.slice(file.length);
  const fields = omit(row.value, Object.keys(row.value).find((name) => name.toLowerCase() === pictures?.toLowerCase()) ?? pictures ?? []);
  return { id, place, template: 'row', maxSteps: 1, tags, data: { ...fields, $example } };
}

export async function readExamples(file: string, options: DatasetOptions, bad: BadRows): Promise<Task[]> {
  const [before, ifEmpty] = [bad.lines.length, `${file} has no rows\n  give it a prompt and an answer on each`];
  const tasks = await readEach(readRows(file, bad.note), bad, ifEmpty, (row) => exampleTask(row, file, options));
  if (bad.lines.length > before) return tasks;
  const isText = ({ data }: Task): boolean => (data as ExampleData).$example.messages.every(({ content }) => typeof content === 'string');
  if (options.image_field === null || !tasks.every(isText)) return tasks;
  return refuseRow({ place: file }, `has no row with an image in ${options.image_field}`, 'check env.image_field');
}
