// WebGPU. An "address" is the handle of a whole buffer, and only the runtime can copy one.
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import {
  ModelProtoSchema, NodeProtoSchema, TensorProto_DataType as OnnxType, TensorProtoSchema, type GraphProto, type NodeProto,
} from 'onnx-buf';
import { input, where } from '../index.js';
import { toOnnx } from '../onnx.js';
import { pairs, type Ort, type Pointer } from './c-api.js';
import type { Provider } from './provider.js';
import { Session } from './session.js';

const node = (opType: string, output: string, ...inputs: string[]): NodeProto =>
  create(NodeProtoSchema, { opType, input: inputs, output: [output] });

/** x − max x − log Σ exp(x − max x), on the axis that `axes` names. */
function logSoftmax(x: string, y: string, axes: string): NodeProto[] {
  const [most, shifted, exp, sum, log] = ['most', 'shifted', 'exp', 'sum', 'log'].map((part) => `${y}:${part}`) as [string, ...string[]];
  return [
    node('ReduceMax', most, x, axes),
    node('Sub', shifted!, x, most),
    node('Exp', exp!, shifted!),
    node('ReduceSum', sum!, exp!, axes),
    node('Log', log!, sum!),
    node('Sub', y, shifted!, log!),
  ];
}

function adaptGraph(graph: GraphProto): void {
  const outputs = new Set(graph.output.map(({ name }) => name));
  graph.node = graph.node.flatMap((one) => {
    for (const { g } of one.attribute) if (g) adaptGraph(g);
    const y = one.output[0]!;
    // A shader may not write a buffer that it reads, so a sum that is kept in place goes through a copy.
    if (one.opType === 'Add' && outputs.has(y)) return [node('Add', `${y}:sum`, ...one.input), node('Identity', y, `${y}:sum`)];
    // It has no kernel, and would be left to the CPU.
    if (one.opType !== 'LogSoftmax') return one;
    graph.initializer.push(create(TensorProtoSchema, { name: `${y}:axes`, dataType: OnnxType.INT64, dims: [1n], int64Data: [-1n] }));
    return logSoftmax(one.input[0]!, y, `${y}:axes`);
  });
}

export class WebGpuProvider implements Provider {
  readonly memoryInfo: Pointer;
  /** Folding would keep each tensor of zeros that a gradient starts from, and `adaptGraph` needs its copies. */
  readonly config = { 'optimization.disable_specified_optimizers': 'ConstantFolding;EliminateIdentity' };
  private readonly zeros: Session;
  private readonly allocator: Pointer;

  constructor(private readonly ort: Ort) {
    this.memoryInfo = ort.api.CreateMemoryInfo('WebGPU_Buf', 0, 0, 0);
    const x = input('x', ['size']);
    this.zeros = new Session(ort, this, toOnnx({ y: where(x.less(x), x, 0) }), { threads: 1 });
    this.allocator = ort.api.CreateAllocator(this.zeros.handle, this.memoryInfo);
  }

  attach(options: Pointer): void {
    this.ort.api.SessionOptionsAppendExecutionProvider(options, 'WebGPU', ...pairs({ validationMode: 'basic' }));
  }

  adapt(bytes: Uint8Array): Uint8Array {
    const model = fromBinary(ModelProtoSchema, bytes);
    adaptGraph(model.graph!);
    return toBinary(ModelProtoSchema, model);
  }

  allocate(bytes: number): Pointer {
    return this.ort.api.AllocatorAlloc(this.allocator, Math.max(bytes, 4));
  }

  free(address: Pointer): void {
    this.ort.api.AllocatorFree(this.allocator, address);
  }

  zero(address: Pointer, bytes: number): void {
    const { ort, memoryInfo } = this;
    // Buffers are padded to 16 bytes.
    const words = Math.ceil(bytes / 4);
    const value = ort.view(memoryInfo, address, 4 * words, { shape: [words], dtype: 'float32' });
    const [zeros] = this.zeros.run(() => value, [['y', { memoryInfo }]]);
    this.copy(ort.api.GetTensorMutableData(zeros), address, bytes);
    [value, zeros!].forEach(ort.release.Value);
  }

  copy(from: Pointer, to: Pointer, bytes: number): void {
    this.transfer(this.memoryInfo, from, this.memoryInfo, to, bytes);
  }

  upload(host: Pointer, to: Pointer, bytes: number): void {
    this.transfer(this.ort.hostInfo, host, this.memoryInfo, to, bytes);
  }

  download(from: Pointer, host: Pointer, bytes: number): void {
    this.transfer(this.memoryInfo, from, this.ort.hostInfo, host, bytes);
  }

  private transfer(fromInfo: Pointer, from: Pointer, toInfo: Pointer, to: Pointer, bytes: number): void {
    const { ort } = this;
    const type = { shape: [bytes], dtype: 'uint8' } as const;
    const [source, target] = [ort.view(fromInfo, from, bytes, type), ort.view(toInfo, to, bytes, type)];
    try {
      ort.api.CopyTensors(ort.env, BigUint64Array.of(source), BigUint64Array.of(target), null, 1);
    } finally {
      [source, target].forEach(ort.release.Value);
    }
  }
}
