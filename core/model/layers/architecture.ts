// The contract between a model plugin and core. The plugin traces its arithmetic once, against `Weights` and a `TokenBatch`, and core
// supplies the adapters, the precision, the shared prefixes and the cache.
import type { Random } from '../../base/random.js';
import type { Feeds, HalfType } from '../../tensor/data.js';
import type { Tensor } from '../../tensor/index.js';
import type { Patches } from '../chat/messages.js';

/** How a weight starts when a model trains from scratch. A function draws each entry. */
export type Init = 'normal' | 'ones' | 'zeros' | ((random: Random) => number);

/** A linear layer that every expert has. transformers holds it as one tensor, `<experts>.<name>`: [experts, outputs, inputs]. */
export interface ExpertLayer {
  readonly name: string;
  readonly shape: readonly [outputs: number, inputs: number];
  /** The layers that it joins, in equal shares of its outputs. Files hold `<experts>.<index>.<part>.weight`. Default: itself. */
  readonly parts?: readonly string[];
}

/** The same layers for each of `count` experts. */
export interface Experts {
  readonly count: number;
  /** Each multiplies blocks of rows, [blocks, rows, inputs], by the matrix of the expert that `owners` names for the block. */
  readonly layers: readonly ((x: Tensor, owners: Tensor) => Tensor)[];
}

/** A checkpoint's tensors, by their Hugging Face names. */
export interface Weights {
  get(name: string, shape: readonly number[], init: Init): Tensor;
  /** The layer `name`, with its adapter if it has one. x: [rows, inputs]. An `exact` one stays float32, whatever the precision. */
  linear(name: string, x: Tensor, outputs: number, options?: { readonly bias?: boolean; readonly exact?: boolean }): Tensor;
  /** The module `name`, with its adapters, for `routed`. `layers` are in transformers' order, on which PEFT's names depend. */
  experts(name: string, count: number, layers: readonly ExpertLayer[]): Experts;
  /** Rows of the embedding layer `name`. */
  embed(name: string, ids: Tensor, shape: readonly [rows: number, width: number]): Tensor;
  /** The layer `lm_head`. `tiedTo` is the embedding layer whose weight it shares. */
  head(x: Tensor, outputs: number, tiedTo?: string): Tensor;
  /** The same weights, for inputs whose rows `rows` tells apart: [rows, at most 4], whole numbers. Dropout draws its masks from them. */
  forRows(rows: Tensor): Weights;
  readonly rows?: Tensor;
}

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
  /** Attention takes a block at a time even without `chunks`. On a CPU that is no slower, if the model is wide. */
  readonly blockwise?: boolean;
  /** Attention is one kernel in bfloat16, which is faster too. It needs no chunks. */
  readonly fusedAttention?: boolean;
}

export interface Heads {
  readonly queries: number;
  readonly keys: number;
  readonly size: number;
}

/**
 * Gives the state before each chunk: [chunks, ...state]. `advance` is given a chunk's state and its entry of each stack, reads nothing
 * else but constants, and gives the state after the chunk.
 */
export type Scan = (stacks: readonly Tensor[], advance: (state: Tensor, ...entries: Tensor[]) => Tensor) => Tensor;

/** A layer that carries a state from token to token, in two forms that compute the same. The state starts as zeros. */
export interface Recurrence {
  /** The shape of one sequence's state. */
  readonly state: readonly number[];
  /** One token for each row, for decoding. states: [rows, ...state]. Each input, and the output: [rows, width]. */
  step(states: Tensor, inputs: readonly Tensor[]): { states: Tensor; output: Tensor };
  /**
   * Runs of consecutive tokens, for prompts and training. Each input, and the output: [chunks, a power of 2, width].
   * A short run is filled up with inputs of zeros, which must leave the state as it is.
   */
  chunked(inputs: readonly Tensor[], scan: Scan): Tensor;
}

/** The tokens of one pass. They are the nodes of a prefix tree, so there is no batch axis. */
export interface TokenBatch {
  /** [tokens] */
  readonly ids: Tensor;
  /** [tokens, 3]: time, row and column. The three are equal for text. */
  readonly positions: Tensor;
  /** [tokens]: 0 for text; for an image's token, 1 + its index among the merged patches of the pass. */
  readonly imageRows: Tensor;
  /** The vision tower's outputs, where another graph has computed them. */
  readonly imageFeatures?: readonly Tensor[];
  /** [outputs]: the tokens whose logits are wanted. */
  readonly outputs: Tensor;
  readonly memory?: MemoryOptions;
  /** Each token attends to itself and its ancestors. q, k, v: [tokens, heads × size]. */
  attend(layer: number, q: Tensor, k: Tensor, v: Tensor): Tensor;
  /** For each token, the row of x ([tokens, width]) of the token before it, or zeros. The cache keeps the last row under `name`. */
  previous(name: string, x: Tensor): Tensor;
  /** Each token's output, from its inputs ([tokens, width]) and the state that its ancestors left. The cache keeps that under `name`. */
  recur(name: string, recurrence: Recurrence, inputs: readonly Tensor[]): Tensor;
}

export interface Vision {
  /** A token stands for `merge` × `merge` patches. */
  readonly merge: number;
  /** A patch's side, in pixels. */
  readonly patchSize: number;
  /** Whether an image's tokens take positions as text does, and not those of their grid. */
  readonly sequentialPositions?: boolean;
  /** Each [merged patches, text width]. The first replaces the placeholders' embeddings; the others are added after the first layers. */
  features(weights: Weights, memory: MemoryOptions): Tensor[];
  /** The inputs that `features` declared, for the images of one pass. */
  feeds(images: readonly Patches[]): Feeds;
}

/** A model, written once: sampling, log-probabilities and training all trace `logits`. */
export interface Architecture {
  /** Whether it takes images. */
  readonly sees: boolean;
  readonly vision?: Vision;
  readonly contextLength: number;
  readonly vocabularySize: number;
  readonly heads: Heads;
  /** Whether it calls a batch's `previous` or `recur`. */
  readonly recurrent?: boolean;
  /** The name by which the model asks for a tensor, given its name in an older checkpoint. */
  currentName?(stored: string): string;
  /** What the head reads: [outputs, width]. */
  states(weights: Weights, batch: TokenBatch): Tensor;
  /** [rows, width] → [rows, vocabulary] */
  head(weights: Weights, states: Tensor): Tensor;
  /** The head of the states. */
  logits(weights: Weights, batch: TokenBatch): Tensor;
}
