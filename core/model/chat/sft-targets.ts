// The target of supervised training: the chat is rendered with its reply, and the target is what follows the prompt, up to the end token.
import once from 'lodash/once.js';
import { InputError } from '../../base/errors.js';
import { nextSpecial, unescape, type Markup } from './markup.js';
import type { Reply, ToolCall } from './messages.js';
import { spacedJson } from './python-json.js';
import { finalBlock, leavesBlockOpen, splitReasoning, THINK, THINK_END, withoutFinalBlock } from './reasoning.js';
import { QUESTION, type ChatLayout, type MarkedChat } from './render.js';
import type { TemplateMessage } from './template.js';
import { anyOf } from './tokenizer.js';

interface TargetTurn {
  /** As `Markup` reads it, without the end token. */
  readonly marked: string;
  readonly end: number;
  readonly omitsReasoning?: boolean;
}

function sharedLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** What is left of a turn once the prompt has opened its reasoning with `block`. A turn without reasoning closes it at once. */
function afterOpening(block: string, turn: string): string {
  if (turn.startsWith(block)) return turn.slice(block.length);
  return turn.includes(THINK_END) ? turn.replace(/^\s*<think>\n?/, '') : `\n${THINK_END}\n\n${turn}`;
}

export class SftTargets {
  private readonly ends: RegExp;

  constructor(
    private readonly name: string,
    private readonly layout: ChatLayout,
    private readonly markup: Markup,
    private readonly endTokens: ReadonlySet<number>,
  ) {
    this.ends = new RegExp(anyOf(markup.specialTokens.filter(({ id }) => endTokens.has(id))));
  }

  /**
   * What the template puts around a reply. `gap` is the spaces after the prompt, as after `Assistant:`, which the model draws as
   * part of its reply. `end` is the end token that follows a reply, or else the first that the model lists.
   */
  private readonly frame = once(() => {
    const mark = this.markup.sampled(1);
    const [before = '', closing = ''] = this.layout.render([QUESTION, { role: 'assistant', content: mark }], false).split(mark);
    const prompt = this.layout.render([QUESTION], true);
    const gap = before.startsWith(prompt) ? (/^ +$/.exec(before.slice(prompt.length))?.[0] ?? '') : '';
    const next = nextSpecial(this.markup.parse(closing), -1)?.id;
    const end = next !== undefined && this.endTokens.has(next) ? next : [...this.endTokens][0]!;
    return { gap, closing, end, knowsReasoning: (before + prompt).includes(THINK) };
  });

  knowsReasoning(): boolean {
    return this.frame().knowsReasoning;
  }

  withoutGap(marked: string): string {
    const { gap } = this.frame();
    return marked.startsWith(gap) ? marked.slice(gap.length) : marked;
  }

  verbatim(text: string): TargetTurn {
    const { gap, end } = this.frame();
    return { marked: this.layout.ownWords()(text === '' || text.startsWith(gap) ? text : gap + text), end };
  }

  after(chat: MarkedChat, reply: Reply | string): TargetTurn {
    const prompt = this.layout.prompt(chat);
    if (chat.messages.at(-1)?.prefix) return this.afterPrefill(chat, reply);
    const block = finalBlock(prompt);
    const isOpen = leavesBlockOpen(block);
    if (typeof reply === 'string') {
      const turn = this.verbatim(reply);
      return isOpen ? { ...turn, marked: afterOpening(block, turn.marked) } : turn;
    }

    const message = this.layout.markedMessage(reply, chat.messages.length);
    const { marked: written, end } = this.written(chat, prompt, message);
    const inline = splitReasoning(this.layout.ownWords()(reply.content), isOpen && reply.content.includes(THINK_END)).reasoning;
    const reasoning = String(message.reasoning_content ?? inline).trim();
    // Some templates strip the reasoning from every turn, the last included, though their model writes it.
    const isLost = !written.includes(reasoning);
    const isRestored = isLost && (isOpen || (inline !== '' && !reply.tool_calls));
    const { answer } = splitReasoning(written.replace(/^\n+/, ''), false);
    const turn = isRestored ? `${THINK}\n${reasoning}\n${THINK_END}\n\n${answer}` : written;
    return { marked: isOpen ? afterOpening(block, turn) : this.afterEmptyBlock(block, turn), end, omitsReasoning: isLost && !isRestored };
  }

  /** The text and the calls as the template writes them, less the empty reasoning that it adds to every reply. */
  callText(calls: readonly ToolCall[], text: string, tools: MarkedChat['tools']): string {
    const tool_calls = calls.map((call, at) => ({ id: `call${10000 + at}`, name: call.name, arguments: spacedJson(call.arguments) }));
    return this.textOf({ role: 'assistant', content: text, tool_calls }, tools);
  }

  private textOf(reply: Reply, tools: MarkedChat['tools']): string {
    const chat = { messages: [QUESTION], tools };
    const { marked } = this.written(chat, this.layout.prompt(chat), this.layout.markedMessage(reply, 1));
    return unescape(this.withoutGap(marked).replace(/^<think>\s*<\/think>\n*/, ''));
  }

  /** No template writes the second half of a turn. */
  private afterPrefill({ tools }: MarkedChat, reply: Reply | string): TargetTurn {
    const text = typeof reply === 'string' ? reply : reply.tool_calls ? this.textOf(reply, tools) : reply.content;
    const omitsReasoning = typeof reply !== 'string' && !text.includes(reply.reasoning_content?.trim() ?? '');
    return { marked: this.layout.ownWords()(text), end: this.frame().end, omitsReasoning };
  }

  /** The turn from its header to its end token, with any `<think>` block that the prompt has too. */
  private written({ messages, tools }: MarkedChat, prompt: string, reply: TemplateMessage): TargetTurn {
    const whole = this.layout.render([...messages, reply], false, tools);
    let head = withoutFinalBlock(prompt);
    if (!whole.startsWith(head)) {
      // The template writes earlier turns otherwise once a reply follows them.
      const mark = this.markup.sampled(messages.length);
      const [before] = this.layout.render([...messages, { role: 'assistant', content: mark }], false, tools).split(mark);
      head = withoutFinalBlock(before!).replace(/ +$/, '');
    }
    const turn = whole.slice(sharedLength(head, whole));
    const found = this.ends.exec(turn);
    if (found) return { marked: turn.slice(0, found.index), end: nextSpecial(this.markup.parse(found[0]), -1)!.id };
    const { closing, end } = this.frame();
    return { marked: turn.endsWith(closing) ? turn.slice(0, turn.length - closing.length) : turn, end };
  }

  private afterEmptyBlock(block: string, turn: string): string {
    if (turn.startsWith(block)) return turn.slice(block.length);
    const { reasoning, answer } = splitReasoning(turn, false);
    if (reasoning === '') return answer;
    throw new InputError(
      `a reply has reasoning, but the chat template of ${this.name} closes the <think> block in the prompt\n` +
        '  set policy.tokenizer.chat_template_kwargs.enable_thinking=true, or take the reasoning out of the demonstrations',
    );
  }
}
