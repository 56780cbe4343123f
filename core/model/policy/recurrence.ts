// Recurrent layers over a prefix tree. The tree is cut into chunks, which are short paths without a fork, and a loop takes the state from
// each chunk to those that follow it. The loop holds only the states that a later chunk still needs: about one for each open fork.
import range from 'lodash/range.js';
import sortBy from 'lodash/sortBy.js';
import { pullBack } from '../../tensor/autodiff.js';
import { elementCount, floats, integers, longs, type Feeds } from '../../tensor/data.js';
import { concat, input, where, withGradient, withRows, zeros, type Tensor } from '../../tensor/index.js';
import { scanned } from '../../tensor/regions.js';
import type { Dim } from '../../tensor/shape.js';
import type { Scan, TokenBatch } from '../layers/architecture.js';
import { EMPTY_STATE, SPARE_PAGE } from './kv-cache.js';
import type { TokenNode } from './prefix-tree.js';

/** The most tokens in a chunk. */
export const RECURRENT_CHUNK = 64;

/** The cache's pages that a row's state is read from and written to. */
export interface StateMove {
  readonly from: number;
  readonly to: number;
}

const indices = (name: string, ...shape: Dim[]): Tensor => input(`state:${name}`, shape, 'int32');

/** For each row of a result: the row that it takes, and 1, or 0 if it is padding. */
type Order = readonly [rows: Tensor, isReal: Tensor];

/** Rows in another order, with zeros as padding. The gradient is the way back, which is faster than that of `gather`. */
function reordered(x: Tensor, there: Order, back: Order): Tensor {
  const inOrder = (rows: Tensor, [order, isReal]: Order): Tensor => rows.gather(order).mul(isReal);
  return withGradient(inOrder(x, there), [x], (g) => [inOrder(g, back)]);
}

/** `Scan`, for states of this `shape`. With the cache's `table`, chunks may start from that, and `save` is given the state after each. */
function scanChunks(shape: readonly number[], cache?: { readonly table: Tensor; save(after: Tensor): void }): Scan {
  // For each chunk, a 1 at the open state that it starts from, and at the one that it leaves.
  const [reads, writes] = ['reads', 'writes'].map((name) => input(`state:${name}`, ['chunks', 'open', 1])) as [Tensor, Tensor];
  const openShape = ['open', elementCount(shape)];
  const chosen = (open: Tensor, marks: Tensor): Tensor => open.mul(marks).sum([0]).reshape(shape);
  return (stacks, advance) => {
    const [before, after] = scanned(openShape, [reads, writes, indices('starts', 'chunks', 1), ...stacks], (open, ...slices) => {
      const [read, write, start, ...entries] = slices as [Tensor, Tensor, Tensor];
      const state = cache ? chosen(open, read).add(cache.table.gather(start).reshape(shape)) : chosen(open, read);
      const next = advance(state, ...entries).reshape([-1]);
      return [where(write.greater(0), next, open), state, next];
    }) as [Tensor, Tensor];
    cache?.save(after);

    // The same loop backwards, over the gradients of the open states.
    const backward = (g: Tensor): Tensor[] =>
      scanned(
        openShape,
        [reads, writes, g, before, ...stacks],
        (open, ...slices) => {
          const [read, write, direct, state, ...entries] = slices as [Tensor, Tensor, Tensor, Tensor];
          const [ofState, ...ofEntries] = pullBack(advance(state, ...entries), chosen(open, write), [state, ...entries]);
          return [where(write.greater(0), 0, open).add(read.mul(ofState!.add(direct).reshape([-1]))), ...ofEntries];
        },
        { reversed: true },
      );
    return withGradient(before, stacks, backward);
  };
}

/**
 * For a `whole` tree, a pass over `prompts` that go on from the cache, or a `step` of decoding. `states` receives the cache's tensors as
 * they are left. They are written in place, so what is written must be computed from what was read.
 */
