import type { Image } from './types.js';

type Pixels = Pick<Image, 'width' | 'height' | 'rgb'>;

/** Output pixel i is Σₖ weights[i][k] · input[first[i] + k] / 2^shift. */
interface Filter {
  readonly first: readonly number[];
  readonly weights: readonly Int16Array[];
  readonly shift: number;
}

/** Keys' cubic kernel with a = −0.5. */
function cubic(distance: number): number {
  const x = Math.abs(distance);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

function bicubicFilter(from: number, to: number): Filter {
  const scale = from / to;
  // A shrinking filter is widened, which is what antialiases.
  const width = Math.max(scale, 1);
  const first: number[] = [];
  const exact: number[][] = [];
  let largest = 0;
  for (let i = 0; i < to; i++) {
    const centre = (i + 0.5) * scale;
    const start = Math.max(Math.trunc(centre - 2 * width + 0.5), 0);
    const end = Math.min(Math.trunc(centre + 2 * width + 0.5), from);
    const taps = Array.from({ length: end - start }, (_, k) => cubic((start + k + 0.5 - centre) / width));
    const sum = taps.reduce((total, tap) => total + tap, 0);
    first.push(start);
    exact.push(taps.map((tap) => tap / sum));
    largest = Math.max(largest, Math.max(...taps) / sum);
  }
  // PyTorch's fixed point: the most fractional bits with which every weight fits 16 bits.
  let shift = 0;
  while (shift < 22 && Math.round(largest * 2 ** (shift + 1)) < 2 ** 15) shift++;
  const weights = exact.map((taps) => Int16Array.from(taps, (tap) => Math.sign(tap) * Math.round(Math.abs(tap) * 2 ** shift)));
  return { first, weights, shift };
}

/** Resamples the middle axis of [outer, from, inner] bytes. */
function resampleAxis(input: Uint8Array, outer: number, from: number, to: number, inner: number): Uint8Array {
  if (from === to) return input;
  const { first, weights, shift } = bicubicFilter(from, to);
  const output = new Uint8ClampedArray(outer * to * inner);
  let written = 0;
  for (let block = 0; block < outer; block++) {
    for (let i = 0; i < to; i++) {
      const taps = weights[i]!;
      const start = (block * from + first[i]!) * inner;
      for (let offset = start; offset < start + inner; offset++) {
        let sum = 1 << (shift - 1);
        for (let k = 0; k < taps.length; k++) sum += taps[k]! * input[offset + k * inner]!;
        output[written++] = sum >> shift;
      }
    }
  }
  return new Uint8Array(output.buffer);
}

/** Antialiased bicubic resizing, rounded as torchvision rounds bytes: across, then down. Returns `image.rgb` itself if the size fits. */
export function resizeBicubic(image: Pixels, width: number, height: number): Uint8Array {
  const across = resampleAxis(image.rgb, image.height, image.width, width, 3);
  return resampleAxis(across, 1, image.height, height, width * 3);
}
