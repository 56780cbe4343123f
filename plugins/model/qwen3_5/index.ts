// Qwen3.5, with its vision tower or without. Most of its layers mix tokens through a recurrent state, and the others through attention.
import range from 'lodash/range.js';
import { definePlugin } from 'recipe-rl';
import {
  Decoder, interleavedAxes, ModelSettings, pixelScale, VisionTransformer, withVision, type DecoderVariant,
} from 'recipe-rl/experimental';
import schema from 'recipe-rl/schemas/model/qwen3_5.schema.json' with { type: 'json' };
import { gatedDeltaNet } from './delta-net.js';

const [FULL, LINEAR] = ['full_attention', 'linear_attention'];

function languageModel(text: ModelSettings, names: Pick<DecoderVariant, 'prefix' | 'tiedEmbeddings' | 'currentName'>): Decoder {
  const [layers, interval] = [text.get('num_hidden_layers'), text.get('full_attention_interval', 4)];
  const types = text.get('layer_types', range(layers).map((layer) => ((layer + 1) % interval === 0 ? FULL : LINEAR)));
  if (types.length !== layers || types.some((type) => type !== FULL && type !== LINEAR)) text.unsupported('layer_types');
  const [bias, deltaNet] = [text.get('attention_bias', false), gatedDeltaNet(text)];
  return new Decoder(text, {
    ...names,
    bias: { qkv: bias, output: bias, mlp: false },
    headNorm: true,
    zeroCenteredNorm: true,
    attentionGate: true,
    defaults: { ropeTheta: 10_000, contextLength: 32_768, headSize: 256, rotaryShare: 0.25 },
    positionAxis: interleavedAxes(text, [11, 11, 10]),
    mixer: (layer) => (types[layer] === LINEAR ? deltaNet : undefined),
    recurrent: types.includes(LINEAR),
  });
}

/** A text model's files may have the names of the vision model that it was taken from, and that model's tower, which is passed over. */
const textName = (stored: string): string => stored.replace(/^model\.language_model\./, 'model.').replace(/^model\.visual\./, 'visual.');

export default definePlugin({
  slot: 'model',
  name: 'qwen3_5',
  schema,
  modelTypes: ['qwen3_5', 'qwen3_5_text'],
  create: async (_options, { modelFiles }) => {
    const settings = new ModelSettings(modelFiles.name, modelFiles.config);
    const text = settings.section('text_config');
    const tiedEmbeddings = settings.get('tie_word_embeddings', text.get('tie_word_embeddings', false));
    if (!settings.has('text_config')) {
      return { architecture: languageModel(settings, { prefix: 'model', tiedEmbeddings, currentName: textName }) };
    }
    if (settings.has('quantization_config')) settings.unsupported('quantization_config');
    const tower = new VisionTransformer(settings.section('vision_config'), await pixelScale(modelFiles));
    return { architecture: withVision(languageModel(text, { prefix: 'model.language_model', tiedEmbeddings }), tower) };
  },
});
