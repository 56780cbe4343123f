// A model's tokenizer.json on @huggingface/tokenizers, mended where that differs from the Rust library that transformers uses.
// It reaches into the library's stages, which is one reason why package.json pins its version.
import escapeRegExp from 'lodash/escapeRegExp.js';
import { InputError, messageOf } from '../../base/errors.js';
import { isJsonObject, type JsonObject } from '../../base/json.js';
import { BoundedCache } from '../../base/memo.js';
import { readModelJson, type ModelFiles } from '../hub/model-files.js';

export interface AddedToken {
  readonly id: number;
  readonly content: string;
  readonly special?: boolean;
  /** The token swallows the white space before it, or after it. */
  readonly lstrip?: boolean;
  readonly rstrip?: boolean;
}

interface PreTokenizer {
  (text: string, options: { section_index: number }): string[];
  readonly config?: { readonly type?: string; readonly individual_digits?: boolean };
  readonly tokenizers?: readonly (PreTokenizer | null)[];
  pattern?: RegExp;
}

interface Decoder {
  readonly decoders?: readonly (Decoder | null)[];
  text_decoder?: TextDecoder;
}

/** The stages of @huggingface/tokenizers' Tokenizer. Its own `encode` cannot leave a special token's spelling as text. */
interface Pipeline {
  readonly normalizer: ((text: string) => string) | null;
  readonly pre_tokenizer: PreTokenizer | null;
  readonly decoder: Decoder | null;
  readonly model: ((words: string[]) => string[]) & { readonly unk_token_id?: number };
  token_to_id(token: string): number | undefined;
  id_to_token(id: number): string | undefined;
  decode(ids: number[], options: { clean_up_tokenization_spaces: boolean }): string;
}

/** In characters of text. */
const SEGMENT_CACHE_SIZE = 4_000_000;
const WORD_CACHE_SIZE = 1_000_000;

/** A pattern for any of `tokens`; the longest wins. With no tokens it matches nothing. */
export function anyOf(tokens: readonly AddedToken[]): string {
  const spellings = tokens.map((token) => token.content).sort((a, b) => b.length - a.length);
  return spellings.length === 0 ? '(?!)' : spellings.map(escapeRegExp).join('|');
}

/** Drops the white space that the tokens on either side of `text` swallow. */
export function stripBetween(before: AddedToken | undefined, text: string, after: AddedToken | undefined): string {
  const rest = before?.rstrip ? text.trimStart() : text;
  return after?.lstrip ? rest.trimEnd() : rest;
}

/** The library's patterns use JavaScript's \d and \s, where the Rust tokenizer means any numeral and Unicode's White_Space. */
function matchRustClasses(stage: PreTokenizer | null): void {
  stage?.tokenizers?.forEach(matchRustClasses);
  if (stage?.config?.type === 'Digits') stage.pattern = stage.config.individual_digits ? /\P{N}+|\p{N}/gu : /\P{N}+|\p{N}+/gu;
  if (stage?.config?.type === 'ByteLevel' && stage.pattern) {
    stage.pattern = new RegExp(stage.pattern.source.replaceAll('\\s', '\\p{White_Space}').replaceAll('\\S', '\\P{White_Space}'), 'gu');
  }
}

/** The library's byte fallback drops U+FEFF from the start of every run of bytes. */
function keepByteOrderMarks(stage: Decoder | null): void {
  stage?.decoders?.forEach(keepByteOrderMarks);
  if (stage?.text_decoder) stage.text_decoder = new TextDecoder('utf-8', { ignoreBOM: true });
}

/** Text to ids and back. Text never yields a special token: those enter a prompt only by id. */
export class TextTokenizer {
  readonly specialTokens: readonly AddedToken[];
  private readonly specialIds: ReadonlySet<number>;
  /** Added tokens that are not special, such as Qwen's `<think>`: any text may spell them. */
  private readonly ordinaryTokens: ReadonlyMap<string, AddedToken>;
  private readonly ordinaryPattern: RegExp;
  private readonly segments = new BoundedCache<readonly number[]>(SEGMENT_CACHE_SIZE, (text) => text.length + 16);
  private readonly words = new BoundedCache<readonly number[]>(WORD_CACHE_SIZE, (word) => word.length + 16);

  constructor(
    private readonly pipeline: Pipeline,
    added: readonly AddedToken[],
    /** tokenizer_config.json */
    readonly config: JsonObject,
    /** The spellings of `bos_token`, `eos_token` and the like. */
    readonly namedTokens: Readonly<Record<string, string>>,
  ) {
    matchRustClasses(pipeline.pre_tokenizer);
    keepByteOrderMarks(pipeline.decoder);
    const ordinary = added.filter((token) => !token.special);
    this.specialTokens = added.filter((token) => token.special);
    this.specialIds = new Set(this.specialTokens.map((token) => token.id));
    this.ordinaryTokens = new Map(ordinary.map((token) => [token.content, token]));
    this.ordinaryPattern = new RegExp(`(${anyOf(ordinary)})`);
  }

  idOf(token: string | undefined): number | undefined {
    return token === undefined ? undefined : this.pipeline.token_to_id(token);
  }

  spellingOf(id: number): string | undefined {
    return this.pipeline.id_to_token(id);
  }

