import range from 'lodash/range.js';
import { concat, rmsNorm, swiglu, type Tensor } from '../../tensor/index.js';
import type { Architecture, Heads, TokenBatch, Weights } from './architecture.js';
import { asMlp, asStack } from './memory-options.js';
import type { ModelSettings } from './model-settings.js';
import { rotary, textRope, type Rope } from './rotary.js';

/** Where Llama's descendants differ. */
export interface DecoderVariant {
  /** What the names of the weights start with. */
  readonly prefix: string;
  readonly bias: { readonly qkv: boolean; readonly output: boolean; readonly mlp: boolean };
  /** Whether each head's queries and keys are normalised. */
  readonly headNorm: boolean;
  readonly tiedEmbeddings: boolean;
  /** transformers' defaults for this architecture. The head size is otherwise hidden size ÷ heads. */
  readonly defaults: { readonly ropeTheta: number; readonly contextLength: number; readonly headSize?: number; readonly epsilon?: number };
  /** Which of a token's three positions each rotary frequency follows; by default the first. */
  readonly positionAxis?: (frequency: number) => number;
}

/** Lets a vision tower change the hidden state on its way into a layer. */
export type Injection = (hidden: Tensor, layer: number) => Tensor;

export function gatedMlp(weights: Weights, name: string, x: Tensor, inner: number, bias: boolean): Tensor {
  const linear = (part: string, of: Tensor, outputs: number): Tensor => weights.linear(`${name}.${part}_proj`, of, outputs, { bias });
  return linear('down', swiglu(linear('gate', x, inner), linear('up', x, inner)), x.size(-1));
}

/** A pre-norm transformer with grouped-query attention, rotary positions and a gated MLP. */
export class Decoder implements Architecture {
  readonly sees = false;
  readonly contextLength: number;
  readonly vocabularySize: number;
  readonly heads: Heads;
  readonly layers: number;
  private readonly width: number;
  private readonly mlpWidth: number;
  private readonly epsilon: number;
  private readonly rope: Rope;

  constructor(
    settings: ModelSettings,
    private readonly variant: DecoderVariant,
  ) {
    if (settings.get('hidden_act', 'silu') !== 'silu') settings.unsupported('hidden_act');
    if (settings.get('use_sliding_window', false)) settings.unsupported('use_sliding_window');
    if (settings.has('quantization_config')) settings.unsupported('quantization_config');
    const { defaults } = variant;
    const queries = settings.get('num_attention_heads');
    this.width = settings.get('hidden_size');
    this.heads = {
      queries,
      keys: settings.get('num_key_value_heads', queries),
      size: settings.get('head_dim', defaults.headSize ?? Math.floor(this.width / queries)),
    };
    if (queries % this.heads.keys !== 0) settings.unsupported('num_key_value_heads');
    this.layers = settings.get('num_hidden_layers');
    this.mlpWidth = settings.get('intermediate_size');
    this.vocabularySize = settings.get('vocab_size');
    this.epsilon = settings.get('rms_norm_eps', defaults.epsilon ?? 1e-6);
    this.rope = textRope(settings, this.heads.size, defaults);
    this.contextLength = this.rope.contextLength;
  }

  logits(weights: Weights, batch: TokenBatch): Tensor {
    return this.head(weights, this.states(weights, batch));
  }

  states(given: Weights, batch: TokenBatch, inject: Injection = (hidden) => hidden): Tensor {
    const { prefix, bias, positionAxis = (): number => 0 } = this.variant;
    const { savings = {} } = batch;
    const turn = rotary(batch.positions, this.rope.frequencies, positionAxis, this.rope.scale);
    const rows = concat(batch.positions, batch.ids.toFloat().reshape([-1, 1]), 1);
    const weights = given.forRows(rows);

    const embedded = weights.embed(`${prefix}.embed_tokens`, batch.ids, [this.vocabularySize, this.width]);
    const layers = range(this.layers).map((layer) => {
      const name = `${prefix}.layers.${layer}`;
      // After the last attention no token reads another, so only those with a logit go on.
      const kept = (x: Tensor): Tensor => (layer === this.layers - 1 ? x.gather(batch.outputs) : x);
      const mlp = (own: Weights, x: Tensor): Tensor =>
        gatedMlp(own, `${name}.mlp`, this.norm(own, `${name}.post_attention_layernorm`, x), this.mlpWidth, bias.mlp);
      const later = given.forRows(kept(rows));
      const attend = (hidden: Tensor): Tensor => {
        const before = inject(hidden, layer);
        const [q, k, v] = this.project(weights, `${name}.self_attn`, this.norm(weights, `${name}.input_layernorm`, before));
        const mixed = kept(batch.attend(layer, turn(q), turn(k), v));
        return kept(before).add(later.linear(`${name}.self_attn.o_proj`, mixed, this.width, { bias: bias.output }));
      };
      return [attend, (attended: Tensor): Tensor => attended.add(asMlp(savings, later, attended, mlp))];
    });
    return this.norm(weights, `${prefix}.norm`, asStack(savings, embedded, layers));
  }

  head(weights: Weights, states: Tensor): Tensor {
    const { prefix, tiedEmbeddings } = this.variant;
    return weights.head(states, this.vocabularySize, tiedEmbeddings ? `${prefix}.embed_tokens` : undefined);
  }

  private norm(weights: Weights, name: string, x: Tensor): Tensor {
    return rmsNorm(x, weights.get(`${name}.weight`, [x.size(-1)], 'ones'), this.epsilon);
  }

  private project(weights: Weights, name: string, x: Tensor): [q: Tensor, k: Tensor, v: Tensor] {
    const { queries, keys, size } = this.heads;
    const linear = (part: string, heads: number): Tensor =>
      weights.linear(`${name}.${part}_proj`, x, heads * size, { bias: this.variant.bias.qkv });
    const normed = (part: string, heads: number): Tensor => {
      const y = linear(part, heads);
      return this.variant.headNorm ? this.norm(weights, `${name}.${part}_norm`, y.reshape([-1, size])).reshape(y.shape) : y;
    };
    return [normed('q', queries), normed('k', keys), linear('v', keys)];
  }
}
