// The forward passes that sampling and training share, from the tokens to each reply token's log-probability.
import { scoredInChunks } from '../../tensor/autodiff.js';
import type { Backend, Device } from '../../tensor/backend/backend.js';
import { dependencies } from '../../tensor/graph.js';
import { inChunks, input, logSoftmax, type Tensor } from '../../tensor/index.js';
import type { Architecture, MemoryOptions, Weights } from '../layers/architecture.js';
import { isWide } from '../layers/attention.js';
import { CHUNKS } from '../layers/memory-options.js';
import { traceBatch } from './batch-layout.js';
import { ImageEncoder, type ImageMemory } from './image-encoder.js';
import type { Parameters } from './parameters.js';
import type { Truncation } from './policy.js';
import { logKeptMass } from './token-sampler.js';

/** From this size on, a pass's logits rival all its other activations. */
const LARGE_VOCABULARY = 8192;

export function defaultMemory({ heads }: Architecture, { device }: { readonly device: Device }): MemoryOptions {
  return { blockwise: device === 'cpu' && isWide(heads) };
}

/** An architecture with its parameters and one backend that holds them: what sampling and training have in common. */
export class Network {
  readonly tokens = { requested: 0, computed: 0 };
  readonly memory: MemoryOptions;
  /** Of a model that takes images. */
  readonly encoder?: ImageEncoder;

  constructor(
    readonly architecture: Architecture,
    readonly parameters: Parameters,
    readonly backend: Backend,
    memory: MemoryOptions = {},
    imageMemory?: ImageMemory,
  ) {
    this.memory = { ...defaultMemory(architecture, backend), ...memory };
    this.encoder = architecture.vision && new ImageEncoder(architecture.vision, parameters, backend, this.memory, imageMemory);
  }

  /** The encoder, if a pass of this kind reads its features. Otherwise the tower is part of that pass's graph. */
  encoderFor(pass: 'forward' | 'backward'): ImageEncoder | undefined {
    const { encoder, memory, parameters } = this;
    // The encoder's own pass has no dropout.
    return encoder?.isFrozen || (pass === 'backward' && memory.nested && !parameters.adapter?.dropout) ? encoder : undefined;
  }

  /** For each reply token, at the temperature that is fed: its log-probability, and the entropy of what it was drawn from. */
  traceReplies(encoder?: ImageEncoder): { logprobs: Tensor; entropy: Tensor } {
    const { architecture, parameters } = this;
    const weights = parameters.forRows(undefined, Boolean(parameters.adapter?.dropout));
    const states = this.traceStates(weights, encoder);
    const distributions = (x: Tensor): Tensor => logSoftmax(architecture.head(weights, x).div(input('temperature', [])));
    const entropy = (logprobs: Tensor): Tensor => logprobs.exp().mul(logprobs).sum([-1]).neg();
    const perToken = (name: string): Tensor => input(`reply:${name}`, ['replies'], 'int32');
    const all = distributions(states);
    const inHead = new Set(dependencies([all], (tensor) => tensor === states));
    const isHeadFrozen = !parameters.trainable.some(({ tensor }) => inHead.has(tensor));
    const chunks = this.logitChunks(isHeadFrozen);
    if (!chunks) {
      return { logprobs: all.reshape([-1]).gather(perToken('entry')), entropy: entropy(all).gather(perToken('row')) };
    }
    const [size, rows, tokens] = [chunks.logits, states.gather(perToken('row')), perToken('token')];
    const score = (x: Tensor, chosen: Tensor): Tensor[] => {
      const some = distributions(x);
      return [some.pick(chosen), entropy(some)];
    };
    const results = isHeadFrozen ? scoredInChunks(size, rows, [tokens], score) : inChunks(size, [rows, tokens], score);
    return { logprobs: results[0]!, entropy: results[1]! };
  }

  /** For each reply token, at the temperature that is fed: the logarithm of the probability that `truncation` keeps. */
  traceKeptMass(truncation: Truncation): Tensor {
    const { architecture, parameters } = this;
    const states = this.traceStates(parameters, this.encoderFor('forward'));
    const massOf = (x: Tensor): Tensor => logKeptMass(architecture.head(parameters, x).div(input('temperature', [])), truncation);
    const chunks = this.logitChunks(true);
    const masses = chunks ? inChunks(chunks.logits, [states], (x) => [massOf(x)])[0]! : massOf(states);
    return masses.gather(input('reply:row', ['replies'], 'int32'));
  }

  /** `areFree`: nothing is computed twice for them, so a large vocabulary has them whatever the plan says. */
  private logitChunks(areFree: boolean): MemoryOptions['chunks'] {
    return this.memory.chunks ?? (areFree && this.architecture.vocabularySize >= LARGE_VOCABULARY ? CHUNKS : undefined);
  }

  private traceStates(weights: Weights, encoder?: ImageEncoder): Tensor {
    const { architecture, parameters, memory } = this;
    const batch = traceBatch(architecture, { ...memory, halfInputs: parameters.precision.half });
    return architecture.states(weights, { ...batch, imageFeatures: encoder?.features });
  }
}
