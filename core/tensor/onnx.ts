import { create, toBinary, type MessageInitShape } from '@bufbuild/protobuf';
import {
  AttributeProto_AttributeType as AttributeType,
  ModelProtoSchema,
  TensorProto_DataType as OnnxType,
  type AttributeProtoSchema,
  type NodeProtoSchema,
  type TensorProtoSchema,
  type ValueInfoProtoSchema,
} from 'onnx-buf';
import type { DataType } from './data.js';
import { dependencies } from './graph.js';
import type { Dim, Shape } from './shape.js';
import type { Tensor } from './tensor.js';

const OPSET = 23n;
const IR_VERSION = 11n;

const TYPES: Readonly<Record<DataType, OnnxType>> = {
  float32: OnnxType.FLOAT,
  int32: OnnxType.INT32,
  int64: OnnxType.INT64,
  uint8: OnnxType.UINT8,
  bool: OnnxType.BOOL,
};

function attribute(name: string, value: unknown): MessageInitShape<typeof AttributeProtoSchema> {
  if (typeof value === 'string') return { name, type: AttributeType.STRING, s: new TextEncoder().encode(value) };
  if (Array.isArray(value)) return { name, type: AttributeType.INTS, ints: value.map(BigInt) };
  if (name === 'epsilon') return { name, type: AttributeType.FLOAT, f: value as number };
  return { name, type: AttributeType.INT, i: BigInt(value as number) };
}

function valueInfo(name: string, { shape, dtype }: Tensor): MessageInitShape<typeof ValueInfoProtoSchema> {
  const dim = shape.map((size) => ({
    value: typeof size === 'number' ? { case: 'dimValue' as const, value: BigInt(size) } : { case: 'dimParam' as const, value: size },
  }));
  return { name, type: { value: { case: 'tensorType', value: { elemType: TYPES[dtype], shape: { dim } } } } };
}

/** Collects nodes and constants, and writes equal ones once. */
class GraphWriter {
  readonly nodes: MessageInitShape<typeof NodeProtoSchema>[] = [];
  readonly initializers: MessageInitShape<typeof TensorProtoSchema>[] = [];
  private readonly written = new Map<string, string>();
  /** For each symbolic size, the first tensor that has it: where it is read at run time. */
  private readonly carriers = new Map<string, { name: string; axis: number }>();

  private once(key: unknown, write: (name: string) => void): string {
    const text = JSON.stringify(key);
    let name = this.written.get(text);
    if (name === undefined) {
      name = `%${this.written.size}`;
      this.written.set(text, name);
      write(name);
    }
    return name;
  }

  node(opType: string, input: string[], attributes: object = {}): string {
    return this.once([opType, input, attributes], (name) => {
      this.nodes.push({ opType, input, output: [name], attribute: Object.entries(attributes).map((entry) => attribute(...entry)) });
    });
  }

  constant(dtype: DataType, shape: Shape, values: readonly number[]): string {
    return this.once([dtype, shape, values.map(String)], (name) => {
      const data = dtype === 'int64' ? { int64Data: values.map(BigInt) } : { floatData: [...values] };
      this.initializers.push({ name, dataType: TYPES[dtype], dims: shape.map(BigInt), ...data });
    });
  }

  dims(sizes: Shape): string {
    if (sizes.every((size) => typeof size === 'number')) return this.constant('int64', [sizes.length], sizes);
    return this.node('Concat', sizes.map((size) => this.dim(size)), { axis: 0 });
  }

  private dim(size: Dim): string {
    if (typeof size === 'number') return this.dims([size]);
    const carrier = this.carriers.get(size);
    if (!carrier) throw new Error(`no earlier tensor has the size ${size}`);
    return this.node('Shape', [carrier.name], { start: carrier.axis, end: carrier.axis + 1 });
  }

  carry(name: string, shape: Shape): void {
    shape.forEach((size, axis) => {
      if (typeof size === 'string' && !this.carriers.has(size)) this.carriers.set(size, { name, axis });
    });
  }
}

/** The ONNX model that computes these outputs. Its inputs are the `input`s that they depend on. */
export function toOnnx(outputs: Readonly<Record<string, Tensor>>): Uint8Array {
  const order = dependencies(Object.values(outputs));
  const inputs = new Map(order.filter(({ op }) => op === 'Input').map((tensor) => [tensor.attributes.name!, tensor]));
  const writer = new GraphWriter();
  for (const [name, { shape }] of inputs) writer.carry(name, shape);

  const names = new Map<Tensor, string>();
  const write = ({ op, inputs: sources, attributes, shape, dtype }: Tensor): string => {
    if (op === 'Input') return attributes.name!;
    if (op === 'Constant') return writer.constant(dtype, shape, attributes.values as number[]);
    if (op === 'Dims') return writer.dims(attributes.values!);
    if (op === 'Identity') return names.get(sources[0]!)!;
    return writer.node(op, sources.map((source) => names.get(source)!), op === 'Cast' ? { to: TYPES[dtype] } : attributes);
  };
  for (const tensor of order) {
    names.set(tensor, write(tensor));
    writer.carry(names.get(tensor)!, tensor.shape);
  }

  // Without these shapes the runtime cannot tell which buffers are alike, and its search for one to reuse turns quadratic.
  const computed = new Set(writer.nodes.map(({ output }) => output![0]));
  const shapes = new Map(order.filter((tensor) => computed.has(names.get(tensor))).map((tensor) => [names.get(tensor)!, tensor]));
  const results = Object.entries(outputs);
  // ONNX has one namespace for inputs and outputs.
  const clash = results.find(([name]) => inputs.has(name));
  if (clash) throw new Error(`${clash[0]} names both an input and an output`);
  const graph = {
    name: 'traced',
    node: [...writer.nodes, ...results.map(([name, tensor]) => ({ opType: 'Identity', input: [names.get(tensor)!], output: [name] }))],
    initializer: writer.initializers,
    input: [...inputs].map((entry) => valueInfo(...entry)),
    valueInfo: [...shapes].map((entry) => valueInfo(...entry)),
    output: results.map((entry) => valueInfo(...entry)),
  };
  const model = create(ModelProtoSchema, { irVersion: IR_VERSION, opsetImport: [{ domain: '', version: OPSET }], graph });
  return toBinary(ModelProtoSchema, model);
}
