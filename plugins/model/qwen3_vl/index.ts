import { definePlugin } from 'recipe-rl';
import { Decoder, interleavedAxes, ModelSettings, pixelScale, VisionTransformer, withVision } from 'recipe-rl/experimental';
import schema from 'recipe-rl/schemas/model/qwen3_vl.schema.json' with { type: 'json' };

function languageModel(settings: ModelSettings): Decoder {
  const text = settings.section('text_config');
  const bias = text.get('attention_bias', false);
  return new Decoder(text, {
    prefix: 'model.language_model',
    bias: { qkv: bias, output: bias, mlp: false },
    headNorm: true,
    tiedEmbeddings: settings.get('tie_word_embeddings', text.get('tie_word_embeddings', false)),
    defaults: { ropeTheta: 500_000, contextLength: 128_000, headSize: 128 },
    positionAxis: interleavedAxes(text, [24, 20, 20]),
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
    const vision = settings.section('vision_config');
    const tower = new VisionTransformer(vision, await pixelScale(modelFiles), vision.get('deepstack_visual_indexes', [8, 16, 24]));
    return { architecture: withVision(languageModel(settings), tower) };
  },
});