  /** `atStart`: nothing precedes the text. SentencePiece-style tokenizers put a space only there. */
  encode(text: string, atStart: boolean): readonly number[] {
    return atStart ? this.encodeSegment(text, true) : this.segments.get(text, () => this.encodeSegment(text, false));
  }

  /** A model may have more embedding rows than the tokenizer has tokens; those ids have no text. */
  decode(ids: readonly number[]): string {
    const known = ids.filter((id) => this.pipeline.id_to_token(id) !== undefined);
    return known.length === 0 ? '' : this.pipeline.decode(known, { clean_up_tokenization_spaces: false });
  }

  private encodeSegment(text: string, atStart: boolean): number[] {
    const { normalizer, pre_tokenizer: preTokenizer } = this.pipeline;
    const ids: number[] = [];
    // Text and added tokens alternate.
    const pieces = text.split(this.ordinaryPattern);
    for (let i = 0; i < pieces.length; i += 2) {
      const next = this.ordinaryTokens.get(pieces[i + 1] ?? '');
      const plain = stripBetween(this.ordinaryTokens.get(pieces[i - 1] ?? ''), pieces[i]!, next);
      if (plain !== '') {
        const normalized = normalizer ? normalizer(plain) : plain;
        const words = preTokenizer ? preTokenizer(normalized, { section_index: atStart ? i : i + 1 }) : [normalized];
        for (const word of words) for (const id of this.words.get(word, () => this.encodeWord(word))) ids.push(id);
      }
      if (next) ids.push(next.id);
    }
    return ids;
  }

  private encodeWord(word: string): number[] {
    const unknown = this.pipeline.model.unk_token_id;
    return this.pipeline.model([word]).flatMap((token) => {
      const id = this.idOf(token) ?? unknown;
      if (id === undefined) return [];
      // A vocabulary may hold a special token as a word of its own.
      const spellsSpecial = id !== unknown && this.specialIds.has(id) && token.length > 1;
      return spellsSpecial ? [...token].flatMap((character) => this.encodeWord(character)) : [id];
    });
  }
}

function spelling(token: unknown): string | undefined {
  const content = isJsonObject(token) ? token.content : token;
  return typeof content === 'string' && content !== '' ? content : undefined;
}

function namedTokens(config: JsonObject): Record<string, string> {
  const extra = isJsonObject(config.extra_special_tokens) ? config.extra_special_tokens : {};
  const named: Record<string, string> = {};
  for (const [key, value] of Object.entries({ ...config, ...extra })) {
    const content = spelling(value);
    if (key.endsWith('_token') && content !== undefined) named[key] = content;
  }
  return named;
}

/** tokenizer_config.json may add tokens to those of tokenizer.json, and makes special every token that it names. */
function addedTokens(definition: JsonObject, config: JsonObject): AddedToken[] {
  const byId = new Map(((definition.added_tokens ?? []) as AddedToken[]).map((token) => [token.id, token]));
  for (const [id, token] of Object.entries((config.added_tokens_decoder ?? {}) as Record<string, AddedToken>)) {
    byId.set(Number(id), { ...token, id: Number(id) });
  }
  const listed = [config.additional_special_tokens, config.extra_special_tokens].flatMap((list) => (Array.isArray(list) ? list : []));
  const vocabulary = isJsonObject(definition.model) && isJsonObject(definition.model.vocab) ? definition.model.vocab : {};
  for (const content of [...Object.values(namedTokens(config)), ...listed.flatMap((token) => spelling(token) ?? [])]) {
    const token = [...byId.values()].find((each) => each.content === content);
    const id = token?.id ?? vocabulary[content];
    if (typeof id === 'number') byId.set(id, { ...token, id, content, special: true });
  }
  return [...byId.values()];
}

/** transformers 5 builds a GPT2Tokenizer's pre-tokenizer itself, whatever tokenizer.json says. SmolLM2's loses its Digits stage. */
function classOverrides(config: JsonObject): JsonObject {
  if (!/^GPT2Tokenizer(Fast)?$/.test(String(config.tokenizer_class))) return {};
  return { pre_tokenizer: { type: 'ByteLevel', add_prefix_space: config.add_prefix_space === true } };
}

export async function loadTokenizer(files: ModelFiles): Promise<TextTokenizer> {
  const definition = await readModelJson(files.dir, 'tokenizer.json');
  if (!definition) {
    throw new InputError(`The model ${files.name} has no tokenizer.json in ${files.dir}. transformers' save_pretrained writes one.`);
  }
  const legacyNames = await readModelJson(files.dir, 'special_tokens_map.json');
  const config = { ...legacyNames, ...(await readModelJson(files.dir, 'tokenizer_config.json')) };
  const { Tokenizer } = await import('@huggingface/tokenizers');
  try {
    const added = addedTokens(definition, config);
    const stages = { normalizer: null, pre_tokenizer: null, post_processor: null, decoder: null, ...definition, ...classOverrides(config) };
    const pipeline = new Tokenizer({ ...stages, added_tokens: added }, config) as unknown as Pipeline;
    return new TextTokenizer(pipeline, added, config, namedTokens(config));
  } catch (error) {
    throw new InputError(`Cannot load the tokenizer of ${files.name} from ${files.dir}: ${messageOf(error)}`);
  }
}
