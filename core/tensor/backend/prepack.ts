// On the CPU, a matmul of few rows spends half its time rearranging the matrix, unless that is a constant: the runtime then keeps a
// rearranged copy. This turns a graph's frozen matrices into constants, and can have their products run in 8-bit integers.
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import {
  AttributeProto_AttributeType as AttributeType, AttributeProtoSchema, ModelProtoSchema, TensorProto_DataLocation as Location,
  TensorProtoSchema, type AttributeProto, type NodeProto,
} from 'onnx-buf';
import { byteCount, type TensorType } from '../data.js';
import { CONTRIB, TYPES } from '../onnx.js';
import { BLOCK, partsOf } from '../quantization.js';
import { MAX_PACKED_BYTES } from './backend.js';

/** The `accuracy_level` at which `MatMulNBits` rounds each block of its input to 8 bits too, and multiplies integers. */
const IN_INTEGERS = 4;

/** The name under which the backend is to hold a matrix's 8-bit copy. */
export const roundedName = (matrix: string): string => `int8:${matrix}`;

function integerAttributes(values: Readonly<Record<string, number>>): AttributeProto[] {
  return Object.entries(values).map(([name, i]) => create(AttributeProtoSchema, { name, type: AttributeType.INT, i: BigInt(i) }));
}

/** Makes x·Wᵀ read W's 8-bit copy, whose parts it gives. Any other product stays as it is. */
function round(node: NodeProto, { shape }: TensorType): ReturnType<typeof partsOf> {
  const flags = node.attribute.filter(({ i }) => i === 1n).map(({ name }) => name);
  if (node.opType !== 'Gemm' || String(flags) !== 'transB' || shape[1]! % BLOCK !== 0) return [];
  const parts = partsOf(roundedName(node.input[1]!), shape, 'int8');
  const attribute = integerAttributes({ N: shape[0]!, K: shape[1]!, bits: 8, block_size: BLOCK });
  const input = [node.input[0]!, ...parts.map(({ name }) => name)];
  Object.assign(node, { opType: 'MatMulNBits', domain: CONTRIB.domain, input, attribute });
  return parts;
}

export interface Packed {
  readonly model: Uint8Array;
  /** A model cannot exceed 2 GB, so these name the held tensors whose values are its external files `0`, `1` and so on. */
  readonly constants: readonly string[];
  /** The matrices whose 8-bit copies are among them. */
  readonly rounded: readonly string[];
}

export function withConstants(bytes: Uint8Array, held: ReadonlyMap<string, TensorType>, inIntegers = false): Packed {
  const [model, frozen, rounded] = [fromBinary(ModelProtoSchema, bytes), new Map(held), new Set<string>()];
  const graph = model.graph!;
  const matmuls = graph.node.filter(({ opType, input }) => ['Gemm', 'MatMulNBits'].includes(opType) && frozen.has(input[1]!));
  for (const node of inIntegers ? matmuls : []) {
    const matrix = node.input[1]!;
    for (const part of round(node, frozen.get(matrix)!)) {
      frozen.set(part.name, part);
      rounded.add(matrix);
    }
    if (node.opType === 'MatMulNBits') node.attribute.push(...integerAttributes({ accuracy_level: IN_INTEGERS }));
  }
  const names = new Set(matmuls.flatMap(({ input }) => input.filter((name) => frozen.has(name))));
  const size = [...names].reduce((total, name) => total + byteCount(frozen.get(name)!), 0);
  if (size > MAX_PACKED_BYTES) return { model: bytes, constants: [], rounded: [] };

  // Under a name of their own: tied embeddings are also looked up, and would then be held in both arrangements.
  const packed = (name: string): string => `packed:${name}`;
  for (const node of matmuls) node.input = node.input.map((name) => (names.has(name) ? packed(name) : name));
  const used = new Set(graph.node.flatMap(({ input }) => input));
  graph.input = graph.input.filter(({ name }) => used.has(name));
  for (const [file, name] of [...names].entries()) {
    const { shape, dtype } = frozen.get(name)!;
    const elsewhere = { dataLocation: Location.EXTERNAL, externalData: [{ key: 'location', value: String(file) }] };
    graph.initializer.push(
      create(TensorProtoSchema, { name: packed(name), dataType: TYPES[dtype], dims: shape.map(BigInt), ...elsewhere }),
    );
  }
  return { model: toBinary(ModelProtoSchema, model), constants: [...names], rounded: [...rounded] };
}