export function traceRecurrence(
  length: Dim,
  isDeclared: boolean | undefined,
  pass: 'whole' | 'prompts' | 'step',
): Pick<TokenBatch, 'previous' | 'recur'> & { states: ReadonlyMap<string, Tensor> } {
  const states = new Map<string, Tensor>();
  const [loads, saves] = pass === 'step' ? [length, length] : ['loads', 'saves'];
  const cached = (name: string, size: number): { table: Tensor; save(rows: Tensor): void } | undefined => {
    if (!isDeclared) throw new Error(`${name} has a state, so the architecture must set recurrent`);
    if (pass === 'whole') return undefined;
    const [key, pages] = [`cache:state.${name}`, input('state:saves', [saves, 1], 'int64')];
    if (states.has(key)) throw new Error(`two states are named ${name}`);
    const table = input(key, ['states', size]);
    return { table, save: (rows) => states.set(key, withRows(table, pages, rows)) };
  };

  return {
    states,
    previous: (name, x) => {
      const cache = cached(name, x.size(1));
      const rows = concat(x, cache?.table.gather(indices('loads', loads)) ?? zeros([1, x.size(1)]));
      cache?.save(rows.gather(indices('saved_tokens', saves)));
      return rows.gather(indices('parents', length));
    },
    recur: (name, recurrence, inputs) => {
      const cache = cached(name, elementCount(recurrence.state));
      if (pass === 'step') {
        const next = recurrence.step(cache!.table.gather(indices('loads', loads)).reshape([length, ...recurrence.state]), inputs);
        cache!.save(next.states.reshape([length, -1]));
        return next.output;
      }
      const isToken = input('state:is_token', ['chunks', RECURRENT_CHUNK]).reshape([-1, 1]);
      const toChunks: Order = [indices('tokens', 'chunks', RECURRENT_CHUNK).reshape([-1]), isToken];
      const toTokens: Order = [indices('places', length), input('state:is_placed', [length, 1])];
      const save = (after: Tensor): void => cache!.save(after.gather(indices('saved_chunks', saves)));
      const chunks = inputs.map((x) => reordered(x, toChunks, toTokens).reshape(['chunks', RECURRENT_CHUNK, -1]));
      const output = recurrence.chunked(chunks, scanChunks(recurrence.state, cache && { table: cache.table, save }));
      return reordered(output.reshape([-1, output.size(-1)]), toTokens, toChunks);
    },
  };
}

interface Chunk {
  /** Indices of its tokens. */
  readonly tokens: number[];
  readonly parent?: Chunk;
  readonly children: Chunk[];
  /** The chunks from it on. */
  size: number;
}

/** A chunk ends at a fork, and at a token whose state is cached. Of a fork's branches the largest comes last, so few states stay open. */
function chunksOf(nodes: readonly TokenNode[], parents: readonly (number | undefined)[]): Chunk[] {
  const branches = new Int32Array(nodes.length);
  for (const parent of parents) if (parent !== undefined) branches[parent]!++;
  const [all, chunkOf]: [Chunk[], Chunk[]] = [[], []];
  parents.forEach((at, index) => {
    const parent = at === undefined ? undefined : chunkOf[at]!;
    const goesOn = parent && branches[at!] === 1 && nodes[at!]!.state < 0 && parent.tokens.length < RECURRENT_CHUNK;
    const chunk = goesOn ? parent : { tokens: [], parent, children: [], size: 1 };
    if (!goesOn) all.push(chunk);
    if (!goesOn) parent?.children.push(chunk);
    (chunkOf[index] = chunk).tokens.push(index);
  });
  for (const { parent, size } of all.toReversed()) if (parent) parent.size += size;

  const [order, stack]: [Chunk[], Chunk[]] = [[], all.filter(({ parent }) => !parent).reverse()];
  for (let chunk = stack.pop(); chunk; chunk = stack.pop()) {
    order.push(chunk);
    stack.push(...sortBy(chunk.children, ({ size }) => -size));
  }
  return order;
}

