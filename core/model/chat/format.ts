// From messages to a model's tokens, and from its reply back to text. The steps: render.ts renders the chat template, markup.ts cuts the
// result at the template's own special tokens, tokenizer.ts encodes the text between them, and each image's placeholder is expanded.
import once from 'lodash/once.js';
import { InputError } from '../../base/errors.js';
import { isJsonObject, type JsonObject } from '../../base/json.js';
import { readModelJson, type ModelFiles } from '../hub/model-files.js';
import { loadImageProcessor } from '../images/processors.js';
import { Markup, nextSpecial, unescape, type Piece } from './markup.js';
import type { ChatFormat, Image, ImageProcessor, Message, Prompt, ReplyFormat, Tool } from './messages.js';
import { splitReasoning } from './reasoning.js';
import { ChatLayout, PROBE_TOOLS, type MarkedChat } from './render.js';
import { SftTargets } from './sft-targets.js';
import { loadTemplate, type RenderChat } from './template.js';
import { loadTokenizer, type TextTokenizer } from './tokenizer.js';
import { PROBE_CALL, readerOf, readingCalls } from './tool-calls.js';

export interface ChatFormatOptions {
  /** Variables for the template, such as Qwen3's `enable_thinking`. */
  readonly chatTemplateKwargs?: JsonObject;
}

interface Vision {
  readonly processor: ImageProcessor;
  readonly placeholder: number;
}

function imagesOf(messages: readonly Message[]): Image[] {
  const parts = messages.flatMap(({ content, tokens }) => (tokens || typeof content === 'string' ? [] : content));
  return parts.flatMap((part) => (part.type === 'image' ? [part.image] : []));
}

class TemplateChatFormat implements ChatFormat {
  private readonly layout: ChatLayout;
  private readonly markup: Markup;
  private readonly turns: SftTargets;
  private readonly sources = new WeakMap<Prompt, MarkedChat & { readonly isThinking: boolean }>();
  private readonly callReader = once(() => readerOf(this.turns.callText([PROBE_CALL], '', PROBE_TOOLS)));

  constructor(
    private readonly name: string,
    private readonly tokenizer: TextTokenizer,
    render: RenderChat,
    readonly endTokens: ReadonlySet<number>,
    private readonly vision: Vision | undefined,
  ) {
    this.markup = new Markup(tokenizer.specialTokens);
    const named = Object.values(tokenizer.namedTokens).map((spelling) => tokenizer.idOf(spelling));
    this.layout = new ChatLayout(name, render, this.markup, endTokens, new Set([...named, vision?.placeholder]));
    this.turns = new SftTargets(name, this.layout, this.markup, endTokens);
  }

  async prompt(messages: readonly Message[], tools: readonly Tool[] = []): Promise<Prompt> {
    const pictures = imagesOf(messages);
    if (pictures.length > 0 && !this.vision) {
      throw new InputError(`The model ${this.name} takes no images: it has no preprocessor_config.json. Choose a vision-language model.`);
    }
    const chat = this.layout.marked(messages, tools);
    const rendered = this.layout.prompt(chat);
    const pieces = this.markup.parse(rendered);
    this.checkPlaceholders(pieces, pictures.length);
    const tokens: number[] = [];
    const images: Prompt['images'][number][] = [];
    for (let i = 0, picture = 0; i < pieces.length; i++) {
      const piece = pieces[i]!;
      if (piece.kind === 'text') {
        for (const id of this.tokenizer.encode(piece.text, i === 0)) tokens.push(id);
      } else if (piece.kind === 'sampled') {
        const sampled = messages[piece.message]!.tokens!;
        for (const id of sampled) tokens.push(id);
        // A reply that closed its own turn is not closed again.
        const closing = nextSpecial(pieces, i);
        if (closing && closing.id === sampled.at(-1) && this.endTokens.has(closing.id)) i = closing.index;
      } else if (piece.id === this.vision?.placeholder) {
        const { processor } = this.vision;
        for (const part of processor.expand(pictures[picture++]!)) {
          if (typeof part === 'string') {
            tokens.push(...this.encodeMarked(part));
            continue;
          }
          const length = (part.rows * part.columns) / processor.merge ** 2;
          images.push({ start: tokens.length, length, patches: part });
          for (let n = 0; n < length; n++) tokens.push(piece.id);
        }
      } else {
        tokens.push(piece.id);
      }
    }
    const prompt = { tokens, images };
    this.sources.set(prompt, { ...chat, isThinking: this.layout.isThinking(chat, rendered) });
    return prompt;
  }

