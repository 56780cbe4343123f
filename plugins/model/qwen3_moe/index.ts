// Qwen3 with a mixture of experts in place of the MLP: a router picks a few of them for each token.
import { definePlugin } from 'recipe-rl';
import { Decoder, ModelSettings, routed, softmax, swiglu, topK, type FeedForward } from 'recipe-rl/experimental';
import schema from 'recipe-rl/schemas/model/qwen3_moe.schema.json' with { type: 'json' };

function mixtureOfExperts(settings: ModelSettings, count: number): FeedForward {
  const [active, inner] = [settings.get('num_experts_per_tok', 8), settings.get('moe_intermediate_size', 768)];
  const normalise = settings.get('norm_topk_prob', false);
  if (!(active >= 1 && active <= count)) settings.unsupported('num_experts_per_tok');
  return (weights, layer, x) => {
    const probabilities = softmax(weights.linear(`${layer}.mlp.gate`, x, count, { exact: true }));
    const chosen = topK(probabilities, active);
    const picked = probabilities.pick(chosen);
    const shares = normalise ? picked.div(picked.sum([1], { keep: true })) : picked;
    const experts = weights.experts(`${layer}.mlp.experts`, count, [
      { name: 'gate_up_proj', shape: [2 * inner, x.size(1)], parts: ['gate_proj', 'up_proj'] },
      { name: 'down_proj', shape: [x.size(1), inner] },
    ]);
    return routed(experts, x, { chosen, shares }, (rows, gateAndUp, down) => {
      const both = gateAndUp(rows);
      return down(swiglu(both.slice(1, 0, inner), both.slice(1, inner, inner)));
    });
  };
}

export default definePlugin({
  slot: 'model',
  name: 'qwen3_moe',
  schema,
  modelTypes: ['qwen3_moe'],
  create: (_options, { modelFiles }) => {
    const settings = new ModelSettings(modelFiles.name, modelFiles.config);
    const bias = settings.get('attention_bias', false);
    // transformers 5 writes the second name.
    const count = settings.get('num_experts', settings.get('num_local_experts', 128));
    const [dense, step] = [settings.get<number>('mlp_only_layers', []), settings.get('decoder_sparse_step', 1)];
    const sparse = count > 0 ? mixtureOfExperts(settings, count) : undefined;
    const architecture = new Decoder(settings, {
      prefix: 'model',
      bias: { qkv: bias, output: bias, mlp: false },
      headNorm: true,
      tiedEmbeddings: settings.get('tie_word_embeddings', false),
      defaults: { ropeTheta: 10_000, contextLength: 32_768 },
      feedForward: (layer) => (!dense.includes(layer) && (layer + 1) % step === 0 ? sparse : undefined),
    });
    return { architecture };
  },
});
