// The graphs that policies give their device, and the nodes in them that do real work.
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import {
  AttributeProto_AttributeType as AttributeType, AttributeProtoSchema, ModelProtoSchema, NodeProtoSchema, TensorProto_DataType as OnnxType,
} from 'onnx-buf';
import { Runtime } from '#core/tensor/backend/runtime.js';
import { floats } from '#core/tensor/data.js';
import adamw from '#plugins/optimizer/adamw.js';
import { goldenCases, goldenPath, openPolicy, requestsFor } from './golden.js';

export const LEAN = { recompute: true, chunks: { mlp: 64, logits: 16 } };
const NESTED = { ...LEAN, nested: true };
const ADAPTER = { rank: 2, alpha: 2, targetModules: ['q_proj', 'down_proj'] };
const adapted = (more) => ({ adapter: { ...ADAPTER, ...more } });

/** Between them they have every operator: a label, a golden checkpoint, and parts for `openPolicy`. */
export const POLICIES = [
  ['a vision model, all weights', 'qwen3-vl', {}],
  ['float16, all weights', 'qwen2', { precision: { half: 'float16' } }],
  ['the other vision model, in chunks and recomputed', 'qwen2.5-vl', { memory: LEAN }],
  ['a frozen tower of tiles', 'idefics3', { lora: adapted({ targetModules: ['down_proj'] }), memory: LEAN }],
  ['LoRA with dropout over 8 bits', 'llama3', { lora: adapted({ dropout: 0.1 }), precision: { quantization: 'int8' } }],
  ['LoRA over 4 bits, in float16', 'llama3', { lora: adapted(), precision: { quantization: 'int4', half: 'float16' } }],
  ['recurrent layers, all weights', 'qwen3.5', { memory: LEAN }],
  ['experts, all weights', 'qwen3-moe', {}],
  ['experts with LoRA over 4 bits, in float16', 'qwen3-moe', { lora: adapted(), precision: { quantization: 'int4', half: 'float16' } }],
];
/** Only CUDA runs these. */
export const BFLOAT16_POLICIES = [
  ['bfloat16, all weights and their sums', 'qwen3-vl', { precision: { half: 'bfloat16', gradient: 'bfloat16' }, memory: NESTED }],
  ['fused attention', 'qwen2.5-vl', { precision: { half: 'bfloat16' }, memory: { ...NESTED, fusedAttention: true } }],
  ['bfloat16, a frozen tower', 'idefics3', { lora: adapted({ targetModules: ['down_proj'] }), precision: { half: 'bfloat16' } }],
  ['LoRA over 4 bits, in bfloat16', 'llama3', { lora: adapted(), precision: { quantization: 'int4', half: 'bfloat16' } }],
  ['recurrent layers in bfloat16', 'qwen3.5-text', { precision: { half: 'bfloat16' }, memory: NESTED }],
  ['experts in bfloat16, all weights', 'qwen3-moe', { precision: { half: 'bfloat16' }, memory: LEAN }],
  ['experts with LoRA over 8 bits, in bfloat16', 'qwen3-moe', { lora: adapted(), precision: { quantization: 'int8', half: 'bfloat16' } }],
];

const graphsOf = (graph) => [graph, ...graph.node.flatMap(({ attribute }) => attribute.flatMap(({ g }) => (g ? graphsOf(g) : [])))];

export const allNodes = ({ graph }) => graphsOf(graph).flatMap(({ node }) => node);

export const ADAMW = adamw.create({ lr: 1e-3, betas: [0.9, 0.999], eps: 1e-3, weight_decay: 0.01, exempt_norms_and_biases: true });

/** Every model that a policy compiles to sample, score and update. Its backend computes nothing. */
export async function emittedModels(name, parts) {
  const models = [];
  // One column, so that as an image's features it fits whatever their width and type.
  const zeros = floats(new Float32Array(4096), [4096, 1]);
  const backend = {
    ...Object.fromEntries(['read', 'put', 'zero', 'copy', 'grow', 'free'].map((method) => [method, async () => undefined])),
    compile: async (model) => models.push(fromBinary(ModelProtoSchema, model)),
    run: async (calls) => calls.map(({ fetch = [] }) => Object.fromEntries(fetch.map((output) => [output, zeros]))),
  };
  const policy = await openPolicy(goldenPath(name), { ...parts, backend, optimizer: ADAMW });
  const { prompts, sequences } = await goldenCases(name, policy.chat);
  const pass = { temperature: 1, microBatchSize: 1 };
  await policy.generate(requestsFor(prompts), { maxNewTokens: 2, temperature: 1, topK: 5, topP: 0.9, stopStrings: [] });
  await policy.logprobs(sequences.slice(0, 1), 'current', pass);
  await policy.accumulate(sequences.slice(0, 1), pass);
  await policy.update({ lrFactor: 1, maxGradNorm: 1 });
  return models;
}

function typesOf(graph) {
  return new Map(
    graphsOf(graph).flatMap(({ input, valueInfo, output, initializer }) => [
      ...[...input, ...valueInfo, ...output].map(({ name, type }) => [name, OnnxType[type.value.value.elemType]]),
      ...initializer.map(({ name, dataType }) => [name, OnnxType[dataType]]),
    ]),
  );
}

/** Each node that reads or writes floats, with the types of all its tensors. The others work out sizes and indices. */
export function heavyNodes(model) {
  const types = typesOf(model.graph);
  return allNodes(model)
    .map((node) => ({ node, types: [...new Set([...node.input, ...node.output].flatMap((name) => types.get(name) ?? []))] }))
    .filter(({ node, types }) => node.opType !== 'Shape' && types.some((type) => type.includes('FLOAT')));
}

/** A CPU that computes in bfloat16 as a GPU does: it works in float32, and rounds the result. */
export class RoundingRuntime extends Runtime {
  /** A faulty one's matrix products are off by this. */
  factor = 1;

  async compile(bytes, { tf32 } = {}) {
    const model = fromBinary(ModelProtoSchema, bytes);
    const types = typesOf(model.graph);
    let count = 0;
    const cast = (from, to, type) =>
      create(NodeProtoSchema, {
        opType: 'Cast',
        input: [from],
        output: [to],
        attribute: [{ name: 'to', type: AttributeType.INT, i: BigInt(type) }],
      });
    for (const graph of graphsOf(model.graph)) {
      graph.node = graph.node.flatMap((node) => {
        if (!['Gemm', 'MatMul', 'Add'].includes(node.opType) || types.get(node.output[0]) !== 'BFLOAT16') return node;
        const [a, b, y] = [0, 1, 2].map(() => `wide:${count++}`);
        const alpha =
          node.opType === 'Gemm' ? [create(AttributeProtoSchema, { name: 'alpha', type: AttributeType.FLOAT, f: this.factor })] : [];
        const product = { ...node, input: [a, b], output: [y], attribute: [...node.attribute, ...alpha] };
        return [
          cast(node.input[0], a, OnnxType.FLOAT),
          cast(node.input[1], b, OnnxType.FLOAT),
          product,
          cast(y, node.output[0], OnnxType.BFLOAT16),
        ];
      });
    }
    return super.compile(toBinary(ModelProtoSchema, model), { tf32 });
  }
}
