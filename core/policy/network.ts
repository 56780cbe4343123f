import type { Backend, Call, GraphKind } from '../backend/types.js';
import type { Savings } from '../model/savings.js';
import type { Architecture } from '../model/types.js';
import type { FloatData } from '../tensor/data.js';
import { inChunks, input, logSoftmax, type Tensor } from '../tensor/index.js';
import { toOnnx } from '../tensor/onnx.js';
import { traceBatch } from './layout.js';
import type { Parameters } from './parameters.js';

/** A graph that is traced and compiled when it is first run, and then serves batches of every size. */
export class Program {
  private handle?: Promise<number>;
  private model?: Uint8Array;

  constructor(
    private readonly backend: Backend,
    readonly trace: () => Readonly<Record<string, Tensor>>,
    private readonly kind?: GraphKind,
  ) {}

  emit(): Uint8Array {
    return (this.model ??= toOnnx(this.trace()));
  }

  load(): Promise<number> {
    return (this.handle ??= this.backend.compile(this.emit(), this.kind));
  }

  async run(calls: readonly Call[]): Promise<Record<string, FloatData>[]> {
    return this.backend.run(await this.load(), calls);
  }
}

/** An architecture with its parameters and the backend that holds them: what sampling and training have in common. */
export class Network {
  readonly tokens = { requested: 0, computed: 0 };

  constructor(
    readonly architecture: Architecture,
    readonly parameters: Parameters,
    readonly backend: Backend,
    readonly savings: Savings = {},
  ) {}

  /** For a pass that fills the cache: [outputs, vocabulary]. `fresh` is as in `traceBatch`. */
  traceLogits(fresh: Map<string, Tensor>): Tensor {
    return this.architecture.logits(this.parameters, traceBatch(this.architecture, fresh, { chunks: this.savings.chunks }));
  }

  /** For each reply token, at the temperature that is fed: its log-probability, and the entropy of what it was drawn from. */
  traceReplies(): { logprobs: Tensor; entropy: Tensor } {
    const { architecture, parameters, savings } = this;
    const weights = parameters.forRows(undefined, Boolean(parameters.adapter?.dropout));
    const states = architecture.states(weights, traceBatch(architecture, undefined, { ...savings, halfInputs: parameters.precision.half }));
    const distributions = (x: Tensor): Tensor => logSoftmax(architecture.head(weights, x).div(input('temperature', [])));
    const entropy = (logprobs: Tensor): Tensor => logprobs.exp().mul(logprobs).sum([-1]).neg();
    const perToken = (name: string): Tensor => input(`reply:${name}`, ['replies'], 'int32');
    if (!savings.chunks) {
      const all = distributions(states);
      return { logprobs: all.reshape([-1]).gather(perToken('entry')), entropy: entropy(all).gather(perToken('row')) };
    }
    const results = inChunks(savings.chunks.logits, [states.gather(perToken('row')), perToken('token')], (x, tokens) => {
      const some = distributions(x);
      return [some.pick(tokens), entropy(some)];
    });
    return { logprobs: results[0]!, entropy: results[1]! };
  }
}
