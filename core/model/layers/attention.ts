// Attention over a prefix tree, separate images or the cache's pages, from tables that say which keys each block of queries sees.
import range from 'lodash/range.js';
import { distinctRows, lookUp, lookUpFeeds } from '../../tensor/look-up.js';
import { floats, integers, longs, type Feeds } from '../../tensor/data.js';
import { canFuseAttention, fusedAttention } from '../../tensor/fused-attention.js';
import { attention, cast, constant, input, mapped, matmul, maximum, softmax, where, type Tensor } from '../../tensor/index.js';
import { product, type Dim } from '../../tensor/shape.js';
import type { Heads, MemoryOptions } from './architecture.js';

/** A block's keys, and for each the queries that see it: `from` up to but not including `to`. */
export interface KeyTable {
  readonly keys: Int32Array;
  readonly from: Int32Array;
  readonly to: Int32Array;
  /** For a key in the cache: the step from which it is there. Empty in a table that is not paged. */
  readonly since: Float32Array;
}

/** The `KeyTable`s of all blocks: [blocks, 1, span]. */
type Tables = readonly [keys: Tensor, from: Tensor, to: Tensor];

/** Finite, so that a padding query, which sees nothing, gives no NaN. */
const HIDDEN = -1e30;
/** The same, when it is multiplied by the product of two distances in tokens. */
const OUTSIDE = -1e24;

export const isWide = ({ queries, size }: Heads): boolean => queries * size >= 512;

/** For each of `length` keys: the first of all queries that sees it, and the one after the last. Those between see it too. */
function queryRanges(length: number, width: number, counts: readonly number[], { keys, from, to }: KeyTable): Int32Array {
  const [ranges, span] = [new Int32Array(2 * length), keys.length / counts.length];
  for (let key = 0; key < length; key++) ranges[2 * key] = length;
  counts.forEach((count, block) => {
    for (let at = block * span; at < block * span + count; at++) {
      ranges[2 * keys[at]!] = Math.min(ranges[2 * keys[at]!]!, block * width + from[at]!);
      ranges[2 * keys[at]! + 1] = block * width + to[at]!;
    }
  });
  return ranges;
}

/**
 * Attention in blocks. The queries are cut into `blocks` runs of `width`, and each run is given only the keys that
 * one of its queries sees. That covers a prefix tree in depth-first order, and separate images.
 */
export class BlockAttention {
  /** The number of queries, padding included. */
  readonly length: Dim;
  private readonly width: Dim;
  /** Each query's place in its block: [width, 1]. */
  private readonly order: Tensor;
  private readonly counts: Tensor;
  private readonly tables: Tables;
  private readonly mask: Tensor;
  private readonly isFused: boolean;

  /** `cutLike` names the attention whose blocks these are. */
  constructor(
    private readonly name: string,
    private readonly heads: Heads,
    private readonly memory: MemoryOptions = {},
    private readonly cutLike = name,
  ) {
    const [blocks, width, span] = [`${cutLike}_blocks`, `${cutLike}_width`, `${name}_span`];
    const table = (part: string): Tensor => input(`${name}:${part}`, [blocks, 1, span], 'int32');
    this.order = input(`${name}:order`, [width, 1], 'int32');
    // The query heads that share a key head stand in consecutive rows.
    const order = this.order.expand([width, heads.queries / heads.keys]).reshape([-1, 1]);
    [this.width, this.length] = [width, product([blocks, width])];
    this.counts = input(`${name}:counts`, [blocks, 1], 'int64');
    this.tables = [table('keys'), table('from'), table('to')];
    this.mask = where(order.less(this.tables[1]), HIDDEN, where(order.less(this.tables[2]), 0, HIDDEN));
    this.isFused = memory.fusedAttention === true && canFuseAttention(heads.size);
  }

  /** Feeds in which block b has `counts[b]` keys, which `fill` writes. `paged`: for `overPages`. */
  static feeds(
    name: string,
    width: number,
    counts: readonly number[],
    fill: (block: number, table: KeyTable) => void,
    paged = false,
  ): Feeds {
    const span = counts.reduce((most, count) => Math.max(most, count), 1);
    const [keys, from, to] = [0, 1, 2].map(() => new Int32Array(counts.length * span)) as [Int32Array, Int32Array, Int32Array];
    const since = new Float32Array(paged ? keys.length : 0);
    counts.forEach((_, block) => {
      const at = block * span;
      fill(block, { keys: keys.subarray(at), from: from.subarray(at), to: to.subarray(at), since: since.subarray(at) });
    });
    const [shape, length] = [[counts.length, 1, span], counts.length * width];
    return {
      [`${name}:order`]: integers(range(width), [width, 1]),
      [`${name}:counts`]: longs(
        counts.map((count) => Math.max(count, 1)),
        [counts.length, 1],
      ),
      [`${name}:keys`]: integers(keys, shape),
      [`${name}:from`]: integers(from, shape),
      [`${name}:to`]: integers(to, shape),
      ...(paged
        ? { [`${name}:since`]: floats(since, shape) }
        : {
            [`${name}:ranges`]: integers(queryRanges(length, width, counts, { keys, from, to, since }), [length, 2]),
            ...lookUpFeeds(name, keys, length, (entry) => entry % span < counts[Math.floor(entry / span)]!),
          }),
    };
  }

