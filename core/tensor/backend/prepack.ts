// On the CPU, a matmul of few rows spends half its time rearranging the matrix, unless that is a constant: the runtime then keeps a
// rearranged copy. This turns a graph's frozen matrices into constants.
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema, TensorProto_DataLocation as Location, TensorProtoSchema } from 'onnx-buf';
import { byteCount, type TensorType } from '../data.js';
import { TYPES } from '../onnx.js';
import { MAX_PACKED_BYTES } from './backend.js';

/** A model cannot exceed 2 GB, so `constants` names the tensors whose values are its external files `0`, `1` and so on. */
export function withConstants(bytes: Uint8Array, frozen: ReadonlyMap<string, TensorType>): { model: Uint8Array; constants: string[] } {
  const model = fromBinary(ModelProtoSchema, bytes);
  const graph = model.graph!;
  const matmuls = graph.node.filter(({ opType, input }) => ['Gemm', 'MatMulNBits'].includes(opType) && frozen.has(input[1]!));
  const names = new Set(matmuls.flatMap(({ input }) => input.filter((name) => frozen.has(name))));
  const size = [...names].reduce((total, name) => total + byteCount(frozen.get(name)!), 0);
  if (size > MAX_PACKED_BYTES) return { model: bytes, constants: [] };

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
  return { model: toBinary(ModelProtoSchema, model), constants: [...names] };
}
