// Batched sampling. One graph serves prompts and replies alike: it adds its tokens' keys and values to the cache, and leaves their
// logits on the device, where a second graph draws from them. A recurrent model has a graph for prompts and one for replies.
import chunk from 'lodash/chunk.js';
import difference from 'lodash/difference.js';
import partition from 'lodash/partition.js';
import range from 'lodash/range.js';
import sumBy from 'lodash/sumBy.js';
import { limiter } from '../../base/concurrency.js';
import { InputError, RecipeError } from '../../base/errors.js';
import type { Call, Device } from '../../tensor/backend/backend.js';
import { elementCount, type Feeds, type TensorType } from '../../tensor/data.js';
import type { Tensor } from '../../tensor/index.js';
import type { ChatFormat } from '../chat/messages.js';
import { imagesOf, layOutChunk, layOutPrompts, traceCachedBatch } from './batch-layout.js';
import { KeyValueCache, SPARE_PAGE } from './kv-cache.js';
import type { Network } from './network.js';
import type { Completion, GenerationRequest, GenerationSettings, Limits } from './policy.js';
import { PrefixTree, type TokenNode } from './prefix-tree.js';
import { Program } from './program.js';
import { RECURRENT_CHUNK } from './recurrence.js';
import { LOGITS, TokenSampler } from './token-sampler.js';

/** A pass over prompts has at most so many tokens, and so many pairs of a token and one that it sees. These bound its memory. */
const PASS = { tokens: 1024, pairs: 2 ** 23 };
/** Fused attention stores no pairs, and its GPU would finish a shorter pass before the host has launched it. */
const FUSED_PASS = { tokens: 4096, pairs: Infinity };
/**
 * The attention tables of a batch stay on the device for a chunk of so many steps, or until this share of its rows has finished.
 * A chunk of at least `replayed` steps is worth recording.
 */
const CHUNK = { steps: 32, finished: 0.25, replayed: 3 };

/** How many replies are decoded together, unless the settings say. At 32 rows a CPU is near its peak, on all but a tiny model. */
export function defaultBatchSize(device: Device, parameters: number): number {
  return device === 'cpu' && parameters >= 20e6 ? 32 : 128;
}

interface Row extends GenerationRequest {
  readonly tokens: number[];
  readonly logprobs: number[];
  /** The last of its tokens that is in the cache, which it holds. */
  node: TokenNode;
  completion?: Completion;
}

type Kept = Pick<Row, 'node' | 'isOver'>;

/** Cuts a depth-first order into passes. One that starts within an image ends with it, so that no image is encoded twice. */
export function* passes(nodes: readonly TokenNode[], fusedAttention = false, recurrent = false): Generator<TokenNode[]> {
  const most = fusedAttention ? FUSED_PASS : PASS;
  for (let start = 0, end: number; start < nodes.length; start = end) {
    const goesOn = (at: number): boolean => Boolean(nodes[at]!.image?.index);
    let [depth, padding] = [nodes[start]!.depth, 0];
    for (end = start + 1; end < nodes.length && end - start + padding < most.tokens && (goesOn(end) || !goesOn(start)); end++) {
      if (recurrent && nodes[end]!.parent !== nodes[end - 1]) padding += RECURRENT_CHUNK;
      depth = Math.max(depth, nodes[end]!.depth);
      if ((end + 1 - start) * depth > most.pairs) break;
    }
    yield nodes.slice(start, end);
  }
}

export class Decoding {
  readonly program: Program;
  /** One page of each of the cache's tensors: those of keys and values, and those of recurrent states. */
  readonly pages: ReadonlyMap<string, TensorType>;
  readonly states: ReadonlyMap<string, TensorType>;
  private readonly stepProgram: Program;
  private readonly drawing: TokenSampler;
  private readonly cache: KeyValueCache;
  /** What is held for episodes that go on. */
  private kept: Kept[] = [];
  private tables: readonly string[] = [];
  private readonly turn = limiter(1);

