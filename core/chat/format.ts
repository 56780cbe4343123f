import { InputError } from '../errors.js';
import { isJsonObject, type Json, readModelJson } from '../hub/folder.js';
import type { ModelFiles } from '../hub/types.js';
import { loadImageProcessor } from './image-processor.js';
import { ChatLayout } from './layout.js';
import { Markup, type Piece } from './markup.js';
import { loadTemplate, type RenderChat } from './template.js';
import { loadTokenizer, type TextTokenizer } from './tokenizer.js';
import type { ChatFormat, Image, ImageProcessor, Message, Prompt, Tool } from './types.js';

export interface ChatFormatOptions {
  /** Variables for the template, such as Qwen3's `enable_thinking`. */
  readonly chatTemplateKwargs?: Json;
}

interface Vision {
  readonly processor: ImageProcessor;
  readonly placeholder: number;
}

/** What the template puts around a reply. */
interface ReplyFrame {
  /** The spaces between the prompt and the text, as after `Assistant:`. The model draws them as part of its reply. */
  readonly gap: string;
  readonly end: number;
}

function imagesOf(messages: readonly Message[]): Image[] {
  const parts = messages.flatMap(({ content, tokens }) => (tokens || typeof content === 'string' ? [] : content));
  return parts.flatMap((part) => (part.type === 'image' ? [part.image] : []));
}

/** The index of the special token that follows `pieces[index]`, white space aside. */
function nextSpecial(pieces: readonly Piece[], index: number): { index: number; id: number } | undefined {
  const next = pieces[index + 1];
  if (next?.kind === 'special') return { index: index + 1, id: next.id };
  return next?.kind === 'text' && next.text.trim() === '' ? nextSpecial(pieces, index + 1) : undefined;
}

const textOf = (piece: Piece | undefined): string => (piece?.kind === 'text' ? piece.text : '');

class TemplateChatFormat implements ChatFormat {
  private readonly layout: ChatLayout;
  private readonly markup: Markup;
  private replyFrame?: ReplyFrame;

  constructor(
    private readonly name: string,
    private readonly tokenizer: TextTokenizer,
    render: RenderChat,
    readonly endTokens: ReadonlySet<number>,
    private readonly vision: Vision | undefined,
  ) {
    this.markup = new Markup(tokenizer.specialTokens);
    this.layout = new ChatLayout(name, render, this.markup);
  }

  async prompt(messages: readonly Message[], tools: readonly Tool[] = []): Promise<Prompt> {
    const pictures = imagesOf(messages);
    if (pictures.length > 0 && !this.vision) {
      throw new InputError(`The model ${this.name} takes no images: it has no preprocessor_config.json. Choose a vision-language model.`);
    }
    const pieces = this.layout.prompt(messages, tools);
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
            tokens.push(...this.encodeTags(part));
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
    return { tokens, images };
  }

  reply(text: string): number[] {
    const { gap, end } = (this.replyFrame ??= this.findReplyFrame());
    return [...this.tokenizer.encode(text === '' || text.startsWith(gap) ? text : gap + text, false), end];
  }

  decode(tokens: readonly number[]): string {
    const ended = tokens.length > 0 && this.endTokens.has(tokens.at(-1)!);
    return this.tokenizer.decode(ended ? tokens.slice(0, -1) : tokens);
  }

  private encodeTags(text: string): number[] {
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

  /** Its end token is the one that the template puts after a reply, or else the first that the model lists. */
  private findReplyFrame(): ReplyFrame {
    const exchange: Message[] = [
      { role: 'user', content: '?' },
      { role: 'assistant', content: '', tokens: [] },
    ];
    const pieces = this.layout.transcript(exchange);
    const reply = pieces.findIndex((piece) => piece.kind === 'sampled');
    const closing = nextSpecial(pieces, reply);
    const [opening, before] = [this.layout.prompt(exchange.slice(0, 1), []).at(-1), pieces[reply - 1]].map(textOf) as [string, string];
    const rest = before.startsWith(opening) ? before.slice(opening.length) : '';
    return { gap: /^ +$/.test(rest) ? rest : '', end: closing && this.endTokens.has(closing.id) ? closing.id : [...this.endTokens][0]! };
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
