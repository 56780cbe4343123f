import { readImageSettings } from '../../../core/chat/patches.js';
import type { ModelFiles } from '../../../core/hub/types.js';
import { Decoder } from '../../../core/model/decoder.js';
import { ropeSettings } from '../../../core/model/rotary.js';
import { ModelSettings } from '../../../core/model/settings.js';
import type { Architecture } from '../../../core/model/types.js';
import { definePlugin } from '../../../core/plugin/define.js';
import { concat, zeros } from '../../../core/tensor/index.js';
import schema from '../../../schemas/model/qwen3_vl.schema.json' with { type: 'json' };
import { VisionTower, type PixelScale } from './tower.js';

function languageModel(settings: ModelSettings): Decoder {
  const text = settings.section('text_config');
  const bias = text.get('attention_bias', false);
  const sections = ropeSettings(text).get('mrope_section', [24, 20, 20]);
  return new Decoder(text, {
    prefix: 'model.language_model',
    bias: { qkv: bias, output: bias, mlp: false },
    headNorm: true,
    tiedEmbeddings: settings.get('tie_word_embeddings', text.get('tie_word_embeddings', false)),
    defaults: { ropeTheta: 500_000, contextLength: 128_000, headSize: 128 },
    // Time, row and column take turns until rows and columns have had their share; time has the rest.
    positionAxis: (frequency) => (frequency < 3 * sections[frequency % 3]! ? frequency % 3 : 0),
  });
}

/** The defaults are those of transformers' processor. */
async function pixelScale({ name, dir }: ModelFiles): Promise<PixelScale> {
  const settings = new ModelSettings(name, (await readImageSettings(dir)) ?? {}, 'preprocessor_config.json');
  const normalise = settings.get('do_normalize', true);
  return {
    rescale: settings.get('do_rescale', true) ? settings.get('rescale_factor', 1 / 255) : 1,
    mean: normalise ? settings.get('image_mean', [0.48145466, 0.4578275, 0.40821073]) : [0, 0, 0],
    std: normalise ? settings.get('image_std', [0.26862954, 0.26130258, 0.27577711]) : [1, 1, 1],
  };
}

export default definePlugin({
  slot: 'model',
  name: 'qwen3_vl',
  schema,
  modelTypes: ['qwen3_vl'],
  create: async (_options, { modelFiles }) => {
    const settings = new ModelSettings(modelFiles.name, modelFiles.config);
    const decoder = languageModel(settings);
    const tower = new VisionTower(settings.section('vision_config'), await pixelScale(modelFiles));

    const architecture: Architecture = {
      sees: true,
      vision: tower,
      contextLength: decoder.contextLength,
      vocabularySize: decoder.vocabularySize,
      heads: decoder.heads,
      logits: (weights, batch) => {
        // Row 0 is for text tokens, which get nothing.
        const perToken = tower.features(weights).map((rows) => concat(zeros([1, rows.size(-1)]), rows).gather(batch.imageRows));
        const isText = batch.imageRows.toFloat().less(0.5).toFloat().reshape([-1, 1]);
        // The tower's output replaces the placeholders' embeddings. Each deep-stack feature is added after one of the first layers.
        return decoder.logits(weights, batch, (hidden, layer) => {
          const features = perToken[layer];
          return features ? (layer === 0 ? hidden.mul(isText) : hidden).add(features) : hidden;
        });
      },
    };
    return { architecture };
  },
});