  constructor(
    private readonly network: Network,
    private readonly chat: Pick<ChatFormat, 'endTokens' | 'decode'>,
    limits?: Limits,
    inIntegers = false,
  ) {
    const { architecture, parameters, backend, encoder } = network;
    const trace = (pass: 'prompts' | 'step'): ReturnType<typeof traceCachedBatch> & { outputs: Record<string, Tensor> } => {
      const traced = traceCachedBatch(architecture, parameters.cacheType, network.memory, pass);
      const logits = architecture.logits(parameters, { ...traced.batch, imageFeatures: encoder?.features });
      const written = [...traced.caches, ...traced.states].map(([name, tensor]) => [`new:${name}`, tensor]);
      return { ...traced, outputs: { [LOGITS]: logits, ...Object.fromEntries(written) } };
    };
    const { outputs, caches, states } = trace('prompts');
    const packed = { ...parameters.compileOptions, frozen: parameters.frozenTensors, inIntegers };
    // Each graph would have its own copy of the frozen matrices, and only products of few rows gain from one.
    this.program = new Program(backend, () => outputs, states.size > 0 ? parameters.compileOptions : packed);
    this.stepProgram = states.size > 0 ? new Program(backend, () => trace('step').outputs, packed) : this.program;
    const pagesOf = (tensors: ReadonlyMap<string, Tensor>): Map<string, TensorType> =>
      new Map([...tensors].map(([name, tensor]) => [name, { shape: [tensor.size(1)], dtype: tensor.dtype }]));
    [this.pages, this.states] = [pagesOf(caches), pagesOf(states)];
    this.drawing = new TokenSampler(backend, architecture.vocabularySize);
    this.cache = new KeyValueCache(new PrefixTree(architecture.vision).root, backend, this, limits);
  }

  generate(requests: readonly GenerationRequest[], settings: GenerationSettings): Promise<Completion[]> {
    return this.turn(async () => {
      const { contextLength } = this.network.architecture;
      const long = requests.find(({ prompt }) => prompt.tokens.length >= contextLength);
      if (long) {
        throw new InputError(`a prompt of ${long.prompt.tokens.length} tokens leaves no room in the model's context of ${contextLength}`);
      }
      try {
        return await this.generateInBatches(requests, settings);
      } finally {
        if (this.kept.length === 0) await this.empty();
      }
    });
  }

  /** Empties the cache. It must be, before the weights change. */
  release(): Promise<void> {
    return this.turn(() => this.empty());
  }

  private async empty(): Promise<void> {
    const { backend, encoder } = this.network;
    await Promise.all([this.cache.pages.isAllocated && backend.free([LOGITS, ...this.tables]), this.cache.clear(), encoder?.release()]);
    [this.kept, this.tables] = [[], []];
  }

