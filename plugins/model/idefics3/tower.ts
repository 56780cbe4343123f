// Idefics3's SigLIP and its connector. All tiles have one size, so they are a batch, and attention needs no mask.
// The patches of a token are adjacent throughout, which makes the connector's pixel shuffle a reshape.
import type { Tensor } from 'recipe-rl';
import {
  asLayer, asMlp, gelu, input, integers, layerNorm, mapped, matmul, normalised, patchPositions, softmax, type Feeds, type MemoryOptions,
  type ModelSettings, type Patches, type PixelScale, type Vision, type Weights,
} from 'recipe-rl/experimental';

const PREFIX = 'model.vision_model';
const [TILES, PATCHES] = ['image_tiles', 'image_patches'];

export class SiglipTower implements Vision {
  readonly sequentialPositions = true;
  readonly merge: number;
  readonly patchSize: number;
  /** A tile's side, in patches. */
  private readonly side: number;
  private readonly layers: number;
  private readonly heads: number;
  private readonly width: number;
  private readonly mlpWidth: number;
  private readonly textWidth: number;
  private readonly epsilon: number;

  /** `settings` is the whole of config.json. The defaults are those of transformers. */
  constructor(
    settings: ModelSettings,
    private readonly scale: PixelScale,
  ) {
    const vision = settings.section('vision_config');
    if (vision.get('hidden_act', 'gelu_pytorch_tanh') !== 'gelu_pytorch_tanh') vision.unsupported('hidden_act');
    this.merge = settings.get('scale_factor', 2);
    this.patchSize = vision.get('patch_size', 32);
    this.side = Math.floor(vision.get('image_size', 224) / this.patchSize);
    this.layers = vision.get('num_hidden_layers', 12);
    this.heads = vision.get('num_attention_heads', 16);
    this.width = vision.get('hidden_size', 1152);
    this.mlpWidth = vision.get('intermediate_size', 3072);
    this.textWidth = settings.section('text_config').get('hidden_size');
    this.epsilon = vision.get('layer_norm_eps', 1e-6);
    if (this.width % this.heads !== 0) vision.unsupported('num_attention_heads');
  }

  features(weights: Weights, memory: MemoryOptions): Tensor[] {
    const { width, merge } = this;
    const places = input('image:places', [PATCHES], 'int32');
    const rows = places.toFloat().expand([TILES, PATCHES]).reshape([-1, 1]);
    const forPatches = weights.forRows(rows);

    let hidden = this.embed(weights, places);
    for (let layer = 0; layer < this.layers; layer++) {
      const name = `${PREFIX}.encoder.layers.${layer}`;
      const mlp = (own: Weights, x: Tensor): Tensor => {
        const inner = own.linear(`${name}.mlp.fc1`, this.norm(own, `${name}.layer_norm2`, x), this.mlpWidth, { bias: true });
        return own.linear(`${name}.mlp.fc2`, gelu(inner, 'tanh'), width, { bias: true });
      };
      hidden = asLayer(memory, hidden, (before) => {
        const mixed = before.add(this.attend(forPatches, `${name}.self_attn`, this.norm(weights, `${name}.layer_norm1`, before), memory));
        return mixed.add(asMlp(memory, forPatches, mixed, mlp));
      });
    }
    const tokens = this.norm(weights, `${PREFIX}.post_layernorm`, hidden).reshape([-1, width * merge ** 2]);
    const forTokens = weights.forRows(rows.reshape([-1, merge ** 2]).slice(1, 0, 1));
    return [forTokens.linear('model.connector.modality_projection.proj', tokens, this.textWidth)];
  }

  /** A graph has no optional inputs, so a pass without images gets a tile of one token, which nothing reads. */
  feeds(tiles: readonly Patches[]): Feeds {
    const { rows, columns } = tiles[0] ?? { rows: this.merge, columns: this.merge };
    const shape = [Math.max(tiles.length, 1), rows * columns, 3 * this.patchSize ** 2] as const;
    const data = new Uint8Array(shape[0] * shape[1] * shape[2]);
    tiles.forEach(({ pixels }, at) => data.set(pixels, at * shape[1] * shape[2]));
    const places = patchPositions(rows, columns, this.merge).map(([row, column]) => row * this.side + column);
    return { 'image:pixels': { shape, dtype: 'uint8', data }, 'image:places': integers(places) };
  }

  /** [tiles × patches, width] */
  private embed(weights: Weights, places: Tensor): Tensor {
    const { width, patchSize } = this;
    const [name, values] = [`${PREFIX}.embeddings`, 3 * patchSize ** 2];
    const pixels = normalised(input('image:pixels', [TILES, PATCHES, values], 'uint8'), this.scale).reshape([-1, values]);
    const kernel = weights.get(`${name}.patch_embedding.weight`, [width, 3, patchSize, patchSize], 'normal').reshape([width, values]);
    const bias = weights.get(`${name}.patch_embedding.bias`, [width], 'zeros');
    const offsets = weights.embed(`${name}.position_embedding`, places, [this.side ** 2, width]).add(bias);
    return matmul(pixels, kernel, { transposeB: true }).reshape([TILES, PATCHES, width]).add(offsets).reshape([-1, width]);
  }

  private attend(weights: Weights, name: string, x: Tensor, { chunks }: MemoryOptions): Tensor {
    const { width, heads } = this;
    const size = width / heads;
    const project = (part: string, of: Tensor): Tensor => weights.linear(`${name}.${part}_proj`, of, width, { bias: true });
    const byHead = (all: Tensor): Tensor => all.reshape([TILES, PATCHES, heads, size]).transpose([0, 2, 1, 3]).reshape([-1, PATCHES, size]);
    const mix = (q: Tensor, k: Tensor, v: Tensor): Tensor => matmul(softmax(matmul(q, k, { transposeB: true })), v);
    const [q, k, v] = [byHead(project('q', x).mul(1 / Math.sqrt(size))), byHead(project('k', x)), byHead(project('v', x))];
    const mixed = chunks ? mapped([q, k, v], (...head) => [mix(head[0]!, head[1]!, head[2]!)])[0]! : mix(q, k, v);
    return project('out', mixed.reshape([TILES, heads, PATCHES, size]).transpose([0, 2, 1, 3]).reshape([-1, width]));
  }

  private norm(weights: Weights, name: string, x: Tensor): Tensor {
    const shape = [this.width];
    return layerNorm(x, weights.get(`${name}.weight`, shape, 'ones'), weights.get(`${name}.bias`, shape, 'zeros'), this.epsilon);
  }
}
