// Writes a traced graph as an ONNX model. Regions become `If` and `Scan` nodes, and symbolic sizes become integer arithmetic.
import { create, toBinary, type MessageInitShape } from '@bufbuild/protobuf';
import {
  AttributeProto_AttributeType as AttributeType,
  ModelProtoSchema,
  TensorProto_DataType as OnnxType,
  type AttributeProtoSchema,
  type GraphProtoSchema,
  type NodeProtoSchema,
  type TensorProtoSchema,
  type ValueInfoProtoSchema,
} from 'onnx-buf';
import type { DataType } from './data.js';
import { dependencies } from './graph.js';
import { definitionOf, type Dim, type Shape } from './shape.js';
import type { Tensor } from './tensor.js';

type Graph = MessageInitShape<typeof GraphProtoSchema>;
type Typed = Pick<Tensor, 'shape' | 'dtype'>;
type Output = readonly [name: string, value: string, type: Typed];

const OPSET = 23n;
const IR_VERSION = 11n;
/** ONNX Runtime's own operators. */
export const CONTRIB = { domain: 'com.microsoft', ops: new Set(['MatMulNBits', 'GatherBlockQuantized']) };
/** That of each `KernelOp`. */
export const OWN_DOMAIN = 'recipe';

export const TYPES: Readonly<Record<DataType, OnnxType>> = {
  float32: OnnxType.FLOAT,
  float16: OnnxType.FLOAT16,
  bfloat16: OnnxType.BFLOAT16,
  int32: OnnxType.INT32,
  int64: OnnxType.INT64,
  uint8: OnnxType.UINT8,
  bool: OnnxType.BOOL,
};

function attribute(name: string, value: unknown): MessageInitShape<typeof AttributeProtoSchema> {
  if (typeof value === 'string') return { name, type: AttributeType.STRING, s: new TextEncoder().encode(value) };
  if (Array.isArray(value)) return { name, type: AttributeType.INTS, ints: value.map(BigInt) };
  if (typeof value === 'object') return { name, type: AttributeType.GRAPH, g: value as Graph };
  if (name === 'epsilon') return { name, type: AttributeType.FLOAT, f: value as number };
  return { name, type: AttributeType.INT, i: BigInt(value as number) };
}

function valueInfo(name: string, { shape, dtype }: Typed): MessageInitShape<typeof ValueInfoProtoSchema> {
  const dim = shape.map((size) => ({
    value: typeof size === 'number' ? { case: 'dimValue' as const, value: BigInt(size) } : { case: 'dimParam' as const, value: size },
  }));
  return { name, type: { value: { case: 'tensorType', value: { elemType: TYPES[dtype], shape: { dim } } } } };
}

/** Writes a graph, or the body of a region within `outer`. Equal nodes and constants are written once. */
class GraphWriter {
  private readonly nodes: MessageInitShape<typeof NodeProtoSchema>[] = [];
  private readonly initializers: MessageInitShape<typeof TensorProtoSchema>[] = [];
  private readonly written = new Map<string, string>();
  private readonly names = new Map<Tensor, string>();
  private readonly shapes = new Map<string, Tensor>();
  /** For each symbolic size, the first tensor that has it: where it is read at run time. */
  private readonly carriers: Map<string, { name: string; axis: number }>;
  private readonly counter: { names: number };

  /** The node that computes one of `outputs` writes it under that name. A copy would keep it from being updated in place. */
  constructor(
    outer?: GraphWriter,
    private readonly outputs: ReadonlyMap<Tensor, string> = new Map(),
  ) {
    this.carriers = new Map(outer?.carriers);
    this.counter = outer?.counter ?? { names: 0 };
  }

  /** Makes `tensor` stand for a value that has a name already. */
  bind(tensor: Tensor, name: string): void {
    this.names.set(tensor, name);
    tensor.shape.forEach((size, axis) => {
      if (typeof size === 'string' && !this.knows(size)) this.carriers.set(size, { name, axis });
    });
  }

  /** Reading a size from a tensor keeps that tensor alive, so sizes are worked out from the inputs' where they can be. */
  private knows(size: Dim): boolean {
    if (typeof size === 'number') return Number.isInteger(size);
    if (this.carriers.has(size)) return true;
    const definition = definitionOf(size);
    return definition !== undefined && definition.kind !== 'part' && definition.operands.every((operand) => this.knows(operand));
  }

