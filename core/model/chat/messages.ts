// The types of a chat: messages, tools and images, the prompt that they become, and the `ChatFormat` that makes it.
import type { Json } from '../../base/json.js';
import type { Pixels, Resampling, Size } from '../images/resize.js';

/**
 * `hash` is a digest of its file, or else of its size and pixels. Pictures with one hash are encoded and stored once.
 * Reading `rgb` may decode the picture's file.
 */
export interface Image extends Pixels {
  readonly hash: string;
}

/** A picture as a plugin gives it: the bytes of a PNG, JPEG or WebP file, or pixels. A `hash` is ignored. */
export type GivenImage = Uint8Array | (Omit<Image, 'hash'> & { readonly hash?: string });

export type MessagePart<Picture = Image> =
  | { readonly type: 'text'; readonly text: string }
  | { readonly type: 'image'; readonly image: Picture };

export interface ToolCall {
  readonly name: string;
  readonly arguments: Json;
}

/** A call in a chat. Its arguments are the JSON text of an object, which keeps every number as it was written. */
export type MessageCall = { readonly id?: string; readonly name: string; readonly arguments: string };

/** What a message has beside its content, under the names of OpenAI's and vLLM's chat API. The chat template puts it into words. */
export type MessageFields = {
  readonly role: 'system' | 'user' | 'assistant' | 'tool';
  readonly reasoning_content?: string;
  readonly tool_calls?: readonly MessageCall[];
  /** Who speaks, or the tool whose result this is. */
  readonly name?: string;
  readonly tool_call_id?: string;
  /** On the assistant's message that ends a prompt: a prefill, which the model continues. */
  readonly prefix?: boolean;
};

export interface Message<Picture = Image> extends MessageFields {
  readonly content: string | readonly MessagePart<Picture>[];
  /** For a reply of the policy: the ids it sampled. They enter the prompt as they are, in place of `content`. */
  readonly tokens?: readonly number[];
}

/** An assistant's message to teach. */
export type Reply = Pick<MessageFields, 'reasoning_content' | 'tool_calls'> & { readonly role: 'assistant'; readonly content: string };

/** A function that the model may call. The chat template describes it to the model. */
export interface Tool {
  readonly name: string;
  readonly description: string;
  /** A JSON Schema of the arguments. */
  readonly parameters: Readonly<Record<string, unknown>>;
  /** The JSON text of `{"type": "function", "function": …}` as a file has it, where the three fields above would not give it again. */
  readonly definition?: string;
}

/** `image` is resized to each of `sizes` in turn, and the grid of patches starts at (`left`, `top`) of the result. */
export interface PatchSource {
  readonly image: Image;
  readonly sizes: readonly Size[];
  readonly resampling: Resampling;
  readonly left: number;
  readonly top: number;
  /** A patch's side, in pixels. */
  readonly patch: number;
  /** merge × merge patches become one token. */
  readonly merge: number;
}

/** An image, or a tile of one, resized and cut up for a vision tower. The model normalises the bytes itself. */
export interface Patches {
  readonly hash: string;
  /** The grid, counted in patches. */
  readonly rows: number;
  readonly columns: number;
  /** [rows × columns, 3, patch, patch]; the patches that merge into one token are adjacent, as in Qwen's processor. */
  readonly pixels: Uint8Array;
  /** With it, `pixels` is worked out when it is read, and need not be stored or sent. */
  readonly source?: PatchSource;
}

/** What transformers' processor of a model does to an image, short of normalising. */
export interface ImageProcessor {
  /** The special token that stands for an image in the chat template, and for merged patches in a prompt. */
  readonly placeholder: string;
  readonly merge: number;
  /** What takes the placeholder's place: patches, and text that may spell special tokens. It reads no pixels. */
  expand(image: Image): (string | Patches)[];
  /** The size at which the model sees an image. */
  targetSize(size: Pick<Image, 'width' | 'height'>): Size;
  /** An image of that size becomes `count` grids of `down` × `across` tokens. */
  tokenGrids(size: Pick<Image, 'width' | 'height'>): { readonly count: number; readonly down: number; readonly across: number };
}

export interface Prompt {
  /** With each image's placeholder repeated once per merged patch. */
  readonly tokens: readonly number[];
  /** Each image, or each tile of one, fills `length` tokens from `start`. */
  readonly images: readonly { readonly start: number; readonly length: number; readonly patches: Patches }[];
  /** Only where a server does the tokenizing, and `tokens` is empty: the messages, for people to read. */
  readonly text?: string;
}

/** How a model's template sets off reasoning and tool calls. */
export interface ReplySyntax {
  /** What follows the reasoning, if the template knows reasoning. */
  answerOf(reply: string): string;
  /** The calls that stand outside a reply's reasoning, and all text before the first. Undefined when any call is malformed. */
  readCalls(reply: string, tools: readonly Tool[]): { readonly calls: ToolCall[]; readonly text: string } | undefined;
  writeCalls(calls: readonly ToolCall[], text?: string): string;
}

export interface SftTarget {
  /** With the token that closes the turn. */
  readonly tokens: readonly number[];
  readonly text: string;
  /** The reply had reasoning, and the template has no place for it. */
  readonly omitsReasoning?: boolean;
}

/** How a model replies to one prompt. */
export interface ReplyFormat extends ReplySyntax {
  /** The template writes calls in a form that is not known, so `readCalls` finds none. */
  readonly hasUnknownCalls?: boolean;
  /** A message as the template writes it after the prompt. A string is the very text to teach. */
  teach(reply: Reply | string): SftTarget;
}

/** A model's tokenizer, chat template and image processor: the only way from messages to tokens. */
export interface ChatFormat {
  /** Every token that ends a reply, from the tokenizer, `config.json` and `generation_config.json`. */
  readonly endTokens: ReadonlySet<number>;
  /** The messages, then the opening of the assistant's turn, or its prefill. */
  prompt(messages: readonly Message[], tools?: readonly Tool[]): Promise<Prompt>;
  /** For a prompt that `prompt` gave. Absent where a server applies the template. */
  replyTo?(prompt: Prompt): ReplyFormat;
  /** A text as the model would sample it, then the token that closes the turn. */
  reply(text: string): number[];
  /** The text of a reply, without its end token; or of a prompt. */
  decode(tokens: readonly number[]): string;
}
