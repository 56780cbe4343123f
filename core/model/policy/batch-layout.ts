// Lays the nodes of a prefix tree out as a graph's inputs. The `trace` functions declare those inputs, and the `layOut` functions fill
// them.
import chunk from 'lodash/chunk.js';
import range from 'lodash/range.js';
import uniqBy from 'lodash/uniqBy.js';
import { InputError } from '../../base/errors.js';
import { floats, integers, longs, scalar, type Feeds, type FloatType } from '../../tensor/data.js';
import { cast, input, withRows, type Tensor } from '../../tensor/index.js';
import type { Patches } from '../chat/messages.js';
import type { Architecture, MemoryOptions, TokenBatch } from '../layers/architecture.js';
import { BlockAttention, isWide, type KeyTable } from '../layers/attention.js';
import { SPARE_PAGE } from './kv-cache.js';
import type { TokenNode } from './prefix-tree.js';
import { layOutRecurrence, layOutRecurrentStep, traceRecurrence, type StateMove } from './recurrence.js';

const WIDTHS = [1, 2, 4, 8, 16, 32, 64, 128, 256];
/** The most pairs of a query and a key in a block. It bounds the memory of attention that takes a block at a time. */
const BLOCK_PAIRS = 2 ** 22;
/** Fetching a key for a block costs about as much as multiplying it with this many queries. */
const KEY_COST = 24;
/** In a wide model, giving a block a turn of its own costs about as much as this many pairs. */
const TURN_COST = 6000;

function tokenInputs({ length }: BlockAttention): Omit<TokenBatch, 'attend' | 'previous' | 'recur'> {
  return {
    ids: input('text:ids', [length], 'int32'),
    positions: input('text:positions', [length, 3]),
    imageRows: input('text:image_rows', [length], 'int32'),
    outputs: input('text:outputs', ['outputs'], 'int32'),
  };
}

/** For a pass that has all of its tokens' ancestors. */
export function traceBatch({ heads, recurrent }: Architecture, memory: MemoryOptions = {}): TokenBatch {
  const attention = new BlockAttention('text', heads, memory);
  const { previous, recur } = traceRecurrence(attention.length, recurrent, 'whole');
  return { ...tokenInputs(attention), memory, attend: (_, q, k, v) => attention.attend(q, k, v), previous, recur };
}

/**
 * For a pass that writes its keys and values into the cache, and reads them all from there. `caches` receives each tensor as it is left,
 * and `states` those of the recurrent layers. Only these layers tell a pass over prompts from a step of decoding.
 */
export function traceCachedBatch(
  { heads, recurrent }: Architecture,
  dtype: FloatType,
  { fusedAttention }: MemoryOptions,
  pass: 'prompts' | 'step',
): { batch: TokenBatch; caches: ReadonlyMap<string, Tensor>; states: ReadonlyMap<string, Tensor> } {
  const attention = new BlockAttention('text', heads, { fusedAttention });
  const attend = attention.overPages(input('text:step', []));
  const pages = input('text:pages', [attention.length, 1], 'int64');
  const caches = new Map<string, Tensor>();
  const written = (name: string, x: Tensor): Tensor => {
    caches.set(name, withRows(input(name, ['capacity', x.size(1)], dtype), pages, cast(x, dtype)));
    return caches.get(name)!;
  };
  const { states, ...recurrence } = traceRecurrence(attention.length, recurrent, pass);
  const batch: TokenBatch = {
    ...tokenInputs(attention),
    ...recurrence,
    attend: (layer, q, k, v) => attend(q, written(`cache:keys.${layer}`, k), written(`cache:values.${layer}`, v)),
  };
  return { batch, caches, states };
}

export function checkToken({ vocabularySize }: Architecture, token: number): void {
  if (token >= 0 && token < vocabularySize) return;
  throw new InputError(`the tokenizer gave the id ${token}, but the model's vocabulary has ${vocabularySize} entries`);
}

export function sharedDepth(a: TokenNode, b: TokenNode): number {
  while (a !== b) {
    if (a.depth > b.depth) a = a.parent!;
    else b = b.parent!;
  }
  return a.depth;
}

/** Wide blocks fetch shared keys less often; narrow ones score fewer keys that a query cannot see. Each query has `own` more keys. */
export function blockWidth(nodes: readonly TokenNode[], own = 0, turnCost = 0): number {
  const added = nodes.map((node, i) => (i === 0 ? 0 : node.depth - sharedDepth(nodes[i - 1]!, node)));
  let best = { width: 1, cost: Infinity };
  for (const most of WIDTHS) {
    const blocks = Math.ceil(nodes.length / most);
    const width = Math.ceil(nodes.length / blocks);
    let [span, keys] = [0, 0];
    for (let i = 0; i < nodes.length; i++) {
      keys = i % width === 0 ? nodes[i]!.depth : keys + added[i]!;
      span = Math.max(span, keys);
    }
    const cost = blocks * ((span + width * own) * (width + KEY_COST) + turnCost);
    if (cost < best.cost && (most === 1 || width * span <= BLOCK_PAIRS)) best = { width, cost };
  }
  return best.width;
}

function keyCount(queries: readonly TokenNode[]): number {
  return queries.reduce((count, query, at) => count + query.depth - (at === 0 ? 0 : sharedDepth(queries[at - 1]!, query)), 0);
}

