import { definePlugin } from 'recipe-rl';
import { Decoder, ModelSettings } from 'recipe-rl/experimental';
import schema from 'recipe-rl/schemas/model/qwen2.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'model',
  name: 'qwen2',
  schema,
  modelTypes: ['qwen2'],
  create: (_options, { modelFiles }) => {
    const settings = new ModelSettings(modelFiles.name, modelFiles.config);
    const architecture = new Decoder(settings, {
      prefix: 'model',
      bias: { qkv: true, output: false, mlp: false },
      headNorm: false,
      tiedEmbeddings: settings.get('tie_word_embeddings', false),
      defaults: { ropeTheta: 10_000, contextLength: 32_768 },
    });
    return { architecture };
  },
});
