import { definePlugin } from 'recipe-rl';
import { Decoder, ModelSettings } from 'recipe-rl/experimental';
import schema from 'recipe-rl/schemas/model/qwen3.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'model',
  name: 'qwen3',
  schema,
  modelTypes: ['qwen3'],
  create: (_options, { modelFiles }) => {
    const settings = new ModelSettings(modelFiles.name, modelFiles.config);
    const bias = settings.get('attention_bias', false);
    const architecture = new Decoder(settings, {
      prefix: 'model',
      bias: { qkv: bias, output: bias, mlp: false },
      headNorm: true,
      tiedEmbeddings: settings.get('tie_word_embeddings', false),
      defaults: { ropeTheta: 10_000, contextLength: 32_768, headSize: 128 },
    });
    return { architecture };
  },
});
