import chunk from 'lodash/chunk.js';
import type { HalfType } from '../../tensor/data.js';
import { inChunks, recomputed, type Tensor } from '../../tensor/index.js';
import { halved } from '../../tensor/matrix.js';
import type { Weights } from './architecture.js';

/** Ways to trade time for memory. They change only rounding. */
export interface MemoryOptions {
  /** Keep only each layer's input for the gradient, and run the layer again. */
  readonly recompute?: boolean;
  /**
   * With `recompute`: keep only the input of each group of layers, and take a vision tower's gradient apart from the language model's,
   * an image at a time. It costs one more forward pass.
   */
  readonly nested?: boolean;
  /** Keep that input in this type. */
  readonly halfInputs?: HalfType;
  /** Attention takes a block of queries at a time, and the MLP and the logits at most so many rows. */
  readonly chunks?: { readonly mlp: number; readonly logits: number };
  /** Attention is one kernel in bfloat16, which is faster too. It needs no chunks. */
  readonly fusedAttention?: boolean;
}

export const CHUNKS = { mlp: 2048, logits: 256 };

export function asLayer({ recompute, halfInputs }: MemoryOptions, x: Tensor, body: (x: Tensor) => Tensor): Tensor {
  if (!recompute) return body(x);
  const input = halfInputs ? halved(x, halfInputs) : (): Tensor => x;
  return recomputed(() => body(input()));
}

/** A group's weights all have their gradients in memory at once, so it is smaller than the square root of the layers. */
const GROUP = 4;

type Step = (x: Tensor) => Tensor;

/** Applies the layers in turn. Each is given as its parts, such as attention and the MLP, which `nested` recomputes one at a time. */
export function asStack(savings: MemoryOptions, x: Tensor, layers: readonly (readonly Step[])[]): Tensor {
  const inTurn = (steps: readonly Step[]): Step => (start) => steps.reduce((hidden, step) => step(hidden), start);
  const kept = (step: Step): Step => (input) => asLayer(savings, input, step);
  const groups = savings.nested ? chunk(layers, GROUP).map((group) => group.flat().map(kept)) : layers;
  return inTurn(groups.map(inTurn).map(kept))(x);
}

/** For an MLP, which treats each row by itself. `weights` must be those for x's rows. */
export function asMlp({ chunks }: MemoryOptions, weights: Weights, x: Tensor, body: (weights: Weights, x: Tensor) => Tensor): Tensor {
  if (!chunks) return body(weights, x);
  return inChunks(chunks.mlp, [x, weights.rows!], (part, rows) => [body(weights.forRows(rows), part)])[0]!;
}