  private async generateInBatches(requests: readonly GenerationRequest[], settings: GenerationSettings): Promise<Completion[]> {
    const { cache, network: { architecture, backend, parameters } } = this;
    const known = new PrefixTree(architecture.vision, cache.root);
    // Each request holds what the cache has of its prompt, until its batch comes.
    const found = requests.map(({ prompt }) => cache.pin(cache.resumable(known.longestKnown(prompt)))).reverse();
    const asking = new Set(requests.map(({ isOver }) => isOver));
    const [kept, done] = partition(this.kept.splice(0), ({ isOver }) => isOver?.() === false && !asking.has(isOver));
    for (const { node } of done) cache.release(node);

    const size = settings.batchSize ?? defaultBatchSize(backend.device, sumBy(parameters.all, ({ shape }) => elementCount(shape)));
    const longest = requests.reduce((most, { prompt }) => Math.max(most, prompt.tokens.length), 0) + settings.maxNewTokens;
    const completions: Completion[] = [];
    let ended: TokenNode[] = [];
    // A recurrent model's row has two states for a while: the one that its prompt goes on from, and its own.
    const room = Math.min(cache.pages.limit / longest, (cache.states?.limit ?? Infinity) / 2);
    for (const batch of chunk(requests, Math.min(size, Math.max(1, Math.floor(room))))) {
      const tree = new PrefixTree(architecture.vision, cache.root);
      const rows = batch.map((request): Row => ({ ...request, tokens: [], logprobs: [], node: cache.pin(tree.add(request.prompt)) }));
      const starts = rows.map(({ node }) => cache.pin(cache.resumable(node.parent!)));
      for (const node of [...ended, ...found.splice(-batch.length)]) cache.release(node);

      // Without room, the episodes whose next turn is furthest off give way.
      const needed = tree.nodes().filter(({ slot }) => slot < 0).length + sumBy(rows, (row) => this.limit(row, settings));
      while (!cache.hasRoom(needed, rows.length) && kept.length > 0) cache.release(kept.pop()!.node);
      for (let at = 0; !cache.hasRoom(needed, rows.length) && at < found.length; at++) {
        cache.release(found[at]!);
        found[at] = cache.pin(cache.root);
      }

      await this.decode(tree, rows, starts, settings);
      for (const { completion, continues, node, isOver } of rows) {
        completions.push(completion!);
        if (continues) kept.push({ node, isOver });
      }
      // The next batch may start with the same tokens.
      ended = rows.filter(({ continues }) => !continues).map(({ node }) => node);
    }
    for (const node of ended) cache.release(node);
    this.kept = kept;
    return completions;
  }

  /** `starts` are the tokens that the rows' prompts go on from. It releases them. */
  private async decode(tree: PrefixTree, rows: readonly Row[], starts: readonly TokenNode[], settings: GenerationSettings): Promise<void> {
    const { cache } = this;
    const waiting = new Map<TokenNode, Row[]>();
    for (const row of rows) waiting.set(row.node, [...(waiting.get(row.node) ?? []), row]);
    // A prompt's last token goes through the model even if it is cached, for its logits. So do those since the last recurrent state.
    const again = new Set<TokenNode>();
    rows.forEach(({ node }, at) => {
      for (; node !== starts[at] && !again.has(node); node = node.parent!) again.add(node);
    });
    const nodes = tree.nodes().filter((node) => node.slot < 0 || again.has(node));
    const fresh = nodes.filter(({ slot }) => slot < 0);
    const pages = await cache.pages.take(fresh.length, rows.length * Math.min(CHUNK.steps, settings.maxNewTokens - 1));
    pages.forEach((page, at) => (fresh[at]!.slot = page));

    const all = [...passes(nodes, this.network.memory.fusedAttention, Boolean(cache.states))];
    // Each pass holds the tokens that it goes on from, so that their states are written, and kept until then.
    const held = all.map((pass) => difference(pass.map(({ parent }) => parent!), pass).map((node) => cache.pin(node)));
    for (const node of starts) cache.release(node);
    for (const [at, pass] of all.entries()) {
      const stateless = pass.filter(({ pins, state }) => pins > 0 && state < 0);
      const states = await cache.states?.take(stateless.length);
      states?.forEach((state, index) => (stateless[index]!.state = state));
      await this.readPrompts(pass, waiting, settings);
      for (const node of held[at]!) cache.release(node);
    }
    let live = nodes.flatMap((node) => waiting.get(node) ?? []);
    while ((live = live.filter((row) => !row.completion)).length > 0) await this.decodeChunk(live, settings);

    // A reply's last token never enters the model.
    const [{ tokens }, replied] = [this.network, sumBy(rows, (row) => row.tokens.length - 1)];
    tokens.requested += replied + sumBy(rows, (row) => row.prompt.tokens.length);
    tokens.computed += replied + nodes.length;
  }