  replyTo(prompt: Prompt): ReplyFormat {
    const chat = this.sources.get(prompt)!;
    const reader = chat.tools && this.callReader();
    const hasUnknownCalls = chat.tools !== undefined && reader === undefined;
    return {
      readCalls: hasUnknownCalls ? (text) => ({ calls: [], text }) : readingCalls(reader, chat.isThinking),
      writeCalls: (calls, text = '') => this.turns.callText(calls, text, chat.tools),
      hasUnknownCalls,
      teach: (reply) => {
        const { marked, end, omitsReasoning } = this.turns.after(chat, reply);
        return { tokens: [...this.encodeMarked(marked), end], text: unescape(this.turns.withoutGap(marked)), omitsReasoning };
      },
      answerOf: (reply) => (this.turns.knowsReasoning() ? splitReasoning(reply, chat.isThinking).answer : reply),
    };
  }

  reply(text: string): number[] {
    const { marked, end } = this.turns.verbatim(text);
    return [...this.encodeMarked(marked), end];
  }

  decode(tokens: readonly number[]): string {
    const ended = tokens.length > 0 && this.endTokens.has(tokens.at(-1)!);
    return this.tokenizer.decode(ended ? tokens.slice(0, -1) : tokens);
  }

  private encodeMarked(text: string): number[] {
    return this.markup.parse(text).flatMap((piece) => {
      if (piece.kind === 'text') return this.tokenizer.encode(piece.text, false);
      return piece.kind === 'special' ? piece.id : [];
    });
  }

  private checkPlaceholders(pieces: readonly Piece[], images: number): void {
    const placeholders = pieces.filter((piece) => piece.kind === 'special' && piece.id === this.vision?.placeholder).length;
    if (placeholders === images) return;
    throw new InputError(
      `The chat template of ${this.name} wrote ${placeholders} image placeholders for ${images} images. Put images in user messages.`,
    );
  }
}

async function endTokensOf(files: ModelFiles, tokenizer: TextTokenizer): Promise<Set<number>> {
  const generation = await readModelJson(files.dir, 'generation_config.json');
  const configs = [generation, files.config, files.config.text_config].filter(isJsonObject);
  const listed = [tokenizer.idOf(tokenizer.namedTokens.eos_token), ...configs.flatMap((config) => config.eos_token_id)];
  const ids = listed.filter((id): id is number => Number.isInteger(id) && (id as number) >= 0);
  if (ids.length > 0) return new Set(ids);
  throw new InputError(`The model ${files.name} lists no token that ends a reply. Set eos_token in its tokenizer_config.json.`);
}

async function visionOf(files: ModelFiles, tokenizer: TextTokenizer): Promise<Vision | undefined> {
  const processor = await loadImageProcessor(files);
  if (!processor) return undefined;
  const spelling = tokenizer.namedTokens.image_token ?? processor.placeholder;
  const placeholder = tokenizer.specialTokens.find((token) => token.content === spelling)?.id;
  if (placeholder !== undefined) return { processor, placeholder };
  throw new InputError(`The model ${files.name} has image settings, but ${spelling} is not a special token of its tokenizer.json.`);
}

export async function loadChatFormat(files: ModelFiles, options: ChatFormatOptions = {}): Promise<ChatFormat> {
  const tokenizer = await loadTokenizer(files);
  const render = await loadTemplate(files, tokenizer.config, { ...tokenizer.namedTokens, ...options.chatTemplateKwargs });
  return new TemplateChatFormat(files.name, tokenizer, render, await endTokensOf(files, tokenizer), await visionOf(files, tokenizer));
}
