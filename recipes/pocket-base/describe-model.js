// Writes everything in models/pocket-base but the weights. Run it after a change to pocket's lexicon, then train the base again.
import { join } from 'node:path';
import { packageRoot } from '#core/base/paths.js';
import { vocabulary } from '#plugins/env/pocket/lexicon.js';
import { CELL, COLUMNS, HEIGHT, ROWS, WIDTH } from '#plugins/env/pocket/view.js';
import { wordTokenizer, writeModelFiles } from '../word-tokenizer.js';

const SPECIAL = ['end', 'system', 'user', 'assistant', 'vision_start', 'vision_end', 'image_pad', 'video_pad'].map((name) => `<|${name}|>`);
const CONTEXT = 8192;
const PATCH = 16;

const TEMPLATE = `{%- for message in messages -%}
  {{- '<|' + message.role + '|>' -}}
  {%- if message.content is string -%}
    {{- message.content -}}
  {%- else -%}
    {%- for part in message.content -%}
      {{- part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' -}}
    {%- endfor -%}
  {%- endif -%}
  {{- '<|end|>' if message.role == 'assistant' else '' -}}
{%- endfor -%}
{{- '<|assistant|>' if add_generation_prompt else '' -}}
`;

function cellCentres(cells) {
  return Array.from({ length: cells }, (_, cell) => ` ${Math.round(((cell + 0.5) / cells) * 1000)}`);
}

const steps = Array.from({ length: 11 }, (_, index) => `[Step ${index + 2}] `);
const verbs = ['tap', 'swipe', 'type ', 'back', 'home', 'done', 'abort'];
const words = ['You operate a phone.', '[Task] ', ...steps, ...verbs, ...cellCentres(COLUMNS), ...cellCentres(ROWS), ...vocabulary()];
const { files: tokenizer, tokens } = wordTokenizer(SPECIAL, words, CONTEXT);
const id = (name) => tokens.indexOf(`<|${name}|>`);

const files = {
  ...tokenizer,
  'preprocessor_config.json': {
    image_processor_type: 'Qwen2VLImageProcessorFast',
    processor_class: 'Qwen3VLProcessor',
    size: { shortest_edge: CELL ** 2, longest_edge: WIDTH * HEIGHT },
    patch_size: PATCH,
    temporal_patch_size: 1,
    merge_size: 2,
    // A row's white becomes zero, so that a patch's embedding is made of its ink alone, and is small enough to leave its position readable.
    image_mean: [1, 1, 1],
    image_std: [6, 6, 6],
  },
  'config.json': {
    architectures: ['Qwen3VLForConditionalGeneration'],
    model_type: 'qwen3_vl',
    tie_word_embeddings: true,
    vision_start_token_id: id('vision_start'),
    vision_end_token_id: id('vision_end'),
    image_token_id: id('image_pad'),
    video_token_id: id('video_pad'),
    text_config: {
      model_type: 'qwen3_vl_text',
      vocab_size: tokens.length,
      hidden_size: 128,
      intermediate_size: 256,
      num_hidden_layers: 4,
      num_attention_heads: 4,
      num_key_value_heads: 2,
      head_dim: 32,
      hidden_act: 'silu',
      max_position_embeddings: CONTEXT,
      initializer_range: 0.06,
      rms_norm_eps: 1e-6,
      rope_theta: 10000,
      rope_scaling: { rope_type: 'default', mrope_interleaved: true, mrope_section: [6, 5, 5] },
      eos_token_id: id('end'),
      tie_word_embeddings: true,
    },
    vision_config: {
      model_type: 'qwen3_vl',
      depth: 1,
      hidden_size: 48,
      intermediate_size: 96,
      num_heads: 2,
      hidden_act: 'gelu_pytorch_tanh',
      in_channels: 3,
      patch_size: PATCH,
      spatial_merge_size: 2,
      temporal_patch_size: 1,
      out_hidden_size: 128,
      num_position_embeddings: (HEIGHT / PATCH) ** 2,
      deepstack_visual_indexes: [0],
    },
  },
};

const dir = process.argv[2] ?? join(packageRoot, 'models', 'pocket-base');
await writeModelFiles(dir, TEMPLATE, files);
