import { definePlugin } from 'recipe-rl';
import { Decoder, ModelSettings } from 'recipe-rl/experimental';
import schema from 'recipe-rl/schemas/model/llama.schema.json' with { type: 'json' };

export default definePlugin({
  slot: 'model',
  name: 'llama',
  schema,
  modelTypes: ['llama'],
  create: (_options, { modelFiles }) => {
    const settings = new ModelSettings(modelFiles.name, modelFiles.config);
    const bias = settings.get('attention_bias', false);
    const architecture = new Decoder(settings, {
      prefix: 'model',
      bias: { qkv: bias, output: bias, mlp: settings.get('mlp_bias', false) },
      headNorm: false,
      tiedEmbeddings: settings.get('tie_word_embeddings', false),
      defaults: { ropeTheta: 10_000, contextLength: 2048 },
    });
    return { architecture };
  },
});
