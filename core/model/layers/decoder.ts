// The language model that every built-in architecture is a variant of: embeddings, a stack of layers, a norm and the head.
import range from 'lodash/range.js';
import { concat, rmsNorm, swiglu, type Tensor } from '../../tensor/index.js';
import type { Architecture, Heads, TokenBatch, Weights } from './architecture.js';
import { asMlp, asStack } from './memory-options.js';
import type { ModelSettings } from './model-settings.js';
import { partlyRotated, rotary, textRope, type Rope, type RopeDefaults } from './rotary.js';

/** Takes the place of a layer's attention, with its projections. `layer` is the layer's name. x and the result: [tokens, width]. */
export type Mixer = (weights: Weights, layer: string, x: Tensor, batch: TokenBatch) => Tensor;

/** Takes the place of a layer's MLP, and treats each row by itself. */
export type FeedForward = (weights: Weights, layer: string, x: Tensor) => Tensor;

/** Where Llama's descendants differ. */
export interface DecoderVariant {
  /** What the names of the weights start with. */
  readonly prefix: string;
  readonly bias: { readonly qkv: boolean; readonly output: boolean; readonly mlp: boolean };
  /** Whether each head's queries and keys are normalised. */
  readonly headNorm: boolean;
  readonly tiedEmbeddings: boolean;
  /** transformers' defaults for this architecture. The head size is otherwise hidden size ÷ heads. */
  readonly defaults: RopeDefaults & { readonly headSize?: number; readonly epsilon?: number };
  /** Which of a token's three positions each rotary frequency follows; by default the first. */
  readonly positionAxis?: (frequency: number) => number;
  /** Whether a norm multiplies by 1 + its weight. */
  readonly zeroCenteredNorm?: boolean;
  /** Whether `q_proj` gives a gate after each head's query, whose sigmoid multiplies that head's output. */
  readonly attentionGate?: boolean;
  /** For the layers that have another mixer than attention, or another feed-forward part than the gated MLP. */
  readonly mixer?: (layer: number) => Mixer | undefined;
  readonly feedForward?: (layer: number) => FeedForward | undefined;
  /** Whether a mixer calls the batch's `previous` or `recur`. */
  readonly recurrent?: boolean;
  /** As `Architecture` has it. */
  readonly currentName?: (stored: string) => string;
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
  readonly recurrent?: boolean;
  readonly currentName?: (stored: string) => string;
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
    ({ recurrent: this.recurrent, currentName: this.currentName } = variant);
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
    const { memory = {} } = batch;
    const rotate = rotary(batch.positions, this.rope.frequencies, positionAxis, this.rope.scale);
    const turn = (x: Tensor): Tensor => partlyRotated(x, this.heads.size, 2 * this.rope.frequencies.length, rotate);
    const rows = concat(batch.positions, batch.ids.toFloat().reshape([-1, 1]), 1);
    const weights = given.forRows(rows);

    const embedded = weights.embed(`${prefix}.embed_tokens`, batch.ids, [this.vocabularySize, this.width]);
    const layers = range(this.layers).map((layer) => {
      const name = `${prefix}.layers.${layer}`;
      // After the last attention no token reads another, so only those with a logit go on.
      const kept = (x: Tensor): Tensor => (layer === this.layers - 1 ? x.gather(batch.outputs) : x);
      const [mixer, feedForward] = [this.variant.mixer?.(layer), this.variant.feedForward?.(layer)];
      const mlp = (own: Weights, x: Tensor): Tensor => {
        const normed = this.norm(own, `${name}.post_attention_layernorm`, x);
        return feedForward?.(own, name, normed) ?? gatedMlp(own, `${name}.mlp`, normed, this.mlpWidth, bias.mlp);
      };
      const later = given.forRows(kept(rows));
      const attend = (hidden: Tensor): Tensor => {
        const before = inject(hidden, layer);
        const normed = this.norm(weights, `${name}.input_layernorm`, before);
        if (mixer) return kept(before.add(mixer(weights, name, normed, batch)));
        const [q, k, v, gate] = this.project(weights, `${name}.self_attn`, normed);
        const attended = batch.attend(layer, turn(q), turn(k), v);
        const mixed = kept(gate ? attended.mul(gate.sigmoid()) : attended);
        return kept(before).add(later.linear(`${name}.self_attn.o_proj`, mixed, this.width, { bias: bias.output }));
      };
      return [attend, (attended: Tensor): Tensor => attended.add(asMlp(memory, later, attended, mlp))];
    });
    return this.norm(weights, `${prefix}.norm`, asStack(memory, embedded, layers));
  }

  head(weights: Weights, states: Tensor): Tensor {
    const { prefix, tiedEmbeddings } = this.variant;
    return weights.head(states, this.vocabularySize, tiedEmbeddings ? `${prefix}.embed_tokens` : undefined);
  }

  private norm(weights: Weights, name: string, x: Tensor): Tensor {
    const { zeroCenteredNorm } = this.variant;
    const weight = weights.get(`${name}.weight`, [x.size(-1)], zeroCenteredNorm ? 'zeros' : 'ones');
    return rmsNorm(x, zeroCenteredNorm ? weight.add(1) : weight, this.epsilon);
  }

  private project(weights: Weights, name: string, x: Tensor): [q: Tensor, k: Tensor, v: Tensor, gate?: Tensor] {
    const { queries, keys, size } = this.heads;
    const linear = (part: string, heads: number): Tensor =>
      weights.linear(`${name}.${part}_proj`, x, heads * size, { bias: this.variant.bias.qkv });
    const normed = (part: string, y: Tensor): Tensor =>
      this.variant.headNorm ? this.norm(weights, `${name}.${part}_norm`, y.reshape([-1, size])).reshape(y.shape) : y;
    const half = (pairs: Tensor, start: number): Tensor => pairs.reshape([-1, 2 * size]).slice(1, start, size).reshape([x.shape[0]!, -1]);
    const { attentionGate } = this.variant;
    const q = linear('q', attentionGate ? 2 * queries : queries);
    const qkv = [normed('q', attentionGate ? half(q, 0) : q), normed('k', linear('k', keys)), linear('v', keys)] as const;
    return [...qkv, attentionGate ? half(q, size) : undefined];
  }
}
