// ONNX Runtime's sessions, and the two ways in which weights become part of one.
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema, TensorProto_DataLocation as Location, TensorProtoSchema, type GraphProto, type ModelProto } from 'onnx-buf';
import type { NodeProto, ValueInfoProto } from 'onnx-buf';
import merge from 'lodash/merge.js';
import ort from 'onnxruntime-node';
import type { TensorData } from '../tensor/data.js';
import { MAX_PACKED_BYTES, type RuntimeSettings } from './types.js';

/** A loaded graph. It asks for each input that it needs. */
export type Graph = (input: (name: string) => ort.Tensor) => Promise<(output: string) => ort.Tensor>;

const SHRINK = { extra: { memory: { enable_memory_arena_shrinkage: 'cpu:0' } } };

export function openSession(
  model: Uint8Array,
  { device = 'cpu', index = 0, threads, arena = true }: RuntimeSettings,
  { extra, ...options }: ort.InferenceSession.SessionOptions = {},
): Promise<ort.InferenceSession> {
  return ort.InferenceSession.create(model, {
    executionProviders: [device === 'cuda' || device === 'dml' ? { name: device, deviceId: index } : device],
    intraOpNumThreads: threads,
    logSeverityLevel: 3,
    enableCpuMemArena: arena,
    // Shapes change from call to call, so a memory pattern would only hold memory.
    enableMemPattern: false,
    // Each session has its own threads. Left spinning, they take the cores from the next session and the browser.
    extra: merge({ session: { set_denormal_as_zero: '1', force_spinning_stop: '1' } }, extra),
    ...options,
  });
}

/** Unless it `shrinks`, a session keeps the most memory that it has ever used. */
export function asGraph(session: ort.InferenceSession, shrinks = false): Graph {
  return async (input) => {
    const outputs = await session.run(Object.fromEntries(session.inputNames.map((name) => [name, input(name)])), shrinks ? SHRINK : {});
    return (name) => outputs[name]!;
  };
}

export function elementType({ type }: ValueInfoProto): number {
  return type?.value.case === 'tensorType' ? type.value.value.elemType : 0;
}

/** With those of loop bodies and branches. */
export function allNodes(graph: GraphProto): NodeProto[] {
  return graph.node.flatMap((node) => [node, ...node.attribute.flatMap(({ g }) => (g ? allNodes(g) : []))]);
}

/**
 * Opens `model` with these tensors as its constants. They are passed beside it, since a model cannot exceed 2 GB. The session borrows
 * their memory, so the caller must keep them, unchanged, as long as it.
 */
export function openWithConstants(
  model: ModelProto,
  constants: readonly (TensorData & { readonly name: string; readonly dataType: number })[],
  settings: RuntimeSettings,
  options?: ort.InferenceSession.SessionOptions,
): Promise<ort.InferenceSession> {
  const externalData = constants.map(({ name, dataType, shape, data }, at) => {
    const path = `constant-${at}`;
    const place = { dataLocation: Location.EXTERNAL, externalData: [{ key: 'location', value: path }] };
    model.graph!.initializer.push(create(TensorProtoSchema, { name, dataType, dims: shape.map(BigInt), ...place }));
    return { path, data: new Uint8Array(data.buffer, data.byteOffset, data.byteLength) };
  });
  const session = { use_external_initializer_file_buffers_directly: '1', 'prepack.enable_parallel': '1' };
  return openSession(toBinary(ModelProtoSchema, model), settings, merge({ externalData, extra: { session } }, options));
}

/**
 * On the CPU, a product of few rows spends half its time rearranging the matrix, unless that is a constant: the runtime
 * then keeps a rearranged copy. This makes constants of the frozen matrices.
 */
export function openPacked(
  bytes: Uint8Array,
  frozen: ReadonlyMap<string, TensorData>,
  settings: RuntimeSettings,
): Promise<ort.InferenceSession> {
  if (frozen.size === 0) return openSession(bytes, settings);
  const model = fromBinary(ModelProtoSchema, bytes);
  const graph = model.graph!;
  const nodes = allNodes(graph);
  // What lies outside the loop runs once.
  const repeated = graph.node.flatMap(({ attribute }) => attribute.flatMap(({ g }) => (g ? allNodes(g) : [])));
  const products = repeated.filter(({ opType, input }) => ['Gemm', 'MatMulNBits'].includes(opType) && frozen.has(input[1]!));
  const names = new Set(products.flatMap(({ input }) => input.filter((name) => frozen.has(name))));
  const size = [...names].reduce((total, name) => total + frozen.get(name)!.data.byteLength, 0);
  if (size > MAX_PACKED_BYTES) return openSession(bytes, settings);

  // Under a name of their own: tied embeddings are also looked up, and would then be held in both arrangements.
  const matrices = graph.input.filter(({ name }) => names.has(name));
  const constants = matrices.map((info) => ({ ...frozen.get(info.name)!, name: `packed:${info.name}`, dataType: elementType(info) }));
  for (const node of products) node.input = node.input.map((name) => (names.has(name) ? `packed:${name}` : name));
  const used = new Set(nodes.flatMap(({ input }) => input));
  graph.input = graph.input.filter(({ name }) => used.has(name));
  return openWithConstants(model, constants, settings);
}
