// The forward passes that sampling and training share, from the tokens to each reply token's log-probability.
import type { Backend } from '../../tensor/backend/backend.js';
import { inChunks, input, logSoftmax, type Tensor } from '../../tensor/index.js';
import type { Architecture, MemoryOptions } from '../layers/architecture.js';
import { traceBatch } from './batch-layout.js';
import { ImageEncoder, type ImageMemory } from './image-encoder.js';
import type { Parameters } from './parameters.js';
import type { Truncation } from './policy.js';
import { logKeptMass } from './token-sampler.js';

/** An architecture with its parameters and one backend that holds them: what sampling and training have in common. */
export class Network {
  readonly tokens = { requested: 0, computed: 0 };
  /** Of a model that takes images. */
  readonly encoder?: ImageEncoder;

  constructor(
    readonly architecture: Architecture,
    readonly parameters: Parameters,
    readonly backend: Backend,
    readonly memory: MemoryOptions = {},
    imageMemory?: ImageMemory,
  ) {
    this.encoder = architecture.vision && new ImageEncoder(architecture.vision, parameters, backend, memory, imageMemory);
  }

  /** The encoder, if a pass of this kind reads its features. Otherwise the tower is part of that pass's graph. */
  encoderFor(pass: 'forward' | 'backward'): ImageEncoder | undefined {
    const { encoder, memory, parameters } = this;
    // The encoder's own pass has no dropout.
    return encoder?.isFrozen || (pass === 'backward' && memory.nested && !parameters.adapter?.dropout) ? encoder : undefined;
  }

  /** For each reply token, at the temperature that is fed: its log-probability, and the entropy of what it was drawn from. */
  traceReplies(encoder?: ImageEncoder): { logprobs: Tensor; entropy: Tensor } {
    const { architecture, parameters, memory } = this;
    const weights = parameters.forRows(undefined, Boolean(parameters.adapter?.dropout));
    const batch = traceBatch(architecture, { ...memory, halfInputs: parameters.precision.half });
    const states = architecture.states(weights, { ...batch, imageFeatures: encoder?.features });
    const distributions = (x: Tensor): Tensor => logSoftmax(architecture.head(weights, x).div(input('temperature', [])));
    const entropy = (logprobs: Tensor): Tensor => logprobs.exp().mul(logprobs).sum([-1]).neg();
    const perToken = (name: string): Tensor => input(`reply:${name}`, ['replies'], 'int32');
    if (!memory.chunks) {
      const all = distributions(states);
      return { logprobs: all.reshape([-1]).gather(perToken('entry')), entropy: entropy(all).gather(perToken('row')) };
    }
    const results = inChunks(memory.chunks.logits, [states.gather(perToken('row')), perToken('token')], (x, tokens) => {
      const some = distributions(x);
      return [some.pick(tokens), entropy(some)];
    });
    return { logprobs: results[0]!, entropy: results[1]! };
  }

  /** For each reply token, at the temperature that is fed: the logarithm of the probability that `truncation` keeps. */
  traceKeptMass(truncation: Truncation): Tensor {
    const { architecture, parameters, memory } = this;
    const batch = traceBatch(architecture, { ...memory, halfInputs: parameters.precision.half });
    const states = architecture.states(parameters, { ...batch, imageFeatures: this.encoderFor('forward')?.features });
    const massOf = (x: Tensor): Tensor => logKeptMass(architecture.head(parameters, x).div(input('temperature', [])), truncation);
    const masses = memory.chunks ? inChunks(memory.chunks.logits, [states], (x) => [massOf(x)])[0]! : massOf(states);
    return masses.gather(input('reply:row', ['replies'], 'int32'));
  }
}
