// A loaded model as the trainer sees it: it samples, gives log-probabilities, sums gradients and takes steps.
import type { Random } from '../../base/random.js';
import type { Traffic } from '../../tensor/backend/backend.js';
import type { ChatFormat, Prompt } from '../chat/messages.js';

export interface GenerationSettings {
  readonly maxNewTokens: number;
  /** 0 is greedy; log-probabilities are then those of temperature 1. */
  readonly temperature: number;
  /** 1 is off. */
  readonly topP: number;
  /** 0 is off. */
  readonly topK: number;
  readonly stopStrings: readonly string[];
  /** The most replies that are decoded together. */
  readonly batchSize?: number;
}

export type Truncation = Pick<GenerationSettings, 'topK' | 'topP'>;

export interface GenerationRequest {
  readonly prompt: Prompt;
  readonly random: Random;
  /** A later prompt may start with this one and its reply, so they stay in the cache until the next `generate`. */
  readonly continues?: boolean;
  /** With it they stay through other episodes' calls too: until it says so, or until a request comes with this very function. */
  readonly isOver?: () => boolean;
}

export interface Completion {
  /** As sampled, with the end token if there was one. */
  readonly tokens: readonly number[];
  /** Of each token at the sampling temperature, before top-k and top-p unless the sampler `renormalizes`. */
  readonly logprobs: readonly number[];
  /** Without the end token; a stop string stays, and what follows it is cut. */
  readonly text: string;
  /** `length`: cut by `maxNewTokens` or by the model's context. */
  readonly finish: 'end' | 'stop' | 'length';
}

/** One reply whose tokens are known. Sequences that start alike are computed once, so an episode is simply its turns. */
export interface Sequence {
  readonly prompt: Prompt;
  readonly reply: readonly number[];
}

export interface TrainSequence extends Sequence {
  /** Of each reply token in the update's loss. Fixed beforehand, so that splitting the batch changes nothing. */
  readonly weight: number;
  /** Of all its reply's tokens, or of each. */
  readonly advantage: number | readonly number[];
  /** Absent while the weights are still those that sampled: the ratio is then exactly 1. */
  readonly oldLogprobs?: ArrayLike<number>;
  readonly samplerLogprobs?: ArrayLike<number>;
  readonly refLogprobs?: ArrayLike<number>;
  readonly teacherLogprobs?: ArrayLike<number>;
  /** Equal for the turns of one sample. Without it, the sequence is a sample by itself. */
  readonly sample?: number;
}

/** What memory allows. */
export interface Limits {
  /** In a micro-batch: distinct prompt tokens + `replyWeight` × reply tokens. */
  readonly passTokens: number;
  readonly replyWeight: number;
  /** In the key-value cache. */
  readonly cachedTokens: number;
  /** The same for the states of a recurrent model: one for each sequence that may go on. */
  readonly cachedStates?: number;
}

export interface PassSettings {
  readonly temperature: number;
  /** Sequences in one pass through the model. */
  readonly microBatchSize: number;
  /** Keys the masks of dropout. */
  readonly dropoutKey?: readonly (string | number)[];
}

export interface GradientResult {
  /** Σ weight × token loss. */
  readonly loss: number;
  /** For each sequence, a value per reply token: `logprobs`, and each of the objective's metrics. */
  readonly sequences: readonly { readonly logprobs: Float32Array; readonly metrics: Readonly<Record<string, Float32Array>> }[];
}

export interface UpdateResult {
  /** Before clipping. */
  readonly gradNorm: number;
  /** The gradient was not finite, so weights and optimizer state are unchanged. */
  readonly skipped: boolean;
}

/** Passes what trains between copies of a policy, as float32 safetensors files. */
export interface WeightSync {
  /** Writes the sum that `accumulate` has built, and clears it. */
  exportGradient(file: string): Promise<void>;
  /** Adds such a file to this policy's sum. */
  addGradient(file: string): Promise<void>;
  exportWeights(file: string): Promise<void>;
  /** The reference and the optimizer's state stay as they are. */
  loadWeights(file: string): Promise<void>;
}

/** A model with its weights loaded in the backend. */
export interface Policy {
  readonly chat: ChatFormat;
  readonly contextLength: number;
  readonly parameters: { readonly total: number; readonly trainable: number };
  /** `accumulate` drops inputs out, so its log-probabilities are not those of `logprobs`. */
  readonly hasDropout?: boolean;
  /** Running totals over all passes: the tokens in all sequences, and those left to compute after sharing. */
  readonly tokens: { readonly requested: number; readonly computed: number };
  /** The same for the bus, over all of its workers. */
  traffic?(): Traffic;
  generate(requests: readonly GenerationRequest[], settings: GenerationSettings): Promise<Completion[]>;
  /** Empties the key-value cache, so that later numbers do not depend on what was sampled before. */
  clearCache?(): Promise<void>;
  /** Log-probabilities of each reply. The reference is the policy as it was loaded. */
  logprobs(sequences: readonly Sequence[], weights: 'current' | 'reference', settings: PassSettings): Promise<Float32Array[]>;
  /** At each token of each reply, the logarithm of the probability that top-k and top-p keep, under the current weights. */
  logKeptMass(sequences: readonly Sequence[], truncation: Truncation, settings: PassSettings): Promise<Float32Array[]>;
  /** Adds the gradient of the objective to the sum that the next update uses. */
  accumulate(sequences: readonly TrainSequence[], settings: PassSettings): Promise<GradientResult>;
  /** Clips the summed gradient (0 is off), takes an optimizer step at `lrFactor` × its rate, and clears the sum. */
  update(settings: { readonly lrFactor: number; readonly maxGradNorm: number }): Promise<UpdateResult>;
  readonly sync: WeightSync;
  /** Writes a PEFT adapter, or a whole Hugging Face model when all weights train, and the optimizer's state. */
  save(dir: string, options?: { readonly dtype?: 'float32' | 'bfloat16' }): Promise<void>;
}
