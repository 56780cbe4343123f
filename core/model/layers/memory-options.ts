// Wraps a model's layers and MLPs so that they follow `MemoryOptions`: recomputed for the gradient, or run in chunks of rows.
import chunk from 'lodash/chunk.js';
import { inChunks, recomputed, type Tensor } from '../../tensor/index.js';
import { halved } from '../../tensor/matrix.js';
import type { MemoryOptions, Weights } from './architecture.js';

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
export function asStack(memory: MemoryOptions, x: Tensor, layers: readonly (readonly Step[])[]): Tensor {
  const inTurn = (steps: readonly Step[]): Step => (start) => steps.reduce((hidden, step) => step(hidden), start);
  const kept = (step: Step): Step => (input) => asLayer(memory, input, step);
  const groups = memory.nested ? chunk(layers, GROUP).map((group) => group.flat().map(kept)) : layers;
  return inTurn(groups.map(inTurn).map(kept))(x);
}

/** For an MLP, which treats each row by itself. `weights` must be those for x's rows. */
export function asMlp({ chunks }: MemoryOptions, weights: Weights, x: Tensor, body: (weights: Weights, x: Tensor) => Tensor): Tensor {
  if (!chunks) return body(weights, x);
  return inChunks(chunks.mlp, [x, weights.rows!], (part, rows) => [body(weights.forRows(rows), part)])[0]!;
}
