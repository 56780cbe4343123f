// Renders a conversation with the chat template, as text in which `Markup` finds special tokens and the places of sampled ids.
// What a template can do (tools, calls, prefills) is found by probing it, not from the model's name.
import once from 'lodash/once.js';
import { InputError } from '../../base/errors.js';
import { BoundedCache } from '../../base/memo.js';
import type { Value } from '../../config/python.js';
import { hiding, mapStrings, type Markup } from './markup.js';
import type { Message, MessagePart, Tool } from './messages.js';
import { dumps, loads, spacedJson, toPython } from './python-json.js';
import { finalBlock, leavesBlockOpen, THINK, THINK_END, withoutFinalBlock } from './reasoning.js';
import type { RenderChat, TemplateMessage } from './template.js';
import { anyOf } from './tokenizer.js';
import { formatToolCalls, PROBE_CALL } from './tool-calls.js';

/** In characters of text. */
const CACHE_SIZE = 8_000_000;

/** A chat as the template gets it, with the special tokens that must stay text hidden. */
export interface MarkedChat {
  readonly messages: readonly TemplateMessage[];
  readonly tools: readonly Value[] | undefined;
}

export const QUESTION = { role: 'user', content: '?' } as const;

/** Joins neighbouring texts, which could otherwise spell a special token between them. */
function joinTexts(content: Message['content']): MessagePart[] {
  if (typeof content === 'string') return [{ type: 'text', text: content }];
  const parts: MessagePart[] = [];
  for (const part of content) {
    const last = parts.at(-1);
    if (part.type === 'text' && last?.type === 'text') parts[parts.length - 1] = { type: 'text', text: last.text + part.text };
    else parts.push(part);
  }
  return parts;
}

/** As OpenAI's chat API and transformers take a tool. */
export function definitionOf({ name, description, parameters, definition }: Tool): Value {
  return definition === undefined ? toPython({ type: 'function', function: { name, description, parameters } }) : loads(definition);
}

const toolsNamed = (name: string): Value[] => [definitionOf({ name, description: '', parameters: { type: 'object', properties: {} } })];
export const PROBE_TOOLS = toolsNamed(PROBE_CALL.name);

function prefillOf(messages: readonly TemplateMessage[]): TemplateMessage | undefined {
  return messages.at(-1)?.prefix ? messages.at(-1) : undefined;
}

/** Only calls and tools hold values that JavaScript's own JSON cannot write. */
function keyOf(messages: readonly TemplateMessage[], tools: MarkedChat['tools']): string {
  return (messages.some(({ tool_calls }) => tool_calls) ? spacedJson(messages) : JSON.stringify(messages)) + dumps(tools ?? null);
}

export class ChatLayout {
  private readonly rendered = new BoundedCache<string>(CACHE_SIZE, (key, text) => key.length + text.length);
  /** So that an episode's prompts share one copy. */
  private readonly described = new BoundedCache<readonly Value[]>(CACHE_SIZE / 8, (key) => key.length);
  private showsTools = false;
  private showsResults = false;
  private readonly finalEnd: RegExp;

  /** `named`: the ids of the tokens that have a name, such as the padding and an image's placeholder. */
  constructor(
    private readonly name: string,
    readonly render: RenderChat,
    private readonly markup: Markup,
    private readonly endTokens: ReadonlySet<number>,
    private readonly named: ReadonlySet<number | undefined>,
  ) {
    this.finalEnd = new RegExp(`(${anyOf(markup.specialTokens.filter(({ id }) => endTokens.has(id)))})\\s*$`);
  }

  marked(messages: readonly Message[], tools: readonly Tool[]): MarkedChat {
    const describe = (): Value[] => tools.map((tool) => mapStrings(definitionOf(tool), this.markup.text));
    return {
      messages: messages.map((message, index) => this.markedMessage(message, index)),
      tools: tools.length > 0 ? this.described.get(JSON.stringify(tools), describe) : undefined,
    };
  }

  /** The messages, then the opening of the assistant's turn, or its prefill. */
  prompt({ messages, tools }: MarkedChat): string {
    this.checkToolUse(messages, tools);
    return this.extend(messages, tools);
  }

  /** Whether the reply to `prompt` begins inside its reasoning. */
  isThinking({ messages }: MarkedChat, prompt: string): boolean {
    return leavesBlockOpen(String(prefillOf(messages)?.content ?? finalBlock(prompt)));
  }

  /** What the template gives, or '' if it rejects the chat. */
  private probe(...chat: Parameters<RenderChat>): string {
    try {
      return this.render(...chat);
    } catch (error) {
      if (error instanceof InputError) return '';
      throw error;
    }
  }

  /** Hides the control tokens, which frame turns and images. The model's other special tokens are its words, as `<|box_start|>` is. */
  readonly ownWords = once(() => {
    const [system, reply, result] = ['system', 'assistant', 'tool'].map((role) => ({ ...QUESTION, role }));
    const image = { role: 'user', content: [{ type: 'image' }] } as const;
    const chats = [[system!, QUESTION], [QUESTION, reply!, QUESTION], [QUESTION, reply!, result!], [image]];
    const frames = chats.map((chat) => this.probe(chat, true)).join();
    const isFrame = (spelling: string): boolean => frames.includes(spelling) && spelling !== THINK && spelling !== THINK_END;
    return hiding(this.markup.specialTokens.filter(({ id, content }) => this.endTokens.has(id) || this.named.has(id) || isFrame(content)));
  });