  /** Writes all that `roots` need and is not bound, and gives their names. */
  write(roots: readonly Tensor[]): string[] {
    const order = dependencies(roots, (tensor) => this.names.has(tensor)).filter((tensor) => !this.names.has(tensor));
    const results = order.filter(({ op }) => op === 'Result');
    const resultsOf = (node: Tensor): Tensor[] => results.filter(({ inputs }) => inputs[0] === node);
    for (const tensor of order) {
      if (tensor.op === 'Region') this.region(tensor, resultsOf(tensor));
      else if (tensor.attributes.outputs) this.kernel(tensor, resultsOf(tensor));
      else if (!this.names.has(tensor)) this.bind(tensor, this.operation(tensor));
    }
    return roots.map((root) => this.names.get(root)!);
  }

  graph(inputs: readonly [string, Typed][], outputs: readonly Output[]): Graph {
    const copies = outputs.filter(([name, value]) => name !== value);
    return {
      name: this.fresh(),
      node: [...this.nodes, ...copies.map(([name, value]) => ({ opType: 'Identity', input: [value], output: [name] }))],
      initializer: this.initializers,
      input: inputs.map((entry) => valueInfo(...entry)),
      // Without these shapes the runtime cannot tell which buffers are alike, and its search for one to reuse turns quadratic.
      valueInfo: [...this.shapes].map((entry) => valueInfo(...entry)),
      output: outputs.map(([name, , tensor]) => valueInfo(name, tensor)),
    };
  }

  private operation(tensor: Tensor): string {
    const { op, attributes, shape, dtype } = tensor;
    const sources = tensor.inputs.map((source) => this.names.get(source)!);
    if (op === 'Constant') return this.constant(dtype, shape, attributes.values as number[]);
    if (op === 'Dims') return this.dims(attributes.values!);
    if (op === 'Identity' || op === 'Custom') return sources[0]!;
    const name = this.node(op, sources, op === 'Cast' ? { to: TYPES[dtype] } : attributes, this.outputs.get(tensor));
    if (name.startsWith('%')) this.shapes.set(name, tensor);
    return name;
  }

  private kernel({ op, inputs, attributes }: Tensor, used: readonly Tensor[]): void {
    const output = Array.from({ length: attributes.outputs! }, () => this.fresh());
    this.nodes.push({ opType: op, domain: OWN_DOMAIN, input: inputs.map((source) => this.names.get(source)!), output });
    for (const result of used) this.computed(result, output[result.attributes.index!]!);
  }

  /** A `Scan`, or an `If` whose condition is always true. Of its stacked results, only those in `used` are computed. */
  private region({ inputs, attributes }: Tensor, used: readonly Tensor[]): void {
    const { captured, slices, sums, results, carried, reversed } = attributes.region!;
    const body = new GraphWriter(this);
    for (const tensor of captured) body.bind(tensor, this.names.get(tensor)!);
    const declared = [...sums, ...slices].map((tensor): [string, Tensor] => [this.fresh(), tensor]);
    for (const [name, slice] of declared.slice(sums.length)) body.bind(slice, name);
    if (carried) body.bind(carried, declared[0]![0]);

    const all = [...sums, ...results];
    const wanted = [...all.keys()].filter((index) => index < sums.length || used.some((result) => result.attributes.index === index));
    const values = body.write(wanted.map((index) => all[index]!));
    if (!carried) sums.forEach((_, at) => (values[at] = body.node('Add', [declared[at]![0], values[at]!])));
    const graph = body.graph(declared, wanted.map((index, at) => [this.fresh(), values[at]!, all[index]!]));

    const output = wanted.map(() => this.fresh());
    if (slices.length > 0) {
      const explicit = inputs.slice(0, declared.length).map((source) => this.names.get(source)!);
      const directions = { scan_input_directions: slices.map(() => 1), scan_output_directions: wanted.slice(sums.length).map(() => 1) };
      this.push('Scan', explicit, output, { body: graph, num_scan_inputs: slices.length, ...(reversed && directions) });
    } else {
      const never = new GraphWriter(this).placeholders(wanted.map((index) => all[index]!));
      this.push('If', [this.truth()], output, { then_branch: graph, else_branch: never });
    }
    for (const result of used) this.computed(result, output[wanted.indexOf(result.attributes.index!)]!);
  }

  private computed(tensor: Tensor, name: string): void {
    this.bind(tensor, name);
    this.shapes.set(name, tensor);
  }

