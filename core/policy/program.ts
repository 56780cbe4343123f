import type { Backend, Call, CompileOptions } from '../backend/types.js';
import type { TensorData } from '../tensor/data.js';
import type { Tensor } from '../tensor/index.js';
import { toOnnx } from '../tensor/onnx.js';

/** A graph that is traced and compiled when it is first run, and then serves batches of every size. */
export class Program {
  private handle?: Promise<number>;
  private model?: Uint8Array;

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

  /** Gives what the call fetched. */
  async run(call: Omit<Call, 'graph'>): Promise<Record<string, TensorData>> {
    return (await this.backend.run([{ ...call, graph: await this.load() }]))[0]!;
  }
}