  /** Runs one pass over prompts, and draws the first token of each row whose prompt ends in it. */
  private async readPrompts(nodes: TokenNode[], waiting: ReadonlyMap<TokenNode, Row[]>, settings: GenerationSettings): Promise<void> {
    const { architecture, encoder } = this.network;
    const outputs = nodes.filter((node) => waiting.has(node));
    const images = (await encoder?.place(imagesOf(nodes))) ?? [];
    const draws = outputs.flatMap((node, output) => waiting.get(node)!.map((row) => ({ row, output })));
    const feeds = layOutPrompts(architecture, nodes, outputs, images);
    await this.step(this.program, { feeds, room: this.program.room(feeds) }, draws, settings);
  }

  /** `rows` are in depth-first order. Each has a token that was drawn, and has not been through the model. */
  private async decodeChunk(rows: readonly Row[], settings: GenerationSettings): Promise<void> {
    const { cache } = this;
    const steps = Math.min(CHUNK.steps, Math.max(...rows.map((row) => this.limit(row, settings) - row.tokens.length)));
    const pages = chunk(await cache.pages.take(rows.length * steps), steps);
    const states = await cache.moveOn(rows.map(({ node }) => node));
    const starts = rows.map(({ tokens }) => tokens.length - 1);
    const { tables, stepFeeds } = layOutChunk(rows.map(({ node }) => node), pages);
    this.tables = Object.keys(tables);
    await this.network.backend.put(tables);

    for (const step of range(steps)) {
      const draws = rows.map((row, output) => ({ row, output })).filter(({ row }) => !row.completion);
      if (draws.length <= (1 - CHUNK.finished) * rows.length) break;
      // A row that has finished still goes through the model, and must not change its state.
      const moves = states?.map(({ from, to }, at) => ({ from: step === 0 ? from : to, to: rows[at]!.completion ? SPARE_PAGE : to }));
      const feeds: Feeds = stepFeeds(step, rows.map(({ tokens }) => tokens.at(-1)!), moves);
      await this.step(this.stepProgram, { feeds, repeats: step < steps - 1, replays: steps >= CHUNK.replayed }, draws, settings);
    }

    // Rows that have said the same become one path.
    rows.forEach((row, index) => {
      let { node } = row;
      const entered = row.tokens.slice(starts[index], -1);
      pages[index]!.forEach((page, step) => {
        if (step < entered.length) node = node.child(entered[step]!);
        if (node.slot < 0) node.slot = page;
        else cache.pages.giveBack(page);
      });
      if (states && node.state < 0) node.state = states[index]!.to;
      else if (states) cache.states!.giveBack(states[index]!.to);
      cache.pin(node);
      cache.release(row.node);
      row.node = node;
    });
  }

  /** Runs the model, and gives each row of `draws` a token from the logits numbered `output`. */
  private async step(
    program: Program,
    call: Pick<Call, 'feeds' | 'repeats' | 'replays' | 'room'>,
    draws: readonly { readonly row: Row; readonly output: number }[],
    settings: GenerationSettings,
  ): Promise<void> {
    const inPlace = Object.fromEntries([...this.pages.keys(), ...this.states.keys()].map((name) => [`new:${name}`, name]));
    const calls: Call[] = [{ ...call, graph: await program.load(), inPlace, keep: { [LOGITS]: LOGITS } }];
    if (draws.length > 0) {
      const [outputs, uniforms] = [draws.map(({ output }) => output), draws.map(({ row }) => row.random.next())];
      calls.push({ ...(await this.drawing.call(settings, outputs, uniforms)), repeats: call.repeats });
    }
    const [, drawn] = await this.network.backend.run(calls);
    draws.forEach(({ row }, at) => {
      const logprob = Number(drawn!['logprob']!.data[at]);
      if (!Number.isFinite(logprob)) {
        throw new RecipeError('the model gave logits that are not finite: its weights are damaged or have diverged');
      }
      row.tokens.push(Number(drawn!['token']!.data[at]));
      row.logprobs.push(logprob);
      row.completion = this.finished(row, settings);
    });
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
