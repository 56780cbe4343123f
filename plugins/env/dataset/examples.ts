import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import omit from 'lodash/omit.js';
import { chatAliases } from '../../../core/data/aliases.js';
import type { BadRows } from '../../../core/data/bad-rows.js';
import { storedMessages, type StoredMessage } from '../../../core/data/chat.js';
import { fieldOf, listField, listIn, refuseRow, textOfValue, valueAt } from '../../../core/data/fields.js';
import { imageDigest, imageSources } from '../../../core/data/images.js';
import { extract, patternOf, type Answer } from '../../../core/data/matching.js';
import { readRows, type Row } from '../../../core/data/rows.js';
import { InputError, messageOf } from '../../../core/errors.js';
import { isJsonObject } from '../../../core/hub/folder.js';
import type { Json, Task } from '../../../core/train/types.js';
import type { DatasetOptions } from '../../../schemas/options.js';

export type Example = {
  readonly messages: readonly StoredMessage[];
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

function filled(template: string, row: Row): string {
  return template.replace(PLACEHOLDER, (whole, name?: string) => (name === undefined ? whole[0]! : shown(fieldOf(row, name)[1])));
}

function messagesOf(row: Row, file: string, { prompt_field: field, template, image_field }: DatasetOptions): StoredMessage[] {
  const origin = { place: row.place, file };
  const images = image_field === null ? [] : imageSources(listIn(valueAt(row, image_field) ?? null, row, image_field), origin, image_field);
  const prompt = template === null ? fieldOf(row, field)[1] : filled(template, row);
  const list = template === null && (typeof prompt !== 'string' || /^\s*\[\s*\{/.test(prompt)) ? listIn(prompt, row, field) : undefined;
  const chat = Array.isArray(list) && list.some(isJsonObject) ? list : [{ role: 'user', content: textOfValue(prompt, row, field) }];
  const messages = storedMessages(chat, images, origin, field);
  if (messages.at(-1)!.role !== 'assistant') return messages;
  return refuseRow(row, `${field} ends with the assistant's message`, 'end it with the question; env=demonstrations trains on whole chats');
}

function answersIn(row: Row, { answer_field: field, answer_pattern }: DatasetOptions): Pick<Example, 'answers' | 'demonstration'> {
  if (field === null) return { answers: [], demonstration: null };
  const whole = listField(row, field)[1].map((item): Answer => {
    if (typeof item === 'number' && !Number.isInteger(item)) return item;
    return typeof item === 'boolean' ? String(item) : textOfValue(item, row, field);
  });
  const cut = (answer: Answer): Answer =>
    extract(String(answer), patternOf(answer_pattern!)) ||
    refuseRow(row, `env.answer_pattern finds nothing in ${field}`, `it ends with ${JSON.stringify(String(answer).slice(-60))}`);
  return { answers: answer_pattern === null ? whole : whole.map(cut), demonstration: String(whole[0]) };
}

/** A digest of the prompt, so a prompt that stands in both splits is noticed. An image counts by its bytes, since its path can change. */
async function idOf(messages: readonly StoredMessage[]): Promise<string> {
  const parts = messages.flatMap(({ content }) => (typeof content === 'string' ? [] : content));
  const digests = await Promise.all(parts.flatMap((part) => (part.type === 'image' ? [imageDigest(part.image)] : [])));
  const text = JSON.stringify(messages, (key, value: unknown) => (key === 'image' ? digests.shift() : value));
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

/** With a template, the fields that fill it are the question, whatever words stand around them. */
export function aliasesOf({ data }: Task, { template }: DatasetOptions): Promise<string[]> {
  const names = [...(template ?? '').matchAll(PLACEHOLDER)].flatMap(([, name]) => name ?? []);
  const fields = names.map((name) => shown(valueAt({ value: data as Row['value'], isText: true }, name) ?? ''));
  return chatAliases((data as ExampleData).$example.messages, ...(names.length > 0 ? [fields.join('\n')] : []));
}

async function taskOf(row: Row, file: string, options: DatasetOptions): Promise<Task> {
  const $example: Example = { messages: messagesOf(row, file, options), ...answersIn(row, options) };
  const id = await idOf($example.messages).catch((error: unknown) => {
    throw new InputError(`${row.place}  ${messageOf(error)}`);
  });
  const tags = Object.fromEntries(options.tag_fields.map((field) => [field, shown(fieldOf(row, field)[1])]));
  // Without its folder, so that a file that has moved gives the same tasks.
  const place = basename(file) + row.place.slice(file.length);
  return { id, place, template: 'row', maxSteps: 1, tags, data: { ...omit(row.value, options.image_field ?? []), $example } };
}

export async function readExamples(file: string, options: DatasetOptions, bad: BadRows): Promise<Task[]> {
  const tasks: Task[] = [];
  const before = bad.lines.length;
  for await (const row of readRows(file, bad.note)) {
    const task = await bad.attempt(() => taskOf(row, file, options));
    if (task) tasks.push(task);
  }
  if (bad.lines.length > before) return tasks;
  if (tasks.length === 0) throw new InputError(`${file} has no rows\n  give it a prompt and an answer on each`);
  const isText = ({ data }: Task): boolean => (data as ExampleData).$example.messages.every(({ content }) => typeof content === 'string');
  if (options.image_field === null || !tasks.every(isText)) return tasks;
  return refuseRow({ place: file }, `has no row with an image in ${options.image_field}`, 'check env.image_field');
}
