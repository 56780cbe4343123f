// What Qwen's vision towers share: the patches of all images of a pass stand in one row, and are embedded alike.
import { floats, type Feeds } from '../../tensor/data.js';
import { constant, input, matmul, type Tensor } from '../../tensor/index.js';
import type { Patches } from '../chat/messages.js';
import type { ModelFiles } from '../hub/model-files.js';
import { readImageSettings } from '../images/processor-config.js';
import type { MemoryOptions, Weights } from './architecture.js';
import { BlockAttention } from './attention.js';
import { ModelSettings } from './model-settings.js';
import { frequencies, ropeSettings, rotary } from './rotary.js';

export type Cell = readonly [row: number, column: number];

/** A byte b of channel c enters the model as (b × rescale − mean[c]) / std[c]. */
export interface PixelScale {
  readonly rescale: number;
  readonly mean: readonly number[];
  readonly std: readonly number[];
}

export const VISION_PREFIX = 'model.visual';

/** An image of at most so many patches is one block of attention. A larger one is cut into blocks of about `BLOCK`. */
const ONE_BLOCK = 1024;
const BLOCK = 256;

const CLIP = { mean: [0.48145466, 0.4578275, 0.40821073], std: [0.26862954, 0.26130258, 0.27577711] };

/** `defaults` are those of the model's processor in transformers. */
export async function pixelScale(files: ModelFiles, defaults: Omit<PixelScale, 'rescale'> = CLIP): Promise<PixelScale> {
  const settings = new ModelSettings(files.name, (await readImageSettings(files)) ?? {}, 'preprocessor_config.json');
  const normalise = settings.get('do_normalize', true);
  return {
    rescale: settings.get('do_rescale', true) ? settings.get('rescale_factor', 1 / 255) : 1,
    mean: normalise ? settings.get('image_mean', defaults.mean) : [0, 0, 0],
    std: normalise ? settings.get('image_std', defaults.std) : [1, 1, 1],
  };
}

/** bytes: [..., 3 × a patch's area], channel by channel. */
export function normalised(bytes: Tensor, { rescale, mean, std }: PixelScale): Tensor {
  const area = bytes.size(-1) / 3;
  const perChannel = (value: (channel: number) => number): Tensor =>
    constant(Array.from({ length: 3 * area }, (_, index) => value(Math.floor(index / area))));
  return bytes
    .toFloat()
    .mul(perChannel((channel) => rescale / std[channel]!))
    .sub(perChannel((channel) => mean[channel]! / std[channel]!));
}

/** Each patch's place in its image, in the order of the pixels: token by token, and row by row within a token. */
export function patchPositions(rows: number, columns: number, merge: number): Cell[] {
  return Array.from({ length: rows * columns }, (_, patch) => {
    const [token, inner] = [Math.floor(patch / merge ** 2), patch % merge ** 2];
    const across = columns / merge;
    return [Math.floor(token / across) * merge + Math.floor(inner / merge), (token % across) * merge + (inner % merge)];
  });
}

export class PatchRow {
  readonly merge: number;
  readonly width: number;
  readonly patchSize: number;
  private readonly heads: number;

  constructor(
    private readonly settings: ModelSettings,
    private readonly scale: PixelScale,
    defaultPatchSize: number,
  ) {
    this.merge = settings.get('spatial_merge_size', 2);
    this.width = settings.get('hidden_size');
    this.heads = settings.get('num_heads');
    this.patchSize = settings.get('patch_size', defaultPatchSize);
  }