  /** How the template wants a call's arguments. Undefined if it ignores calls. */
  private readonly argumentForm = once(() => {
    const { name, arguments: values } = PROBE_CALL;
    const shows = (given: unknown): boolean => {
      const tool_calls = [{ id: 'probecall', type: 'function', function: { name, arguments: given } }];
      return this.probe([QUESTION, { role: 'assistant', content: '', tool_calls }], false, PROBE_TOOLS).includes(values.probe_key);
    };
    return shows(values) ? 'object' : shows(spacedJson(values)) ? 'text' : undefined;
  });

  markedMessage(message: Message, index: number): TemplateMessage {
    const { role, tokens, tool_calls: calls = [], prefix } = message;
    if (tokens) return { role, content: this.markup.sampled(index) };
    const hide = role === 'assistant' ? this.ownWords() : this.markup.text;
    const [name, id, reasoning] = [message.name, message.tool_call_id, message.reasoning_content].map((text) => text && hide(text));
    const parts = joinTexts(message.content).map((part) => {
      if (part.type === 'image') return { type: part.type };
      // The template closes the turn, so a reply that spells its own end token does not close it twice.
      return { type: part.type, text: hide(role === 'assistant' ? part.text.replace(this.finalEnd, '') : part.text) };
    });
    // A string unless it has an image: text models' templates take nothing else.
    const content = parts.some((part) => part.type === 'image') ? parts : (parts[0]?.text ?? '');
    // Templates differ in their name for the reasoning, so transformers gives it under both.
    const marked = { role, content, name, tool_call_id: id, prefix, reasoning_content: reasoning, thinking: reasoning };
    if (calls.length === 0) return marked;

    const form = this.argumentForm();
    const functions = calls.map((call) => ({ name: hide(call.name), arguments: mapStrings(loads(call.arguments), hide) }));
    if (form === undefined) return { ...marked, content: formatToolCalls(functions, parts[0]?.text) };
    const tool_calls = functions.map((call, at) => ({
      id: calls[at]!.id && hide(calls[at]!.id),
      type: 'function',
      function: form === 'text' ? { ...call, arguments: dumps(call.arguments) } : call,
    }));
    return { ...marked, tool_calls };
  }

  /**
   * A sampled reply follows the very prompt that it answered. A template alone does not ensure that: Qwen3's opens a new turn
   * with an empty `<think>` block, and leaves the block out of earlier turns.
   */
  private extend(messages: readonly TemplateMessage[], tools: MarkedChat['tools']): string {
    return this.rendered.get(keyOf(messages, tools), () => {
      const whole = prefillOf(messages) ? this.prefilled(messages, tools) : this.render(messages, true, tools);
      const last = messages.findLastIndex(({ content }, index) => content === this.markup.sampled(index));
      const start = last > 0 ? whole.indexOf(this.markup.sampled(last)) : -1;
      return start < 0 ? whole : this.extend(messages.slice(0, last), tools) + whole.slice(start);
    });
  }

  /** As transformers' `continue_final_message`: a template that trims a reply also trims its prefill. */
  private prefilled(messages: readonly TemplateMessage[], tools: MarkedChat['tools']): string {
    const [prefill, mark] = [messages.at(-1)!, this.markup.sampled(messages.length)];
    const text = String(prefill.content);
    const [before, after] = this.render(messages.with(-1, { ...prefill, content: `${text}${mark} ` }), false, tools).split(mark);
    if (after === undefined) throw new InputError(`the chat template of ${this.name} drops a prefill\n  end the prompt with the question`);
    const prompt = after.startsWith(' ') ? before! : before!.trimEnd();
    // A template takes a prefill that opens the reasoning for an answer, and puts an empty block before it.
    const start = leavesBlockOpen(text) ? prompt.lastIndexOf(text.trim()) : -1;
    return start < 0 ? prompt : withoutFinalBlock(prompt.slice(0, start)) + prompt.slice(start);
  }

  /** A template that knows no tools drops them without a word. So change them, once, and see that the text changes. */
  private checkToolUse(messages: readonly TemplateMessage[], tools: MarkedChat['tools']): void {
    const refuse = (what: string): never => {
      throw new InputError(
        `the chat template of ${this.name} ignores ${what}, so the model would never see them\n` +
          '  set policy.model_name to a model that was trained to call tools, such as Qwen/Qwen3-0.6B,\n' +
          '  or, with agent chat, set agent.describe_tools=true and teach the calls in a supervised stage',
      );
    };
    if (tools && !this.showsTools) {
      const withName = (name: string): string => this.render(messages, true, toolsNamed(name));
      this.showsTools = withName('a') !== withName('b') || refuse('tools');
    }
    if (!this.showsResults && messages.some(({ role }) => role === 'tool')) {
      const withResult = (content: string): string => {
        const changed = messages.map((message) => (message.role === 'tool' ? { ...message, content } : message));
        return this.render(changed, true, tools);
      };
      this.showsResults = withResult('a') !== withResult('b') || refuse("tools' results");
    }
  }
}
