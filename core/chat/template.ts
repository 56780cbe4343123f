import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { InputError, messageOf } from '../errors.js';
import { isJsonObject, type Json, readModelJson } from '../hub/folder.js';
import type { ModelFiles } from '../hub/types.js';
import { pythonStrip, usePythonStrip } from './python-strip.js';

export interface TemplateMessage {
  readonly role: string;
  readonly content: string | readonly ({ type: 'text'; text: string } | { type: 'image' })[];
}

export type RenderChat = (messages: readonly TemplateMessage[], addGenerationPrompt: boolean) => string;

/** A model may hold a list of named templates. */
function defaultTemplate(entry: unknown): unknown {
  return Array.isArray(entry) ? (entry as unknown[]).filter(isJsonObject).find(({ name }) => name === 'default')?.template : entry;
}

async function readSource(files: ModelFiles, tokenizerConfig: Json): Promise<string> {
  const file = join(files.dir, 'chat_template.jinja');
  const source = existsSync(file)
    ? await readFile(file, 'utf8')
    : defaultTemplate((await readModelJson(files.dir, 'chat_template.json'))?.chat_template ?? tokenizerConfig.chat_template);
  // Jinja reads every line ending as \n.
  if (typeof source === 'string') return source.replace(/\r\n?/g, '\n');
  throw new InputError(
    `The model ${files.name} has no chat template. Choose its instruction-tuned variant, or add a chat_template.jinja to its folder.`,
  );
}

/** `variables` are what the template sees beside the messages: the special tokens' names and the user's settings. */
export async function loadTemplate(files: ModelFiles, tokenizerConfig: Json, variables: Json): Promise<RenderChat> {
  const source = await readSource(files, tokenizerConfig);
  const { Template } = await import('@huggingface/jinja');
  let template: InstanceType<typeof Template>;
  try {
    template = new Template(source);
  } catch (error) {
    throw new InputError(`Cannot parse the chat template of ${files.name}: ${messageOf(error)}`);
  }
  usePythonStrip(template.parsed);
  const constants = { tools: null, documents: null, ...variables, ...pythonStrip };
  return (messages, addGenerationPrompt) => {
    try {
      return template.render({ ...constants, messages, add_generation_prompt: addGenerationPrompt });
    } catch (error) {
      const roles = messages.map((message) => message.role).join(', ');
      throw new InputError(`The chat template of ${files.name} rejects a conversation (${roles}): ${messageOf(error)}`);
    }
  };
}
