import { definePlugin } from 'recipe-rl';
import { Decoder, ModelSettings, pixelScale, ropeSettings, withVision } from 'recipe-rl/experimental';
import schema from 'recipe-rl/schemas/model/qwen3_vl.schema.json' with { type: 'json' };
import { VisionTower } from './tower.js';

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

export default definePlugin({
  slot: 'model',
  name: 'qwen3_vl',
  schema,
  modelTypes: ['qwen3_vl'],
  create: async (_options, { modelFiles }) => {
    const settings = new ModelSettings(modelFiles.name, modelFiles.config);
    if (settings.has('quantization_config')) settings.unsupported('quantization_config');
    const tower = new VisionTower(settings.section('vision_config'), await pixelScale(modelFiles));
    return { architecture: withVision(languageModel(settings), tower) };
  },
});
