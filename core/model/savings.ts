import type { HalfType } from '../tensor/data.js';
import { inChunks, recomputed, type Tensor } from '../tensor/index.js';
import { halved } from '../tensor/matrix.js';
import type { Weights } from './types.js';

/** Ways to trade time for memory. They change only rounding. */
export interface Savings {
  /** Keep only each layer's input for the gradient, and run the layer again. */
  readonly recompute?: boolean;
  /** Keep that input in this type. */
  readonly halfInputs?: HalfType;
  /** Attention takes a block of queries at a time, and the MLP and the logits at most so many rows. */
  readonly chunks?: { readonly mlp: number; readonly logits: number };
}

export const CHUNKS = { mlp: 2048, logits: 256 };

export function asLayer({ recompute, halfInputs }: Savings, x: Tensor, body: (x: Tensor) => Tensor): Tensor {
  if (!recompute) return body(x);
  const input = halfInputs ? halved(x, halfInputs) : (): Tensor => x;
  return recomputed(() => body(input()));
}

/** For an MLP, which treats each row by itself. `weights` must be those for x's rows. */
export function asMlp({ chunks }: Savings, weights: Weights, x: Tensor, body: (weights: Weights, x: Tensor) => Tensor): Tensor {
  if (!chunks) return body(weights, x);
  return inChunks(chunks.mlp, [x, weights.rows!], (part, rows) => [body(weights.forRows(rows), part)])[0]!;
}
