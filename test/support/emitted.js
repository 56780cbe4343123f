// The graphs that policies give their device, and the nodes in them that do real work.
import { fromBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema, TensorProto_DataType as OnnxType } from 'onnx-buf';
import { Runtime } from '#core/backend/runtime.js';
import { allNodes, elementType } from '#core/backend/session.js';
import { goldenCases, goldenPath, greedy, openPolicy, requestsFor } from './golden.js';

export const SAVINGS = { recompute: true, chunks: { mlp: 64, logits: 16 } };
const ADAPTER = { rank: 2, alpha: 2, targetModules: ['q_proj', 'down_proj'] };

/** Between them they have every operator: a label, a golden checkpoint, and parts for `openPolicy`. */
export const POLICIES = [
  ['a vision model, all weights', 'qwen3-vl', {}],
  ['half precision, all weights', 'qwen2', { precision: { half: true } }],
  ['the other vision model, in chunks and recomputed', 'qwen2.5-vl', { savings: SAVINGS }],
  ['a model of tiles, with dropout', 'idefics3', { lora: { adapter: { ...ADAPTER, dropout: 0.1 } } }],
  ['LoRA with dropout over 8 bits', 'llama3', { lora: { adapter: { ...ADAPTER, dropout: 0.1 } }, precision: { quantization: 'int8' } }],
  ['LoRA over 4 bits, in half precision', 'llama3', { lora: { adapter: ADAPTER }, precision: { quantization: 'int4', half: true } }],
];

class Recorder extends Runtime {
  models = [];

  async compile(model, kind) {
    if (kind !== 'host') this.models.push(fromBinary(ModelProtoSchema, model));
    return super.compile(model, kind);
  }
}

/** The models of the prompts' pass, decoding, scoring and the gradient. */
export async function emittedModels(name, parts) {
  const backend = new Recorder({ threads: 1 });
  const policy = await openPolicy(goldenPath(name), { ...parts, backend });
  const { prompts, sequences } = await goldenCases(name, policy.chat);
  const pass = { temperature: 1, microBatchSize: 1 };
  await policy.generate(requestsFor(prompts.slice(0, 1)), greedy(2));
  await policy.score(sequences.slice(0, 1), 'current', pass);
  await policy.accumulate(sequences.slice(0, 1), pass);
  return backend.models;
}

/** Each node that reads or writes floats, with the types of all its tensors. The others work out sizes and indices. */
export function heavyNodes({ graph }) {
  const nodes = allNodes(graph);
  const graphs = [graph, ...nodes.flatMap(({ attribute }) => attribute.flatMap(({ g }) => g ?? []))];
  const types = new Map(
    graphs.flatMap(({ input, valueInfo, output, initializer }) => [
      ...[...input, ...valueInfo, ...output].map((info) => [info.name, OnnxType[elementType(info)]]),
      ...initializer.map(({ name, dataType }) => [name, OnnxType[dataType]]),
    ]),
  );
  return nodes
    .map((node) => ({ node, types: [...new Set([...node.input, ...node.output].flatMap((name) => types.get(name) ?? []))] }))
    .filter(({ node, types }) => node.opType !== 'Shape' && types.some((type) => type.startsWith('FLOAT')));
}
