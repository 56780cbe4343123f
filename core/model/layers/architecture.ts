import type { Feeds } from '../../tensor/data.js';
import type { Tensor } from '../../tensor/index.js';
import type { Patches } from '../chat/messages.js';
import type { MemoryOptions } from './memory-options.js';

/** How a weight starts when a model trains from scratch. */
export type Init = 'normal' | 'ones' | 'zeros';

/** A checkpoint's tensors, by their Hugging Face names. */
export interface Weights {
  get(name: string, shape: readonly number[], init: Init): Tensor;
  /** The layer `name`, with its adapter if it has one. x: [rows, inputs]. */
  linear(name: string, x: Tensor, outputs: number, options?: { readonly bias?: boolean }): Tensor;
  /** Rows of the embedding layer `name`. */
  embed(name: string, ids: Tensor, shape: readonly [rows: number, width: number]): Tensor;
  /** The layer `lm_head`. `tiedTo` is the embedding layer whose weight it shares. */
  head(x: Tensor, outputs: number, tiedTo?: string): Tensor;
  /** The same weights, for inputs whose rows `rows` tells apart: [rows, at most 4], whole numbers. Dropout draws its masks from them. */
  forRows(rows: Tensor): Weights;
  readonly rows?: Tensor;
}

export interface Heads {
  readonly queries: number;
  readonly keys: number;
  readonly size: number;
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
  readonly savings?: MemoryOptions;
  /** Each token attends to itself and its ancestors. q, k, v: [tokens, heads × size]. */
  attend(layer: number, q: Tensor, k: Tensor, v: Tensor): Tensor;
}

export interface Vision {
  /** A token stands for `merge` × `merge` patches. */
  readonly merge: number;
  /** A patch's side, in pixels. */
  readonly patchSize: number;
  /** Whether an image's tokens take positions as text does, and not those of their grid. */
  readonly sequentialPositions?: boolean;
  /** Each [merged patches, text width]. The first replaces the placeholders' embeddings; the others are added after the first layers. */
  features(weights: Weights, savings: MemoryOptions): Tensor[];
  /** The inputs that `features` declared, for the images of one pass. */
  feeds(images: readonly Patches[]): Feeds;
}

/** A model, written once: sampling, scoring and training all trace `logits`. */
export interface Architecture {
  /** Whether it takes images. */
  readonly sees: boolean;
  readonly vision?: Vision;
  readonly contextLength: number;
  readonly vocabularySize: number;
  readonly heads: Heads;
  /** The name by which the model asks for a tensor, given its name in an older checkpoint. */
  currentName?(stored: string): string;
  /** What the head reads: [outputs, width]. */
  states(weights: Weights, batch: TokenBatch): Tensor;
  /** [rows, width] → [rows, vocabulary] */
  head(weights: Weights, states: Tensor): Tensor;
  /** The head of the states. */
  logits(weights: Weights, batch: TokenBatch): Tensor;
}
