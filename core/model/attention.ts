import { integers, type Feeds } from '../tensor/data.js';
import { input, matmul, softmax, where, type Tensor } from '../tensor/index.js';
import { product, type Dim } from '../tensor/shape.js';
import type { Heads } from './types.js';

/** A key, and the queries of its block that see it: `from` up to but not including `to`. */
export interface KeyRange {
  readonly key: number;
  readonly from: number;
  to: number;
}

/** Finite, so that a padding query, which sees nothing, gives no NaN. */
const HIDDEN = -1e30;

/**
 * Attention in blocks. The queries are cut into `blocks` runs of `width`, and each run is given only the keys that
 * one of its queries sees. That covers a prefix tree in depth-first order, a decoding step, and separate images.
 */
export class BlockAttention {
  /** The number of queries, padding included. */
  readonly length: Dim;
  private readonly keys: Tensor;
  private readonly mask: Tensor;

  constructor(
    name: string,
    private readonly heads: Heads,
  ) {
    const [blocks, width, span] = [`${name}_blocks`, `${name}_width`, `${name}_span`];
    const group = heads.queries / heads.keys;
    const ranges = (part: string): Tensor => input(`${name}:${part}`, [blocks, 1, span], 'int32');
    // The query heads that share a key head stand in consecutive rows.
    const order = input(`${name}:order`, [width, 1], 'int32').expand([width, group]).reshape([-1, 1]);
    this.length = product([blocks, width]);
    this.keys = ranges('keys').reshape([-1]);
    this.mask = where(order.less(ranges('from')), HIDDEN, where(order.less(ranges('to')), 0, HIDDEN));
  }

  static feeds(name: string, width: number, blocks: readonly (readonly KeyRange[])[]): Feeds {
    const span = blocks.reduce((most, block) => Math.max(most, block.length), 1);
    const table = (part: keyof KeyRange): Feeds[string] => {
      const values = new Int32Array(blocks.length * span);
      blocks.forEach((block, row) => block.forEach((range, column) => (values[row * span + column] = range[part])));
      return integers(values, [blocks.length, 1, span]);
    };
    return {
      [`${name}:order`]: integers(Int32Array.from({ length: width }, (_, index) => index), [width, 1]),
      [`${name}:keys`]: table('key'),
      [`${name}:from`]: table('from'),
      [`${name}:to`]: table('to'),
    };
  }

  /** [tokens, heads × size] → [key heads, tokens, rest] */
  byHead(x: Tensor): Tensor {
    return x.reshape([-1, this.heads.keys, x.size(-1) / this.heads.keys]).transpose([1, 0, 2]);
  }

  /** q: [tokens, heads × size]. k, v: as `byHead` gives them. */
  attend(q: Tensor, k: Tensor, v: Tensor): Tensor {
    const { keys, size } = this.heads;
    const inBlocks = (x: Tensor): Tensor => x.reshape([keys, this.mask.shape[0]!, -1, size]);
    const queries = inBlocks(this.byHead(q.mul(1 / Math.sqrt(size))));
    const scores = matmul(queries, inBlocks(k.gather(this.keys, 1)), { transposeB: true });
    const mixed = matmul(softmax(scores.add(this.mask)), inBlocks(v.gather(this.keys, 1)));
    return mixed.reshape([keys, -1, q.size(-1) / keys]).transpose([1, 0, 2]).reshape(q.shape);
  }
}
