// Antialiased resizing whose every byte is torchvision's (bicubic) or Pillow 13's (Lanczos): one axis at a time, in fixed point.
// Most of a screen is flat, so a filter that covers one colour is not worked out.

export interface Pixels {
  readonly width: number;
  readonly height: number;
  /** [height, width, 3] */
  readonly rgb: Uint8Array;
}

export type Size = readonly [width: number, height: number];
export type Resampling = keyof typeof KERNELS;

interface Kernel {
  /** It is 0 beyond this distance. */
  readonly support: number;
  /** The weights are whole numbers of so many bits, and a sign. */
  readonly bits: number;
  at(distance: number): number;
  /** Whether the height changes first, given the pixels that each side loses. The order changes the rounding. */
  startsDown(across: number, down: number): boolean;
}

/** Output pixel i is Σₖ weights[i × span + k] · input[first[i] + k] / 2^shift, over the inputs before end[i]. */
interface Filter {
  readonly first: Int32Array;
  readonly end: Int32Array;
  readonly weights: Int32Array;
  readonly span: number;
  readonly shift: number;
  /** Whether the rounded weights leave every flat colour as it is. */
  readonly keepsFlat: boolean;
}

type Axis = typeof ACROSS | typeof DOWN;

const [ACROSS, DOWN] = [0, 1] as const;
const MOST_FRACTION_BITS = 22;
const BAND = 16;

const sinc = (x: number): number => (x === 0 ? 1 : Math.sin(Math.PI * x) / (Math.PI * x));

const KERNELS = {
  /** Keys' cubic with a = −0.5. */
  bicubic: {
    support: 2,
    bits: 15,
    at: (distance) => {
      const x = Math.abs(distance);
      if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
      return x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
    },
    startsDown: () => false,
  },
  lanczos: {
    support: 3,
    bits: 31,
    at: (x) => (Math.abs(x) < 3 ? sinc(x) * sinc(x / 3) : 0),
    startsDown: (across, down) => down > Math.max(0, 2 * across),
  },
} satisfies Record<string, Kernel>;

function filterOf({ support, bits, at }: Kernel, from: number, to: number): Filter {
  const scale = from / to;
  // A shrinking filter is widened, which is what antialiases.
  const width = Math.max(scale, 1);
  const span = 2 * Math.ceil(support * width) + 1;
  const [first, end, exact] = [new Int32Array(to), new Int32Array(to), new Float64Array(to * span)];
  for (let i = 0; i < to; i++) {
    const centre = (i + 0.5) * scale;
    first[i] = Math.max(Math.trunc(centre - support * width + 0.5), 0);
    end[i] = Math.min(Math.trunc(centre + support * width + 0.5), from);
    const count = end[i]! - first[i]!;
    let sum = 0;
    for (let k = 0; k < count; k++) sum += exact[i * span + k] = at((first[i]! + k + 0.5 - centre) / width);
    for (let k = 0; k < count; k++) exact[i * span + k]! /= sum;
  }
  // The most fractional bits with which every weight fits.
  const largest = exact.reduce((most, weight) => Math.max(most, weight));
  let shift = 0;
  while (shift < MOST_FRACTION_BITS && Math.round(largest * 2 ** (shift + 1)) < 2 ** bits) shift++;
  const weights = new Int32Array(exact.map((weight) => Math.sign(weight) * Math.round(Math.abs(weight) * 2 ** shift)));
  // Each weight is off by at most a half.
  return { first, end, weights, span, shift, keepsFlat: 255 * span < 2 ** shift };
}

const toByte = (value: number): number => (value < 0 ? 0 : value > 255 ? 255 : value);

