import chunk from 'lodash/chunk.js';
import range from 'lodash/range.js';
import sumBy from 'lodash/sumBy.js';
import type { Device } from '../backend/types.js';
import type { ChatFormat } from '../chat/types.js';
import { InputError, RecipeError } from '../errors.js';
import { elementCount, floats, integers, type Feeds, type FloatData } from '../tensor/data.js';
import { input, type Tensor } from '../tensor/index.js';
import { drawFeeds, drawTokens } from './draw.js';
import { layOut } from './layout.js';
import { Program, type Network } from './network.js';
import { layOutStretch, traceStretch } from './stretch.js';
import { PrefixTree, TokenNode } from './tree.js';
import type { Completion, GenerationRequest, GenerationSettings, Limits } from './types.js';

/** The prompt tokens in one pass. It bounds memory. */
const MAX_PASS_TOKENS = 1024;

/**
 * The most tokens in a stretch, and the share of its rows at which it ends early. A row that has finished is computed until
 * then, which costs a CPU its full price. A GPU hardly notices, but must be sent the cache for each stretch. Only CUDA keeps
 * what a stretch adds to the cache on the device from turn to turn.
 */
function paceOn(device: Device): { turns: number; tooFew: number } {
  return { turns: device === 'cuda' ? 128 : 16, tooFew: device === 'cpu' ? 0.75 : 0 };
}

/** How many replies are decoded together, unless the settings say. At 32 rows a CPU is near its peak, on all but a tiny model. */
export function defaultBatchSize(device: Device, parameters: number): number {
  return device === 'cpu' && parameters >= 20e6 ? 32 : 128;
}

interface Row extends GenerationRequest {
  readonly tokens: number[];
  readonly logprobs: number[];
  /** Its last token. */
  node: TokenNode;
  completion?: Completion;
}

/** Cuts a depth-first order into passes, never through an image, which would then be encoded twice. */
export function* passes(nodes: readonly TokenNode[]): Generator<TokenNode[]> {
  for (let start = 0; start < nodes.length; ) {
    let end = start + MAX_PASS_TOKENS;
    while (nodes[end]?.image?.index) end++;
    yield nodes.slice(start, end);
    start = end;
  }
}

/** Batched decoding over a key-value cache in which every distinct prefix stands once. */
export class Decoding {
  readonly prompts: Program;
  readonly stretch: Program;
  readonly caches = new Map<string, Tensor>();
  /** The cache's rows that are in use. */
  private filled = 0;

  constructor(
    private readonly network: Network,
    private readonly chat: Pick<ChatFormat, 'endTokens' | 'decode'>,
    private readonly limits?: Limits,
  ) {
    const { architecture, parameters, backend } = network;
    const logits = network.traceLogits(this.caches);
    this.prompts = new Program(backend, () => {
      const { token, logprob } = drawTokens(logits.gather(input('first:output', ['draws'], 'int32')), input('first:uniform', ['draws', 1]));
      return { tokens: token, logprobs: logprob, ...Object.fromEntries([...this.caches].map(([cache, rows]) => [`new:${cache}`, rows])) };
    });
    const caches = [...this.caches.keys()];
    this.stretch = new Program(backend, () => traceStretch(architecture, parameters, caches, [...chat.endTokens]), 'narrow');
  }

  async generate(requests: readonly GenerationRequest[], settings: GenerationSettings): Promise<Completion[]> {
    const { architecture: { contextLength, heads }, backend, parameters } = this.network;
    const long = requests.find(({ prompt }) => prompt.tokens.length >= contextLength);
    if (long) {
      throw new InputError(`a prompt of ${long.prompt.tokens.length} tokens leaves no room in the model's context of ${contextLength}`);
    }

    const empty = Object.fromEntries([...this.caches.keys()].map((cache) => [cache, [heads.keys, 1, heads.size]]));
    await backend.zero(empty);
    const completions: Completion[] = [];
    const size = settings.batchSize ?? defaultBatchSize(backend.device, sumBy(parameters.all, ({ shape }) => elementCount(shape)));
    const longest = requests.reduce((most, { prompt }) => Math.max(most, prompt.tokens.length), 0) + settings.maxNewTokens;
    const room = Math.max(1, Math.floor((this.limits?.cachedTokens ?? Infinity) / longest));
    for (const batch of chunk(requests, Math.min(size, room))) completions.push(...(await this.decode(batch, settings)));
    // Training needs the memory.
    await backend.zero(empty);
    return completions;
  }

