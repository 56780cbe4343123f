// Finds a model's Jinja chat template in its files, and runs it as transformers does.
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { attempt, InputError, messageOf } from '../../base/errors.js';
import { isJsonObject, type JsonObject } from '../../base/json.js';
import type { Value } from '../../config/python.js';
import { readModelJson, type ModelFiles } from '../hub/model-files.js';
import { assignment, pythonFunctions, usePythonFunctions } from './python-jinja.js';
import { toPython } from './python-json.js';

/** Some templates print today's date. It is the local day on which the process began, so that prompts do not change at midnight. */
const STARTED = new Date(Date.now() - 60_000 * new Date().getTimezoneOffset()).toJSON().slice(0, 10);

/** A template's `strftime_now`, at midnight of `today`, in the C locale. */
function fixedStrftime(today: unknown = STARTED): (format: string) => string {
  const date = new Date(`${String(today)}T00:00Z`);
  if (date.toJSON()?.slice(0, 10) !== today) {
    throw new InputError(`policy.tokenizer.chat_template_kwargs.today is ${JSON.stringify(today)}\n  write a date as '${STARTED}'`);
  }
  const [Y, m, d] = String(today).split('-');
  const named = (options: Intl.DateTimeFormatOptions): string => date.toLocaleDateString('en-US', { ...options, timeZone: 'UTC' });
  const [B, A] = [named({ month: 'long' }), named({ weekday: 'long' })];
  const fields = { Y, y: Y!.slice(2), m, d, B, b: B.slice(0, 3), A, a: A.slice(0, 3), H: '00', M: '00', S: '00', '%': '%' };
  return (format) => format.replace(/%([YymdBbAaHMS%])/g, (_, letter: keyof typeof fields) => fields[letter]!);
}

/** In the form of OpenAI's chat API, which is what templates are written for. So is a tool. */
export interface TemplateMessage {
  readonly role: string;
  readonly content: string | readonly ({ type: 'text'; text: string } | { type: 'image' })[];
  readonly [field: string]: unknown;
}

export type RenderChat = (messages: readonly TemplateMessage[], addGenerationPrompt: boolean, tools?: readonly Value[]) => string;

const PROBE = 'a text that no template has';

/** A model may hold several templates, by name. */
async function readSource(files: ModelFiles, tokenizerConfig: JsonObject, name: 'default' | 'tool_use'): Promise<string | undefined> {
  const hasFiles = existsSync(join(files.dir, 'chat_template.jinja'));
  const file = join(files.dir, name === 'default' ? 'chat_template.jinja' : `additional_chat_templates/${name}.jinja`);
  let source: unknown;
  if (hasFiles) {
    source = existsSync(file) ? await readFile(file, 'utf8') : undefined;
  } else {
    const entry = (await readModelJson(files.dir, 'chat_template.json'))?.chat_template ?? tokenizerConfig.chat_template;
    const listed = Array.isArray(entry) ? (entry as unknown[]) : [{ name: 'default', template: entry }];
    source = listed.filter(isJsonObject).find((each) => each.name === name)?.template;
  }
  // Jinja reads every line ending as \n.
  return typeof source === 'string' ? source.replace(/\r\n?/g, '\n') : undefined;
}

/** Some vision models' templates take every content as a list of parts, and fail on a string or silently drop it. */
function takingStrings(render: RenderChat): RenderChat {
  const inParts: RenderChat = (messages, ...rest) => {
    const listed = ({ content, ...fields }: TemplateMessage): TemplateMessage => ({
      ...fields,
      content: typeof content === 'string' ? [{ type: 'text', text: content }] : content,
    });
    return render(messages.map(listed), ...rest);
  };
  const shows = (way: RenderChat): unknown => attempt(() => way([{ role: 'user', content: PROBE }], true).includes(PROBE));
  return !shows(render) && shows(inParts) ? inParts : render;
}

/** `variables` are what the template sees beside the messages: the special tokens' names and the user's settings. */
export async function loadTemplate(files: ModelFiles, tokenizerConfig: JsonObject, variables: JsonObject): Promise<RenderChat> {
  const source = await readSource(files, tokenizerConfig, 'default');
  if (source === undefined) {
    throw new InputError(
      `The model ${files.name} has no chat template. Choose its instruction-tuned variant, or add a chat_template.jinja to its folder.`,
    );
  }
  const { Template } = await import('@huggingface/jinja');
  const parse = (text: string): InstanceType<typeof Template> => {
    try {
      // The library's own function of that name cannot be replaced.
      const template = new Template(text.replace(/\bstrftime_now\b/g, 'fixed_strftime'));
      usePythonFunctions(template.parsed);
      return template;
    } catch (error) {
      throw new InputError(`Cannot parse the chat template of ${files.name}: ${messageOf(error)}`);
    }
  };
  const plain = parse(source);
  const toolSource = await readSource(files, tokenizerConfig, 'tool_use');
  let forTools = toolSource === undefined ? plain : undefined;
  const dated = /\bstrftime_now\b/.test(source + toolSource) && { fixed_strftime: fixedStrftime(variables.today) };
  const constants = { tools: null, documents: null, ...variables, ...pythonFunctions, ...dated };
  return takingStrings((messages, addGenerationPrompt, tools) => {
    const template = tools ? (forTools ??= parse(toolSource!)) : plain;
    const given = [assignment('messages', toPython(messages)), ...(tools ? [assignment('tools', tools)] : [])];
    const parsed = { ...template.parsed, body: [...given, ...template.parsed.body] };
    try {
      return template.render.call({ parsed }, { ...constants, add_generation_prompt: addGenerationPrompt });
    } catch (error) {
      const roles = messages.map((message) => message.role).join(', ');
      throw new InputError(`The chat template of ${files.name} rejects a conversation (${roles}): ${messageOf(error)}`);
    }
  });
}