/** The `reads` and `writes` of `scanChunks`. */
function layOutOpenStates(chunks: readonly Chunk[]): Feeds {
  const open: ({ chunk: Chunk; readers: number } | undefined)[] = [undefined];
  const moves = chunks.map((chunk) => {
    const read = chunk.parent ? open.findIndex((state) => state?.chunk === chunk.parent) : -1;
    if (read >= 0 && --open[read]!.readers === 0) open[read] = undefined;
    const write = chunk.children.length === 0 ? -1 : open.includes(undefined) ? open.indexOf(undefined) : open.length;
    if (write >= 0) open[write] = { chunk, readers: chunk.children.length };
    return { read, write };
  });
  const marks = (kind: 'read' | 'write'): Feeds[string] =>
    floats(moves.flatMap((move) => open.map((_, at) => Number(at === move[kind]))), [chunks.length, open.length, 1]);
  return { 'state:reads': marks('read'), 'state:writes': marks('write') };
}

/** `nodes` are in depth-first order, and `length` counts the padding. A parent that is not among them has a state, or is the root. */
export function layOutRecurrence(nodes: readonly TokenNode[], length: number): Feeds {
  const indexOf = new Map(nodes.map((node, index) => [node, index]));
  const parents = nodes.map(({ parent }) => indexOf.get(parent!));
  const startOf = (at: number): number => (parents[at] === undefined ? Math.max(nodes[at]!.parent!.state, EMPTY_STATE) : EMPTY_STATE);
  const loads = [...new Set([EMPTY_STATE, ...nodes.map((_, index) => startOf(index))])];

  const chunks = chunksOf(nodes, parents);
  const shape = [chunks.length, RECURRENT_CHUNK];
  const [tokens, isToken, places] = [new Int32Array(elementCount(shape)), new Float32Array(elementCount(shape)), new Int32Array(length)];
  chunks.forEach((chunk, at) => {
    tokens.set(chunk.tokens, at * RECURRENT_CHUNK);
    chunk.tokens.forEach((index, offset) => (isToken[(places[index] = at * RECURRENT_CHUNK + offset)] = 1));
  });

  // The runtime's kernels are not all defined on empty tensors, so one state goes to the spare page.
  const saved = range(nodes.length).filter((index) => nodes[index]!.state >= 0);
  return {
    ...layOutOpenStates(chunks),
    'state:parents': integers(range(length).map((index) => parents[index] ?? length + (nodes[index] ? loads.indexOf(startOf(index)) : 0))),
    'state:loads': integers(loads),
    'state:starts': integers(chunks.map((chunk) => startOf(chunk.tokens[0]!)), [chunks.length, 1]),
    'state:tokens': integers(tokens, shape),
    'state:is_token': floats(isToken, shape),
    'state:places': integers(places),
    'state:is_placed': floats(new Float32Array(length).fill(1, 0, nodes.length), [length, 1]),
    'state:saves': longs([SPARE_PAGE, ...saved.map((index) => nodes[index]!.state)], [saved.length + 1, 1]),
    'state:saved_tokens': integers([0, ...saved]),
    'state:saved_chunks': integers([0, ...saved.map((index) => Math.floor(places[index]! / RECURRENT_CHUNK))]),
  };
}

/** For a step in which each row has one token. */
export function layOutRecurrentStep(moves: readonly StateMove[], length: number): Feeds {
  const rows = range(length);
  return {
    'state:loads': integers(rows.map((row) => moves[row]?.from ?? EMPTY_STATE)),
    'state:parents': integers(rows.map((row) => length + row)),
    'state:saved_tokens': integers(rows),
    'state:saves': longs(rows.map((row) => moves[row]?.to ?? SPARE_PAGE), [length, 1]),
  };
}
