import chunk from 'lodash/chunk.js';
import type { ChatFormat } from '../chat/types.js';
import { InputError } from '../errors.js';
import { scalar } from '../tensor/data.js';
import type { Tensor } from '../tensor/index.js';
import { layOut } from './layout.js';
import { Program, type Network } from './network.js';
import { PrefixTree, TokenNode } from './tree.js';
import type { Completion, GenerationRequest, GenerationSettings } from './types.js';

/** These bound memory: the replies that are decoded together, and the prompt tokens in one pass. */
const MAX_ROWS = 128;
const MAX_PASS_TOKENS = 1024;

interface Row extends GenerationRequest {
  readonly tokens: number[];
  readonly logprobs: number[];
  completion?: Completion;
}

/** The rows that wait for the token after each node. Rows that agree so far share a node. */
type Frontier = Map<TokenNode, Row[]>;

/** Cuts a depth-first order into passes, never through an image, which would then be encoded twice. */
function* passes(nodes: readonly TokenNode[]): Generator<TokenNode[]> {
  for (let start = 0; start < nodes.length; ) {
    let end = start + MAX_PASS_TOKENS;
    while (nodes[end]?.image?.index) end++;
    yield nodes.slice(start, end);
    start = end;
  }
}

/** Batched decoding over a key-value cache in which every distinct prefix stands once. */
export class Decoding {
  private readonly program: Program;
  private readonly caches = new Map<string, Tensor>();

  constructor(
    private readonly network: Network,
    private readonly chat: Pick<ChatFormat, 'endTokens' | 'decode'>,
  ) {
    const logprobs = network.traceLogprobs(this.caches);
    const fresh = Object.fromEntries([...this.caches].map(([cache, rows]) => [`new:${cache}`, rows]));
    this.program = new Program(network.backend, () => ({ logprobs, ...fresh }));
  }

  async generate(requests: readonly GenerationRequest[], settings: GenerationSettings): Promise<Completion[]> {
    const { architecture: { contextLength, heads }, backend } = this.network;
    const long = requests.find(({ prompt }) => prompt.tokens.length >= contextLength);
    if (long) {
      throw new InputError(`a prompt of ${long.prompt.tokens.length} tokens leaves no room in the model's context of ${contextLength}`);
    }

    const rows = requests.map((request): Row => ({ ...request, tokens: [], logprobs: [] }));
    const empty = Object.fromEntries([...this.caches.keys()].map((cache) => [cache, [heads.keys, 1, heads.size]]));
    await backend.zero(empty);
    for (const batch of chunk(rows, MAX_ROWS)) await this.decode(batch, settings);
    // Training needs the memory.
    await backend.zero(empty);
    return rows.map(({ completion }) => completion!);
  }

  private async decode(rows: readonly Row[], settings: GenerationSettings): Promise<void> {
    const tree = new PrefixTree(this.network.architecture.vision?.merge);
    let frontier: Frontier = new Map();
    for (const row of rows) {
      const end = tree.add(row.prompt);
      frontier.set(end, [...(frontier.get(end) ?? []), row]);
      this.network.tokens.requested += row.prompt.tokens.length;
    }

    let slot = 0;
    for (let nodes = tree.nodes(); nodes.length > 0; nodes = [...frontier.keys()]) {
      const next: Frontier = new Map();
      for (const pass of passes(nodes)) {
        await this.advance(pass, slot, frontier, next, settings);
        slot += pass.length;
      }
      frontier = next;
    }
  }

  /** Runs one pass, draws a token for each row that waits on it, and adds the rows that go on to `next`. */
  private async advance(nodes: TokenNode[], slot: number, frontier: Frontier, next: Frontier, settings: GenerationSettings): Promise<void> {
    const { architecture, backend, tokens } = this.network;
    const greedy = settings.temperature === 0;
    const outputs = nodes.filter((node) => frontier.has(node));
    const feeds = { ...layOut(architecture, nodes, outputs, slot), temperature: scalar(greedy ? 1 : settings.temperature) };
    const into = Object.fromEntries([...this.caches.keys()].map((cache) => [`new:${cache}`, cache]));
    await this.program.run([{ feeds, keep: { logprobs: 'next' }, append: { at: slot, into } }]);
    tokens.computed += nodes.length;

    const draws = outputs.flatMap((node, row) => frontier.get(node)!.map(({ random }) => ({ row, uniform: random.next() })));
    const drawn = (await backend.draw({ from: 'next', draws, topK: greedy ? 1 : settings.topK, topP: settings.topP })).reverse();
    for (const node of outputs) {
      // New nodes, not `node.child`: one prompt may continue another, and its tokens have been computed already.
      const children = new Map<number, Row[]>();
      for (const row of frontier.get(node)!) {
        const { token, logprob } = drawn.pop()!;
        row.tokens.push(token);
        row.logprobs.push(logprob);
        row.completion = this.finished(row, settings);
        if (row.completion) continue;
        children.set(token, [...(children.get(token) ?? []), row]);
        tokens.requested++;
      }
      for (const [token, rows] of children) next.set(new TokenNode(node, token), rows);
    }
  }

  private finished({ prompt, tokens, logprobs }: Row, { maxNewTokens, stopStrings }: GenerationSettings): Completion | undefined {
    const { chat } = this;
    if (chat.endTokens.has(tokens.at(-1)!)) return { tokens, logprobs, text: chat.decode(tokens), finish: 'end' };

    // A token is at least a byte, so a stop string that the last token completes lies in this tail.
    const stopped = stopStrings.some((stop) => chat.decode(tokens.slice(-Buffer.byteLength(stop) - 1)).includes(stop));
    if (stopped) {
      const text = chat.decode(tokens);
      const ends = stopStrings.filter((stop) => text.includes(stop)).map((stop) => text.indexOf(stop) + stop.length);
      if (ends.length > 0) return { tokens, logprobs, text: text.slice(0, Math.min(...ends)), finish: 'stop' };
    }

    const limit = Math.min(maxNewTokens, this.network.architecture.contextLength - prompt.tokens.length);
    return tokens.length >= limit ? { tokens, logprobs, text: chat.decode(tokens), finish: 'length' } : undefined;
  }
}