  /** The inputs that `feeds` fills. `embedded`: [patches, width], without a bias. */
  trace(weights: Weights, memory: MemoryOptions): {
    attention: BlockAttention;
    embedded: Tensor;
    /** The weights for a row per patch, and for a row per token. */
    forPatches: Weights;
    forTokens: Weights;
    attend: (name: string, x: Tensor, attention: BlockAttention) => Tensor;
  } {
    const { width, heads } = this;
    const attention = new BlockAttention('image', { queries: heads, keys: heads, size: width / heads }, memory);
    const positions = input('image:positions', [attention.length, 2]);
    // Half of a head's frequencies follow the patch's row, and half its column.
    const rates = frequencies(ropeSettings(this.settings).get('rope_theta', 10_000), width / heads / 4);
    const turn = rotary(positions, [...rates, ...rates], (index) => Number(index >= rates.length));
    const forPatches = weights.forRows(positions);
    return {
      attention,
      embedded: this.embed(weights, input('image:pixels', [attention.length, 3 * this.patchSize ** 2], 'uint8')),
      forPatches,
      forTokens: weights.forRows(positions.reshape([-1, 2 * this.merge ** 2]).slice(1, 0, 2)),
      attend: (name, x, within) => {
        const qkv = forPatches.linear(`${name}.qkv`, x, 3 * width, { bias: true });
        const part = (index: number): Tensor => qkv.slice(1, index * width, width);
        const mixed = within.attend(turn(part(0)), turn(part(1)), part(2));
        return forPatches.linear(`${name}.proj`, mixed, width, { bias: true });
      },
    };
  }

  private embed(weights: Weights, bytes: Tensor): Tensor {
    const { width, patchSize, scale } = this;
    const area = patchSize ** 2;
    const frames = this.settings.get('temporal_patch_size', 2);
    const pixels = normalised(bytes, scale);
    // A still image is the same frame repeated, so the kernel's frames can be summed first.
    const kernel = weights.get(`${VISION_PREFIX}.patch_embed.proj.weight`, [width, 3, frames, patchSize, patchSize], 'normal');
    return matmul(pixels, kernel.reshape([3 * width, frames, area]).sum([1]).reshape([width, 3 * area]), { transposeB: true });
  }

  /** A graph has no optional inputs, so a pass without images gets one that no token reads. */
  atLeastOne(images: readonly Patches[]): readonly Patches[] {
    const { merge } = this;
    const pixels = new Uint8Array(3 * (merge * this.patchSize) ** 2);
    return images.length > 0 ? images : [{ hash: '', rows: merge, columns: merge, pixels }];
  }

  /** `length` counts the padding. `orders` lists each image's tokens in the order in which they are to stand. */
  feeds(images: readonly Patches[], orders?: readonly (readonly number[])[]): { feeds: Feeds; blockWidth: number; length: number } {
    const [perToken, patchBytes] = [this.merge ** 2, 3 * this.patchSize ** 2];
    const sizes = images.map(({ rows, columns }) => rows * columns);
    const largest = Math.max(...sizes);
    const blockWidth = largest <= ONE_BLOCK ? largest : perToken * Math.ceil(BLOCK / perToken);
    const length = Math.ceil(sizes.reduce((a, b) => a + b) / blockWidth) * blockWidth;
    const [pixels, positions] = [new Uint8Array(length * patchBytes), new Float32Array(2 * length)];

    const grids = new Map<string, Float32Array>();
    let start = 0;
    images.forEach(({ rows, columns, pixels: bytes }, at) => {
      const grid = grids.get(`${rows}×${columns}`) ?? Float32Array.from(patchPositions(rows, columns, this.merge).flat());
      grids.set(`${rows}×${columns}`, grid);
      const copy = (from: number, count: number): void => {
        pixels.set(bytes.subarray(from * patchBytes, (from + count) * patchBytes), start * patchBytes);
        positions.set(grid.subarray(2 * from, 2 * (from + count)), 2 * start);
        start += count;
      };
      if (orders) for (const token of orders[at]!) copy(token * perToken, perToken);
      else copy(0, rows * columns);
    });
    const feeds = {
      ...BlockAttention.groupFeeds('image', blockWidth, sizes),
      'image:pixels': { shape: [length, patchBytes], dtype: 'uint8' as const, data: pixels },
      'image:positions': floats(positions, [length, 2]),
    };
    return { feeds, blockWidth, length };
  }
}
