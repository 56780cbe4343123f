import { definePlugin } from 'recipe-rl';
import { Decoder, ModelSettings, pixelScale, withVision } from 'recipe-rl/experimental';
import schema from 'recipe-rl/schemas/model/idefics3.schema.json' with { type: 'json' };
import { SiglipTower } from './tower.js';

const HALVES = [0.5, 0.5, 0.5];

function languageModel(settings: ModelSettings): Decoder {
  const text = settings.section('text_config');
  if (text.get('model_type', 'llama') !== 'llama') text.unsupported('model_type');
  const bias = text.get('attention_bias', false);
  return new Decoder(text, {
    prefix: 'model.text_model',
    bias: { qkv: bias, output: bias, mlp: text.get('mlp_bias', false) },
    headNorm: false,
    tiedEmbeddings: settings.get('tie_word_embeddings', false),
    defaults: { ropeTheta: 10_000, contextLength: 2048 },
  });
}

export default definePlugin({
  slot: 'model',
  name: 'idefics3',
  schema,
  modelTypes: ['idefics3'],
  create: async (_options, { modelFiles }) => {
    const settings = new ModelSettings(modelFiles.name, modelFiles.config);
    if (settings.has('quantization_config')) settings.unsupported('quantization_config');
    const tower = new SiglipTower(settings, await pixelScale(modelFiles, { mean: HALVES, std: HALVES }));
    return { architecture: withVision(languageModel(settings), tower) };
  },
});