/** Resamples each of `lines` lines, and writes it as a column: [lines, from] → [to, lines]. A pixel is r | g << 8 | b << 16. */
function resampleLines(input: Int32Array, lines: number, { first, end, weights, span, shift, keepsFlat }: Filter): Int32Array {
  const [from, to, half] = [input.length / lines, first.length, 1 << (shift - 1)];
  const output = new Int32Array(to * lines);
  for (let line = 0; line < lines; line++) {
    const base = line * from;
    // The pixels from the filter's first up to this one are equal.
    let flatUntil = base;
    for (let i = 0, written = line; i < to; i++, written += lines) {
      const start = base + first[i]!;
      const stop = base + end[i]!;
      const colour = input[start]!;
      if (flatUntil <= start) flatUntil = start + 1;
      while (flatUntil < stop && input[flatUntil] === colour) flatUntil++;
      if (flatUntil >= stop && keepsFlat) {
        output[written] = colour;
        continue;
      }
      let red = half;
      let green = half;
      let blue = half;
      for (let at = start, tap = i * span; at < stop; at++, tap++) {
        const pixel = input[at]!;
        const weight = weights[tap]!;
        red = (red + Math.imul(pixel & 255, weight)) | 0;
        green = (green + Math.imul((pixel >> 8) & 255, weight)) | 0;
        blue = (blue + Math.imul(pixel >> 16, weight)) | 0;
      }
      output[written] = toByte(red >> shift) | (toByte(green >> shift) << 8) | (toByte(blue >> shift) << 16);
    }
  }
  return output;
}

function packed(rgb: Uint8Array): Int32Array {
  const pixels = new Int32Array(rgb.length / 3);
  for (let i = 0, at = 0; i < pixels.length; i++, at += 3) pixels[i] = rgb[at]! | (rgb[at + 1]! << 8) | (rgb[at + 2]! << 16);
  return pixels;
}

function unpacked(pixels: Int32Array): Uint8Array {
  const rgb = new Uint8Array(3 * pixels.length);
  for (let i = 0, at = 0; i < pixels.length; i++, at += 3) {
    const pixel = pixels[i]!;
    rgb[at] = pixel;
    rgb[at + 1] = pixel >> 8;
    rgb[at + 2] = pixel >> 16;
  }
  return rgb;
}

/** [lines, length] → [length, lines], a band of lines at a time for the processor's cache. */
function transposed(input: Int32Array, lines: number): Int32Array {
  const [length, output] = [input.length / lines, new Int32Array(input.length)];
  for (let top = 0; top < lines; top += BAND) {
    const bottom = Math.min(top + BAND, lines);
    for (let i = 0; i < length; i++) for (let line = top; line < bottom; line++) output[i * lines + line] = input[line * length + i]!;
  }
  return output;
}

/** Resizes to each of `sizes` in turn, rounding to bytes after each axis. Returns `image` itself if it has them all. */
export function resize(image: Pixels, sizes: readonly Size[], resampling: Resampling): Pixels {
  const kernel: Kernel = KERNELS[resampling];
  const size: [number, number] = [image.width, image.height];
  let pixels: Int32Array | undefined;
  // The axis along which the lines of `pixels` run.
  let along: Axis = ACROSS;
  for (const target of sizes) {
    const axes: Axis[] = kernel.startsDown(size[0] - target[0], size[1] - target[1]) ? [DOWN, ACROSS] : [ACROSS, DOWN];
    for (const axis of axes.filter((each) => size[each] !== target[each])) {
      const other = axis === ACROSS ? DOWN : ACROSS;
      pixels ??= packed(image.rgb);
      if (along !== axis) pixels = transposed(pixels, size[axis]);
      pixels = resampleLines(pixels, size[other], filterOf(kernel, size[axis], target[axis]));
      [size[axis], along] = [target[axis], other];
    }
  }
  if (!pixels) return image;
  return { width: size[0], height: size[1], rgb: unpacked(along === ACROSS ? pixels : transposed(pixels, size[0])) };
}

export function resizeBicubic(image: Pixels, width: number, height: number): Uint8Array {
  return resize(image, [[width, height]], 'bicubic').rgb;
}
