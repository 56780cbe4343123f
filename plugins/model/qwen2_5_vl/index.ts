import { definePlugin } from 'recipe-rl';
import { Decoder, ModelSettings, pixelScale, ropeSettings, withVision } from 'recipe-rl/experimental';
import schema from 'recipe-rl/schemas/model/qwen2_5_vl.schema.json' with { type: 'json' };
import { VisionTower } from './tower.js';

function languageModel(settings: ModelSettings): Decoder {
  // Published configs have the language model's settings at the top.
  const text = settings.has('text_config') ? settings.section('text_config') : settings;
  const [time, rows] = ropeSettings(text).get('mrope_section', [16, 24, 24]);
  return new Decoder(text, {
    prefix: 'model.language_model',
    bias: { qkv: true, output: false, mlp: false },
    headNorm: false,
    tiedEmbeddings: settings.get('tie_word_embeddings', false) || text.get('tie_word_embeddings', false),
    defaults: { ropeTheta: 1_000_000, contextLength: 32_768, epsilon: 1e-5 },
    positionAxis: (frequency) => Number(frequency >= time!) + Number(frequency >= time! + rows!),
  });
}

/** Published checkpoints, and adapters made before transformers 4.52, have `visual.…` and `model.layers.…`. */
function currentName(stored: string): string {
  return stored.replace(/^visual\./, 'model.visual.').replace(/^model\.(?!language_model\.|visual\.)/, 'model.language_model.');
}

export default definePlugin({
  slot: 'model',
  name: 'qwen2_5_vl',
  schema,
  modelTypes: ['qwen2_5_vl'],
  create: async (_options, { modelFiles }) => {
    const settings = new ModelSettings(modelFiles.name, modelFiles.config);
    if (settings.has('quantization_config')) settings.unsupported('quantization_config');
    const tower = new VisionTower(settings.section('vision_config'), await pixelScale(modelFiles));
    return { architecture: { ...withVision(languageModel(settings), tower), currentName } };
  },
});