  /** For consecutive groups of these sizes, in each of which all see all. */
  static groupFeeds(name: string, width: number, sizes: readonly number[]): Feeds {
    const blocks: [start: number, end: number][][] = [];
    let start = 0;
    for (const size of sizes) {
      for (let block = Math.floor(start / width); block * width < start + size; block++) (blocks[block] ??= []).push([start, start + size]);
      start += size;
    }
    return BlockAttention.feeds(
      name,
      width,
      blocks.map((groups) => groups.at(-1)![1] - groups[0]![0]),
      (block, { keys, from, to }) => {
        let at = 0;
        for (const [first, end] of blocks[block]!) {
          from.fill(first - block * width, at, at + end - first);
          to.fill(end - block * width, at, at + end - first);
          for (let key = first; key < end; key++) keys[at++] = key;
        }
      },
    );
  }

  /** The same queries, with the keys that the feeds of `name` give them. */
  withOtherKeys(name: string): BlockAttention {
    return new BlockAttention(name, this.heads, this.memory, this.cutLike);
  }

  /** q: [tokens, heads × size]. keys, values: [tokens, key heads × size]. */
  attend(q: Tensor, keys: Tensor, values: Tensor): Tensor {
    if (this.isFused) return this.fused(q, keys, values, this.tables);
    return this.memory.chunks || this.memory.blockwise ? this.inTurns(q, keys, values) : this.atOnce(q, keys, values);
  }

  /**
   * Attention to a cache, whose pages the keys name, at a `step` of decoding. Its products run in the cache's type. It has no gradient.
   * q: [tokens, heads × size]. k, v: [pages, key heads × size].
   */
  overPages(step: Tensor): (q: Tensor, k: Tensor, v: Tensor) => Tensor {
    const {
      heads: { keys, size },
      tables: [table, from, to],
    } = this;
    const isUnwritten = input(`${this.name}:since`, table.shape).greater(step);
    if (this.isFused) {
      const tables = [table, from, where(isUnwritten, 0, to.toFloat()).toIndex()] as const;
      return (q, k, v) => this.fused(q, k, v, tables);
    }
    const mask = this.mask.add(where(isUnwritten, HIDDEN, 0));
    const rows = this.rowsOf(table);
    const inBlocks = (x: Tensor): Tensor => x.reshape([keys, table.shape[0]!, -1, size]);
    const seen = (cache: Tensor): Tensor => inBlocks(cache.reshape([-1, size]).gather(rows));
    return (q, k, v) => {
      const queries = cast(inBlocks(this.byHead(q.mul(1 / Math.sqrt(size)))), k.dtype);
      const shares = softmax(matmul(queries, seen(k), { transposeB: true }).toFloat().add(mask));
      return this.byToken(matmul(cast(shares, v.dtype), seen(v)).toFloat(), q);
    };
  }

  private fused(q: Tensor, k: Tensor, v: Tensor, tables: Tables): Tensor {
    const ranges = input(`${this.name}:ranges`, [this.length, 2], 'int32');
    return fusedAttention(q, k, v, this.heads.size, [this.counts, ...tables, this.order], ranges);
  }

  /** [tokens, heads × size] → [key heads, tokens, rest] */
  private byHead(x: Tensor): Tensor {
    return x.reshape([-1, this.heads.keys, x.size(-1) / this.heads.keys]).transpose([1, 0, 2]);
  }

  /** Undoes `byHead`, into the shape of `q`. */
  private byToken(x: Tensor, q: Tensor): Tensor {
    return x
      .reshape([this.heads.keys, -1, q.size(-1) / this.heads.keys])
      .transpose([1, 0, 2])
      .reshape(q.shape);
  }

  /** For a table of keys, their rows in [keys × key heads, size], head by head. */
  private rowsOf(table: Tensor): Tensor {
    const { keys } = this.heads;
    return table
      .reshape([1, -1])
      .mul(constant(keys).toIndex())
      .add(constant(range(keys), [keys, 1]).toIndex())
      .reshape([-1]);
  }

  /** Every block is padded to the most keys that any has, and the gradient keeps all their scores. */
  private atOnce(q: Tensor, k: Tensor, v: Tensor): Tensor {
    const { heads: { keys, size }, mask } = this;
    const inBlocks = (x: Tensor): Tensor => x.reshape([keys, mask.shape[0]!, -1, size]);
    const seen = (x: Tensor): Tensor => inBlocks(lookUp(this.name, this.byHead(x), this.tables[0].reshape([-1])));
    return this.byToken(attention(inBlocks(this.byHead(q.mul(1 / Math.sqrt(size)))), seen(k), seen(v), mask), q);
  }

  /** Each block has only its own keys, and the gradient computes its scores again. */
  private inTurns(q: Tensor, k: Tensor, v: Tensor): Tensor {
    const { heads: { queries, keys, size }, width } = this;
    const order = this.order.toFloat().reshape([width, 1, 1]);
    const byRow = [k, v].map((x) => x.reshape([-1, size]));
    const stacks = [q.mul(1 / Math.sqrt(size)).reshape([this.counts.shape[0]!, -1, q.size(-1)]), this.counts, ...this.tables];
    const [mixed] = mapped(stacks, (block, count, ...padded) => {
      const [table, from, to] = padded.map((row) => row.reshape([-1]).first(count)) as unknown as Tables;
      const [seenKeys, seenValues] = byRow.map((x) => distinctRows(x, this.rowsOf(table)).reshape([keys, -1, size]));
      const scores = matmul(this.byHead(block).reshape([keys, -1, size]), seenKeys!, { transposeB: true });
      // Arithmetic is several times quicker than `where`. The product is positive for the queries outside a key's range.
      const mask = maximum(order.sub(from.toFloat().sub(0.5)).mul(order.sub(to.toFloat().sub(0.5))), 0).mul(OUTSIDE);
      const shares = softmax(scores.reshape([keys, width, queries / keys, -1]).add(mask)).reshape(scores.shape);
      return [this.byToken(matmul(shares, seenValues!), block)];
    });
    return mixed!.reshape(q.shape);
  }
}