  /** A graph that gives a zero in the type and rank of each tensor. */
  private placeholders(tensors: readonly Tensor[]): Graph {
    const outputs = tensors.map((tensor): Output => {
      const shape = tensor.shape.map(() => 1);
      return [this.fresh(), this.node('Cast', [this.constant('float32', shape, [0])], { to: TYPES[tensor.dtype] }), { ...tensor, shape }];
    });
    return this.graph([], outputs);
  }

  /** Were the runtime to see that it is true, it would dissolve the `If`. */
  private truth(): string {
    const [symbol] = this.carriers.keys();
    if (symbol === undefined) throw new Error('a region needs a graph with a symbolic size');
    return this.node('Greater', [this.dim(symbol), this.dims([-1])]);
  }

  private fresh(): string {
    return `%${this.counter.names++}`;
  }

  private once(key: unknown, write: (name: string) => void, wanted?: string): string {
    const text = JSON.stringify(key);
    let name = this.written.get(text);
    if (name === undefined) {
      this.written.set(text, (name = wanted ?? this.fresh()));
      write(name);
    }
    return name;
  }

  private push(opType: string, input: string[], output: string[], attributes: object): void {
    const domain = CONTRIB.ops.has(opType) ? CONTRIB.domain : '';
    this.nodes.push({ opType, domain, input, output, attribute: Object.entries(attributes).map((entry) => attribute(...entry)) });
  }

  private node(opType: string, input: string[], attributes: object = {}, wanted?: string): string {
    return this.once([opType, input, attributes], (name) => this.push(opType, input, [name], attributes), wanted);
  }

  private constant(dtype: DataType, shape: Shape, values: readonly number[]): string {
    return this.once([dtype, shape, values.map(String)], (name) => {
      const data = dtype === 'int64' ? { int64Data: values.map(BigInt) } : { floatData: [...values] };
      this.initializers.push({ name, dataType: TYPES[dtype], dims: shape.map(BigInt), ...data });
    });
  }

  private dims(sizes: Shape): string {
    if (sizes.every((size) => typeof size === 'number')) return this.constant('int64', [sizes.length], sizes);
    return this.node('Concat', sizes.map((size) => this.dim(size)), { axis: 0 });
  }

  private dim(size: Dim): string {
    if (typeof size === 'number') return this.dims([size]);
    const carrier = this.carriers.get(size);
    if (carrier) return this.node('Shape', [carrier.name], { start: carrier.axis, end: carrier.axis + 1 });

    const definition = definitionOf(size);
    if (!definition || !this.knows(size)) throw new Error(`no earlier tensor has the size ${size}`);
    const [first, ...rest] = definition.operands.map((operand) => this.dim(operand));
    const one = this.dims([1]);
    if (definition.kind === 'quotient') {
      return this.node('Add', [this.node('Div', [this.node('Sub', [this.node('Max', [first!, one]), one]), rest[0]!]), one]);
    }
    return rest.reduce((total, operand) => this.node(definition.kind === 'sum' ? 'Add' : 'Mul', [total, operand]), first!);
  }
}

/** The ONNX model that computes these outputs. Its inputs are the `input`s that they depend on. */
export function toOnnx(outputs: Readonly<Record<string, Tensor>>): Uint8Array {
  const roots = Object.values(outputs);
  const leaves = dependencies(roots).filter(({ op }) => op === 'Input');
  const inputs = new Map(leaves.map((tensor) => [tensor.attributes.name!, tensor]));
  // ONNX has one namespace for inputs and outputs.
  const clash = Object.keys(outputs).find((name) => inputs.has(name));
  if (clash) throw new Error(`${clash} names both an input and an output`);

  const writer = new GraphWriter(undefined, new Map(Object.entries(outputs).map(([name, tensor]) => [tensor, name])));
  for (const leaf of leaves) writer.bind(leaf, leaf.attributes.name!);
  const values = writer.write(roots);
  const graph = writer.graph([...inputs], Object.keys(outputs).map((name, at) => [name, values[at]!, roots[at]!]));
  const opsetImport = [{ domain: '', version: OPSET }, ...[CONTRIB.domain, OWN_DOMAIN].map((domain) => ({ domain, version: 1n }))];
  return toBinary(ModelProtoSchema, create(ModelProtoSchema, { irVersion: IR_VERSION, opsetImport, graph }));
}
