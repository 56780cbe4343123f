// An image's patches are a description until their pixels are read. Only the latest pixels are kept; the others are cut again.
import { BoundedCache } from '../../base/memo.js';
import type { Patches, PatchSource } from '../chat/messages.js';
import { decoded } from './image.js';
import { resize, type Pixels } from './resize.js';

const CACHE_BYTES = 128 * 2 ** 20;

const recent = new BoundedCache<Uint8Array>(CACHE_BYTES, (_, pixels) => pixels.length);
/** An image's tiles, and then its overview, are read one after another and share its resizing. `steps` counts the sizes done. */
let last: { readonly key: string; readonly steps: number; readonly pixels: Pixels } | undefined;

const resizingKey = ({ image, sizes, resampling }: PatchSource): string => `${image.hash} ${resampling} ${sizes.join(' ')} `;

function resized(source: PatchSource): Pixels {
  const [{ image, sizes, resampling }, key] = [source, resizingKey(source)];
  const start = last && key.startsWith(last.key) ? last : { steps: 0, pixels: image };
  last = { key, steps: sizes.length, pixels: resize(start.pixels, sizes.slice(start.steps), resampling) };
  return last.pixels;
}

/** [height, width, 3] → [rows / merge, columns / merge, merge, merge, 3, patch, patch] */
function cut({ width, rgb }: Pixels, rows: number, columns: number, { left, top, patch, merge }: PatchSource): Uint8Array {
  const plane = patch * patch;
  const pixels = new Uint8Array(rows * columns * 3 * plane);
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const token = Math.floor(row / merge) * (columns / merge) + Math.floor(column / merge);
      let to = ((token * merge + (row % merge)) * merge + (column % merge)) * 3 * plane;
      for (let y = 0; y < patch; y++) {
        let from = ((top + row * patch + y) * width + left + column * patch) * 3;
        for (const end = to + patch; to < end; to++, from += 3) {
          pixels[to] = rgb[from]!;
          pixels[to + plane] = rgb[from + 1]!;
          pixels[to + 2 * plane] = rgb[from + 2]!;
        }
      }
    }
  }
  return pixels;
}

function keyOf({ rows, columns }: Pick<Patches, 'rows' | 'columns'>, { image, ...how }: PatchSource): string {
  return JSON.stringify([image.hash, rows, columns, how]);
}

/** Gives `patches` the `pixels` that its source describes. */
export function withPixels(patches: Required<Omit<Patches, 'pixels'>>): Patches {
  const { rows, columns, source } = patches;
  const get = (): Uint8Array => recent.get(keyOf(patches, source), () => cut(resized(source), rows, columns, source));
  return Object.defineProperty(patches as Patches, 'pixels', { enumerable: true, get });
}

/** `patches.pixels`, without blocking while the image's file is decoded. */
export async function pixelsOf(patches: Patches): Promise<Uint8Array> {
  const { rows, columns, source } = patches;
  const isAtHand = !source || recent.peek(keyOf(patches, source)) || (last && resizingKey(source).startsWith(last.key));
  if (isAtHand) return patches.pixels;
  const image = await decoded(source.image);
  return recent.get(keyOf(patches, source), () => cut(resized({ ...source, image }), rows, columns, source));
}