  private async decode(requests: readonly GenerationRequest[], settings: GenerationSettings): Promise<Completion[]> {
    const { architecture, tokens } = this.network;
    const tree = new PrefixTree(architecture.vision);
    const rows = requests.map((request): Row => ({ ...request, tokens: [], logprobs: [], node: tree.add(request.prompt) }));
    const waiting = new Map<TokenNode, Row[]>();
    for (const row of rows) waiting.set(row.node, [...(waiting.get(row.node) ?? []), row]);
    const nodes = tree.nodes();

    // Both before either runs, so that a GPU is sent its weights once for the two.
    await Promise.all([this.prompts.load(), settings.maxNewTokens > 1 && this.stretch.load()]);
    this.filled = 0;
    for (const pass of passes(nodes)) await this.readPrompts(pass, waiting, settings);
    let live = nodes.flatMap((node) => waiting.get(node) ?? []);
    while ((live = live.filter((row) => !row.completion)).length > 0) await this.runStretch(live, settings);

    // A reply's last token never enters the model.
    const replied = sumBy(rows, (row) => row.tokens.length - 1);
    tokens.requested += replied + sumBy(rows, (row) => row.prompt.tokens.length);
    tokens.computed += replied + nodes.length;
    return rows.map(({ completion }) => completion!);
  }

  /** Runs one pass over prompts, and draws the first token of each row whose prompt ends in it. */
  private async readPrompts(nodes: TokenNode[], waiting: ReadonlyMap<TokenNode, Row[]>, settings: GenerationSettings): Promise<void> {
    const outputs = nodes.filter((node) => waiting.has(node));
    const draws = outputs.flatMap((node, output) => waiting.get(node)!.map((row) => ({ row, output, uniform: row.random.next() })));
    // The runtime's kernels are not all defined on empty tensors.
    const fed = draws.length > 0 ? draws : [{ output: 0, uniform: 0 }];
    const { tokens, logprobs } = await this.run(this.prompts, {
      ...layOut(this.network.architecture, nodes, outputs, this.filled),
      ...drawFeeds(settings, fed.length),
      'first:output': integers(fed.map(({ output }) => output)),
      'first:uniform': floats(fed.map(({ uniform }) => uniform), [fed.length, 1]),
    });
    this.filled += nodes.length;
    draws.forEach(({ row }, at) => this.extend(row, tokens!.data[at]!, logprobs!.data[at]!, settings));
  }

  private async runStretch(rows: readonly Row[], settings: GenerationSettings): Promise<void> {
    const { architecture, backend } = this.network;
    const pace = paceOn(backend.device);
    const most = Math.min(pace.turns, Math.max(...rows.map((row) => this.limit(row, settings) - row.tokens.length)));
    // A row takes from its stream only what it uses, so its next reply does not depend on the other rows.
    const starts = rows.map(({ node, random }) => ({ node, uniforms: random.peek(most) }));
    const { feeds, length } = layOutStretch(architecture, starts, pace.tooFew);
    const { tokens, logprobs } = await this.run(this.stretch, { ...feeds, ...drawFeeds(settings, length) });
    const turns = tokens!.shape[1]!;
    rows.forEach((row, index) => {
      for (const at of range(index * turns, (index + 1) * turns)) {
        if (row.completion) break;
        row.node.slot = this.filled + at;
        row.random.next();
        this.extend(row, tokens!.data[at]!, logprobs!.data[at]!, settings);
      }
    });
    this.filled += rows.length * turns;
  }

  private async run(program: Program, feeds: Feeds): Promise<Record<string, FloatData>> {
    const into = Object.fromEntries([...this.caches.keys()].map((cache) => [`new:${cache}`, cache]));
    return (await program.run([{ feeds, fetch: ['tokens', 'logprobs'], append: { at: this.filled, into, readBy: 'text:past' } }]))[0]!;
  }

  private extend(row: Row, token: number, logprob: number, settings: GenerationSettings): void {
    if (!Number.isFinite(logprob)) {
      throw new RecipeError('the model gave logits that are not finite: its weights are damaged or have diverged');
    }
    row.tokens.push(token);
    row.logprobs.push(logprob);
    // A new node, not `node.child`: one prompt may continue another, and its tokens have been computed already.
    row.node = new TokenNode(row.node, token);
    row.completion = this.finished(row, settings);
  }

  private limit({ prompt }: Row, { maxNewTokens }: GenerationSettings): number {
    return Math.min(maxNewTokens, this.network.architecture.contextLength - prompt.tokens.length);
  }

  private finished(row: Row, settings: GenerationSettings): Completion | undefined {
    const [{ chat }, { tokens, logprobs }, { stopStrings }] = [this, row, settings];
    if (chat.endTokens.has(tokens.at(-1)!)) return { tokens, logprobs, text: chat.decode(tokens), finish: 'end' };

    // A token is at least a byte, so a stop string that the last token completes lies in this tail.
    const stopped = stopStrings.some((stop) => chat.decode(tokens.slice(-Buffer.byteLength(stop) - 1)).includes(stop));
    if (stopped) {
      const text = chat.decode(tokens);
      const ends = stopStrings.filter((stop) => text.includes(stop)).map((stop) => text.indexOf(stop) + stop.length);
      if (ends.length > 0) return { tokens, logprobs, text: text.slice(0, Math.min(...ends)), finish: 'stop' };
    }

    return tokens.length >= this.limit(row, settings) ? { tokens, logprobs, text: chat.decode(tokens), finish: 'length' } : undefined;
  }
}