/** Writes the keys that a run of queries sees, and gives their count. In depth-first order, the queries that see a key are consecutive. */
function fillKeys(queries: readonly TokenNode[], { keys, from, to }: KeyTable): number {
  /** By depth: where the table has each of the latest query's ancestors. */
  const path = new Int32Array(Math.max(...queries.map(({ depth }) => depth)) + 1);
  let count = 0;
  queries.forEach((query, at) => {
    const previous = queries[at - 1];
    const shared = previous ? sharedDepth(previous, query) : 0;
    for (let depth = previous?.depth ?? 0; depth > shared; depth--) to[path[depth]!] = at;
    for (let node = query; node.depth > shared; node = node.parent!) {
      const entry = (path[node.depth] = count + node.depth - shared - 1);
      keys[entry] = node.slot;
      from[entry] = at;
      to[entry] = queries.length;
    }
    count += query.depth - shared;
  });
  return count;
}

/** Each once, in the order of their first tokens. */
export function imagesOf(nodes: readonly TokenNode[]): Patches[] {
  return uniqBy(nodes.flatMap(({ image }) => image?.patches ?? []), 'hash');
}

/** `nodes` are in depth-first order, and they and their ancestors have slots. `images` are in the order of their features' rows. */
function layOutNodes(
  architecture: Architecture,
  nodes: readonly TokenNode[],
  outputs: readonly TokenNode[],
  images: readonly Patches[],
  paged: boolean,
): { feeds: Feeds; length: number } {
  const width = blockWidth(nodes, 0, !paged && isWide(architecture.heads) ? TURN_COST : 0);
  const length = Math.ceil(nodes.length / width) * width;
  const [ids, positions, imageRows] = [new Int32Array(length), new Float32Array(3 * length), new Int32Array(length)];
  let rows = 1;
  const firstRows = new Map<string, number>();
  for (const { hash, rows: down, columns } of images) {
    firstRows.set(hash, rows);
    rows += (down * columns) / architecture.vision!.merge ** 2;
  }
  const places = new Map<TokenNode, number>(outputs.map((node) => [node, 0]));
  nodes.forEach((node, index) => {
    checkToken(architecture, node.token);
    ids[index] = node.token;
    positions.set(node.position, 3 * index);
    if (node.image) imageRows[index] = firstRows.get(node.image.patches.hash)! + node.image.index;
    if (places.has(node)) places.set(node, index);
  });
  const blocks = chunk(nodes, width);
  const feeds = {
    ...BlockAttention.feeds('text', width, blocks.map(keyCount), (block, table) => fillKeys(blocks[block]!, table), paged),
    ...(architecture.recurrent && layOutRecurrence(nodes, length)),
    'text:ids': integers(ids),
    'text:positions': floats(positions, [length, 3]),
    'text:image_rows': integers(imageRows),
    // The runtime's kernels are not all defined on empty tensors.
    'text:outputs': integers(outputs.length > 0 ? outputs.map((node) => places.get(node)!) : [0]),
  };
  return { feeds, length };
}

/**
 * For `traceBatch`, but for the tower's inputs. `nodes` are a whole tree in depth-first order; `outputs` are those whose logits are wanted.
 */
export function layOut(
  architecture: Architecture,
  nodes: readonly TokenNode[],
  outputs: readonly TokenNode[],
  images: readonly Patches[],
): Feeds {
  nodes.forEach((node, index) => (node.slot = index));
  return layOutNodes(architecture, nodes, outputs, images, false).feeds;
}

const pageFeed = (pages: readonly number[], length: number): Feeds[string] =>
  longs(range(length).map((at) => pages[at] ?? SPARE_PAGE), [length, 1]);

/** For `traceCachedBatch`. Each node's slot is its page, and its ancestors are in the cache or among `nodes`. */
export function layOutPrompts(...[architecture, nodes, outputs, images]: Parameters<typeof layOut>): Feeds {
  const { feeds, length } = layOutNodes(architecture, nodes, outputs, images, true);
  return { ...feeds, 'text:pages': pageFeed(nodes.map(({ slot }) => slot), length), 'text:step': scalar(0) };
}

/**
 * For `traceCachedBatch`: steps that each add a token after each of `ends`, which are cached. `pages` has each row's, by step.
 * The `tables` serve all the steps, so that little is sent for one.
 */
export function layOutChunk(
  ends: readonly TokenNode[],
  pages: readonly (readonly number[])[],
): { tables: Feeds; stepFeeds(step: number, tokens: readonly number[], states?: readonly StateMove[]): Feeds } {
  const width = blockWidth(ends, pages[0]!.length);
  const length = Math.ceil(ends.length / width) * width;
  const [blocks, steps] = [chunk(ends, width), pages[0]!.length];
  const fill = (block: number, table: KeyTable): void => {
    let at = fillKeys(blocks[block]!, table);
    pages.slice(block * width, (block + 1) * width).forEach((own, row) => {
      table.keys.set(own, at);
      table.since.set(range(steps), at);
      table.from.fill(row, at, at + steps);
      table.to.fill(row + 1, at, (at += steps));
    });
  };
  return {
    tables: {
      ...BlockAttention.feeds('text', width, blocks.map((queries) => keyCount(queries) + queries.length * steps), fill, true),
      'text:image_rows': integers(new Int32Array(length)),
      'text:outputs': integers(range(ends.length)),
    },
    stepFeeds: (step, tokens, states) => ({
      ...(states && layOutRecurrentStep(states, length)),
      'text:ids': integers(range(length).map((row) => tokens[row] ?? 0)),
      'text:positions': floats(range(3 * length).map((at) => (ends[Math.floor(at / 3)]?.next ?? 0) + step), [length, 3]),
      'text:pages': pageFeed(pages.map((own) => own[step]!), length),
      'text:step': scalar(step),
    }),
  };
}
