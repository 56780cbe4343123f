import once from 'lodash/once.js';
import type { Backend, Call, CompileOptions } from '../../tensor/backend/backend.js';
import type { TensorData } from '../../tensor/data.js';
import type { Shapes } from '../../tensor/graph.js';
import type { Tensor } from '../../tensor/index.js';
import { toOnnx } from '../../tensor/onnx.js';
import { peakOf } from '../../tensor/peak.js';

/** The outputs that are written into held tensors: gradient sums, and the cache's pages. */
const IN_PLACE = /^(sum|new):/;

/** A graph that is traced and compiled when it is first run, and then serves batches of every size. */
export class Program {
  private handle?: Promise<number>;
  private model?: Uint8Array;
  private readonly schedule = once(() => peakOf(this.trace(), IN_PLACE));

  constructor(
    private readonly backend: Backend,
    readonly trace: () => Readonly<Record<string, Tensor>>,
    private readonly options?: CompileOptions,
  ) {}

  emit(): Uint8Array {
    return (this.model ??= toOnnx(this.trace()));
  }

  load(): Promise<number> {
    return (this.handle ??= this.backend.compile(this.emit(), this.options));
  }

  /** The most bytes that a run on these feeds has in use at once, beside what the backend holds. */
  peak(feeds: Shapes): number {
    return this.schedule()(feeds);
  }

  /** For a call whose feeds give its sizes. Only CUDA has a use for it. */
  room(feeds?: Shapes): number | undefined {
    return feeds && this.backend.device === 'cuda' ? this.peak(feeds) : undefined;
  }

  /** Gives what the call fetched. */
  async run(call: Omit<Call, 'graph'>): Promise<Record<string, TensorData>> {
    return (await this.backend.run([{ ...call, graph: await this.load(), room: this.room(call.feeds) }]))[0]!;
  }
}
