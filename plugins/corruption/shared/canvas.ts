// Draws boxes and shapes on a screenshot.
import type { Image } from 'recipe-rl';
import { imageFromRgb } from 'recipe-rl/env';

export type Colour = readonly [red: number, green: number, blue: number];

/** In whole pixels. */
export interface Box {
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
}

/** A shape: how much of each pixel it covers, from 0 to 255. */
export interface Mask {
  readonly width: number;
  readonly height: number;
  /** [height, width] */
  readonly alpha: Uint8Array;
}

export const BLACK: Colour = [0, 0, 0];
export const WHITE: Colour = [255, 255, 255];

/** What a length on a 1920 × 1080 screen is multiplied by, so that a shape covers the same share of this one. */
export function scaleOf({ width, height }: Image): number {
  return Math.sqrt((width * height) / (1920 * 1080));
}

/** A copy of an image to draw on. What falls outside it is cut off. */
export class Canvas {
  private readonly rgb: Uint8Array;

  constructor(private readonly base: Image) {
    this.rgb = new Uint8Array(base.rgb);
  }

  fill(box: Box, colour: Colour): void {
    this.blend(box, colour);
  }

  /** (x, y) is where the mask's top left corner goes. */
  stamp({ width, height, alpha }: Mask, x: number, y: number, colour: Colour): void {
    this.blend({ x, y, width, height }, colour, alpha);
  }

  /** The canvas must not be drawn on afterwards. */
  image(): Image {
    return imageFromRgb(this.base.width, this.base.height, this.rgb);
  }

  private blend({ x, y, width, height }: Box, colour: Colour, alpha?: Uint8Array): void {
    const { rgb, base } = this;
    const [right, bottom] = [Math.min(x + width, base.width), Math.min(y + height, base.height)];
    for (let row = Math.max(y, 0); row < bottom; row++) {
      for (let column = Math.max(x, 0); column < right; column++) {
        const cover = alpha ? alpha[(row - y) * width + column - x]! / 255 : 1;
        if (cover === 0) continue;
        for (let channel = 0, at = (row * base.width + column) * 3; channel < 3; channel++, at++) {
          rgb[at] = Math.round(rgb[at]! + (colour[channel]! - rgb[at]!) * cover);
        }
      }
    }
  }
}

/** The shape that these SVG elements draw in a picture of this size. */
export async function maskOf(width: number, height: number, elements: string): Promise<Mask> {
  const { default: sharp } = await import('sharp');
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}">${elements}</svg>`;
  return { width, height, alpha: await sharp(Buffer.from(svg)).ensureAlpha().extractChannel('alpha').raw().toBuffer() };
}
