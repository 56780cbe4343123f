import type { Patches } from '../../../core/chat/types.js';
import { BlockAttention, type KeyRange } from '../../../core/model/attention.js';
import { frequencies, ropeSettings, rotary } from '../../../core/model/rotary.js';
import type { ModelSettings } from '../../../core/model/settings.js';
import type { Vision, Weights } from '../../../core/model/types.js';
import { floats, integers, type Feeds } from '../../../core/tensor/data.js';
import { constant, gelu, input, layerNorm, matmul, type Tensor } from '../../../core/tensor/index.js';
import { patchPositions, positionTaps } from './grid.js';

/** A byte b of channel c enters the model as (b × rescale − mean[c]) / std[c]. */
export interface PixelScale {
  readonly rescale: number;
  readonly mean: readonly number[];
  readonly std: readonly number[];
}

const PREFIX = 'model.visual';
const EPSILON = 1e-6;

function norm(weights: Weights, name: string, x: Tensor): Tensor {
  const shape = [x.size(-1)];
  return layerNorm(x, weights.get(`${name}.weight`, shape, 'ones'), weights.get(`${name}.bias`, shape, 'zeros'), EPSILON);
}

function mlp(weights: Weights, name: string, x: Tensor, [inner, outputs]: [number, number], approximate: 'none' | 'tanh'): Tensor {
  const hidden = gelu(weights.linear(`${name}.linear_fc1`, x, inner, { bias: true }), approximate);
  return weights.linear(`${name}.linear_fc2`, hidden, outputs, { bias: true });
}

/** Qwen3-VL's vision transformer, for still images. The patches of all images of a pass stand in one row. */
export class VisionTower implements Vision {
  readonly merge: number;
  private readonly width: number;
  private readonly heads: number;
  private readonly patchSize: number;
  private readonly tableRows: number;

  constructor(
    private readonly settings: ModelSettings,
    private readonly scale: PixelScale,
  ) {
    if (settings.get('hidden_act', 'gelu_pytorch_tanh') !== 'gelu_pytorch_tanh') settings.unsupported('hidden_act');
    this.merge = settings.get('spatial_merge_size', 2);
    this.width = settings.get('hidden_size');
    this.heads = settings.get('num_heads');
    this.patchSize = settings.get('patch_size', 16);
    this.tableRows = settings.get('num_position_embeddings', 2304);
  }

  /** The tower's output, then its deep-stack features: each [merged patches, text width]. */
  features(weights: Weights): Tensor[] {
    const { settings, width, heads } = this;
    const size = width / heads;
    const attention = new BlockAttention('image', { queries: heads, keys: heads, size });
    // Half of a head's frequencies follow the patch's row, and half its column.
    const rates = frequencies(ropeSettings(settings).get('rope_theta', 10_000), size / 4);
    const turn = rotary(input('image:positions', [attention.length, 2]), [...rates, ...rates], (index) => Number(index >= rates.length));
    const taps = settings.get('deepstack_visual_indexes', [8, 16, 24]);

    const deep: Tensor[] = [];
    let hidden = this.embedPatches(weights, attention).add(this.embedPositions(weights, attention));
    for (let layer = 0; layer < settings.get('depth'); layer++) {
      const name = `${PREFIX}.blocks.${layer}`;
      const qkv = weights.linear(`${name}.attn.qkv`, norm(weights, `${name}.norm1`, hidden), 3 * width, { bias: true });
      const part = (index: number): Tensor => qkv.slice(1, index * width, width);
      const mixed = attention.attend(turn(part(0)), attention.byHead(turn(part(1))), attention.byHead(part(2)));
      hidden = hidden.add(weights.linear(`${name}.attn.proj`, mixed, width, { bias: true }));
      const normed = norm(weights, `${name}.norm2`, hidden);
      hidden = hidden.add(mlp(weights, `${name}.mlp`, normed, [settings.get('intermediate_size'), width], 'tanh'));
      if (taps.includes(layer)) deep.push(this.merged(weights, `deepstack_merger_list.${taps.indexOf(layer)}`, hidden, 'after'));
    }
    return [this.merged(weights, 'merger', hidden, 'before'), ...deep];
  }

