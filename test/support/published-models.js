// Folders with the sizes of published models, the tiny tokenizer of the golden checkpoints, and random weights or none.
import { closeSync, copyFileSync, ftruncateSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from '#core/base/random.js';
import { traceBatch } from '#core/model/policy/batch-layout.js';
import { Parameters } from '#core/model/policy/parameters.js';
import { elementCount } from '#core/tensor/data.js';
import { goldenPath, policyParts } from './golden.js';

const HALVES = [0.5, 0.5, 0.5];
const TOKENS = { vision_start_token_id: 3, vision_end_token_id: 4, image_token_id: 5, video_token_id: 6, eos_token_id: 2 };

function qwen3Vl(hidden_size, intermediate_size, num_hidden_layers, num_attention_heads) {
  const rope = { rope_theta: 5e6, rope_scaling: { mrope_interleaved: true, mrope_section: [24, 20, 20], rope_type: 'default' } };
  const text = { hidden_size, intermediate_size, num_hidden_layers, num_attention_heads, num_key_value_heads: 8, head_dim: 128 };
  const tower = { depth: 24, hidden_size: 1024, intermediate_size: 4096, num_heads: 16, deepstack_visual_indexes: [5, 11, 17] };
  return {
    config: {
      model_type: 'qwen3_vl',
      tie_word_embeddings: true,
      text_config: { ...text, ...rope, vocab_size: 151_936, max_position_embeddings: 262_144 },
      vision_config: { ...tower, patch_size: 16, num_position_embeddings: 2304, out_hidden_size: hidden_size },
    },
    images: { patch_size: 16, size: { shortest_edge: 65_536, longest_edge: 16_777_216 }, image_mean: HALVES, image_std: HALVES },
  };
}

function qwen35(hidden_size, intermediate_size, num_hidden_layers, num_attention_heads, linear_num_value_heads) {
  const { config, images } = qwen3Vl(hidden_size, intermediate_size, num_hidden_layers, num_attention_heads);
  const heads = { head_dim: 256, num_key_value_heads: num_attention_heads / 4, linear_num_value_heads };
  const text_config = { ...config.text_config, ...heads, vocab_size: 248_320, rope_scaling: null };
  const vision_config = { ...config.vision_config, deepstack_visual_indexes: [] };
  return { config: { ...config, model_type: 'qwen3_5', text_config, vision_config }, images };
}

export const PUBLISHED = {
  'Qwen3.5-2B': qwen35(2048, 6144, 24, 8, 16),
  'Qwen3.5-4B': qwen35(2560, 9216, 32, 16, 32),
  'Qwen3-30B-A3B': {
    config: {
      model_type: 'qwen3_moe',
      ...{ hidden_size: 2048, intermediate_size: 6144, num_hidden_layers: 48, num_attention_heads: 32, num_key_value_heads: 4 },
      ...{ num_experts: 128, num_experts_per_tok: 8, moe_intermediate_size: 768, norm_topk_prob: true },
      ...{ head_dim: 128, vocab_size: 151_936, max_position_embeddings: 40_960 },
    },
  },
  'Qwen3-VL-2B': qwen3Vl(2048, 6144, 28, 16),
  'Qwen3-VL-4B': qwen3Vl(2560, 9728, 36, 32),
  'Qwen2.5-VL-7B': {
    config: {
      model_type: 'qwen2_5_vl',
      ...{ hidden_size: 3584, intermediate_size: 18_944, num_hidden_layers: 28, num_attention_heads: 28, num_key_value_heads: 4 },
      ...{ vocab_size: 152_064, max_position_embeddings: 128_000, rope_scaling: { type: 'mrope', mrope_section: [16, 24, 24] } },
      vision_config: { depth: 32, hidden_size: 1280, intermediate_size: 3420, num_heads: 16, out_hidden_size: 3584 },
    },
    images: { patch_size: 14, min_pixels: 3136, max_pixels: 12_845_056 },
  },
  'Qwen2.5-3B': {
    config: {
      model_type: 'qwen2',
      ...{ hidden_size: 2048, intermediate_size: 11_008, num_hidden_layers: 36, num_attention_heads: 16, num_key_value_heads: 2 },
      ...{ vocab_size: 151_936, max_position_embeddings: 32_768, tie_word_embeddings: true },
    },
  },
  'Qwen3-4B': {
    config: { ...qwen3Vl(2560, 9728, 36, 32).config.text_config, model_type: 'qwen3', rope_scaling: null, tie_word_embeddings: true },
  },
};

export function writeModelFiles(dir, { config, images }) {
  mkdirSync(dir, { recursive: true });
  for (const name of ['tokenizer.json', 'tokenizer_config.json']) copyFileSync(goldenPath('qwen3-vl', name), join(dir, name));
  writeFileSync(join(dir, 'config.json'), JSON.stringify({ ...TOKENS, ...config }));
  if (images) writeFileSync(join(dir, 'preprocessor_config.json'), JSON.stringify(images));
  return dir;
}

export async function parametersOf(dir) {
  const { architecture } = await policyParts(dir);
  const parameters = new Parameters(undefined);
  architecture.logits(parameters, traceBatch(architecture));
  return parameters
    .inPieces(parameters.all)
    .flatMap(({ pieces, ...whole }) => pieces?.names.map((name) => ({ ...whole, ...pieces, name })) ?? whole);
}

/**
 * In bfloat16, in two shards. Matrices are slices of one table of normal values, since drawing billions would take minutes.
 * With `zeros` the files are sparse, and take no disk.
 */
export async function writeRandomWeights(dir, { zeros = false } = {}) {
  const random = new Random('weights');
  const bfloat16 = (values) => Uint16Array.from(new Uint32Array(values.buffer), (bits) => bits >>> 16);
  const table = bfloat16(Float32Array.from({ length: 1_000_003 }, () => 0.02 * random.normal()));
  const all = await parametersOf(dir);
  const shards = [0, 1].map((shard) => [`model-0000${shard + 1}-of-00002.safetensors`, all.filter((_, at) => at % 2 === shard)]);
  for (const [file, tensors] of shards) {
    let end = 0;
    const place = ({ name, shape }) => [name, { dtype: 'BF16', shape, data_offsets: [end, (end += 2 * elementCount(shape))] }];
    const header = Buffer.from(JSON.stringify(Object.fromEntries(tensors.map(place))));
    const descriptor = openSync(join(dir, file), 'w');
    writeFileSync(descriptor, Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer), header]));
    if (zeros) ftruncateSync(descriptor, 8 + header.length + end);
    for (const { shape, init } of zeros ? [] : tensors) {
      for (let left = elementCount(shape), part; left > 0; left -= part.length) {
        part = init === 'normal' ? table.subarray(random.int(table.length / 2)) : bfloat16(new Float32Array(left).fill(+(init === 'ones')));
        writeFileSync(descriptor, part.subarray(0, left));
      }
    }
    closeSync(descriptor);
  }
  const weightMap = Object.fromEntries(shards.flatMap(([file, tensors]) => tensors.map(({ name }) => [name, file])));
  writeFileSync(join(dir, 'model.safetensors.index.json'), JSON.stringify({ metadata: {}, weight_map: weightMap }));
}