  private embedPatches(weights: Weights, { length }: BlockAttention): Tensor {
    const { width, patchSize, scale } = this;
    const area = patchSize ** 2;
    const frames = this.settings.get('temporal_patch_size', 2);
    const perChannel = (value: (channel: number) => number): Tensor =>
      constant(Array.from({ length: 3 * area }, (_, index) => value(Math.floor(index / area))));
    const pixels = input('image:pixels', [length, 3 * area], 'uint8')
      .toFloat()
      .mul(perChannel((channel) => scale.rescale / scale.std[channel]!))
      .sub(perChannel((channel) => scale.mean[channel]! / scale.std[channel]!));
    // A still image is the same frame repeated, so the kernel's frames can be summed first.
    const kernel = weights.get(`${PREFIX}.patch_embed.proj.weight`, [width, 3, frames, patchSize, patchSize], 'normal');
    const summed = kernel.reshape([3 * width, frames, area]).sum([1]).reshape([width, 3 * area]);
    return matmul(pixels, summed, { transposeB: true }).add(weights.get(`${PREFIX}.patch_embed.proj.bias`, [width], 'zeros'));
  }

  /** The learned table is interpolated once for each size of image, and then looked up for each patch. */
  private embedPositions(weights: Weights, { length }: BlockAttention): Tensor {
    const table = weights.get(`${PREFIX}.pos_embed.weight`, [this.tableRows, this.width], 'normal');
    const corners = table.gather(input('image:corners', [4, 'places'], 'int32').reshape([-1])).reshape([4, -1, this.width]);
    const places = corners.mul(input('image:shares', [4, 'places', 1])).sum([0]);
    return places.gather(input('image:places', [length], 'int32'));
  }

  /** `normalise`: before the patches of a token are joined, or after. */
  private merged(weights: Weights, merger: string, patches: Tensor, normalise: 'before' | 'after'): Tensor {
    const name = `${PREFIX}.${merger}`;
    const joined = this.width * this.merge ** 2;
    const normed = norm(weights, `${name}.norm`, normalise === 'after' ? patches.reshape([-1, joined]) : patches);
    return mlp(weights, name, normed.reshape([-1, joined]), [joined, this.settings.get('out_hidden_size')], 'none');
  }

  feeds(given: readonly Patches[]): Feeds {
    const { merge } = this;
    const patchBytes = 3 * this.patchSize ** 2;
    // A graph has no optional inputs, so a pass without images gets one that no token reads.
    const images = given.length > 0 ? given : [{ rows: merge, columns: merge, pixels: new Uint8Array(merge ** 2 * patchBytes) }];
    const sizes = images.map(({ rows, columns }) => rows * columns);
    const width = Math.max(...sizes);
    const blocks: KeyRange[][] = Array.from({ length: Math.ceil(sizes.reduce((a, b) => a + b) / width) }, () => []);
    const length = blocks.length * width;
    const [pixels, positions, places] = [new Uint8Array(length * patchBytes), new Float32Array(2 * length), new Int32Array(length)];

    const grids = new Map<string, { start: number; positions: number[] }>();
    const taps: ReturnType<typeof positionTaps> = [];
    let start = 0;
    for (const { rows, columns, pixels: bytes } of images) {
      const end = start + rows * columns;
      let grid = grids.get(`${rows}×${columns}`);
      if (!grid) {
        const cells = patchPositions(rows, columns, merge);
        grids.set(`${rows}×${columns}`, (grid = { start: taps.length, positions: cells.flat() }));
        for (const tap of positionTaps(cells, rows, columns, Math.floor(Math.sqrt(this.tableRows)))) taps.push(tap);
      }
      pixels.set(bytes, start * patchBytes);
      positions.set(grid.positions, 2 * start);
      for (let patch = start; patch < end; patch++) places[patch] = grid.start + patch - start;
      for (let block = Math.floor(start / width); block * width < end; block++) {
        for (let key = start; key < end; key++) blocks[block]!.push({ key, from: start - block * width, to: end - block * width });
      }
      start = end;
    }

    const byCorner = (part: 'row' | 'share'): number[] => [0, 1, 2, 3].flatMap((corner) => taps.map((tap) => tap[corner]![part]));
    return {
      ...BlockAttention.feeds('image', width, blocks),
      'image:pixels': { shape: [length, patchBytes], data: pixels },
      'image:positions': floats(positions, [length, 2]),
      'image:places': integers(places),
      'image:corners': integers(byCorner('row'), [4, taps.length]),
      'image:shares': floats(byCorner('share'), [4, taps.length, 1]),
    };
  }
}
