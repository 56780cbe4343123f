// The image processor of Qwen2-VL and Qwen3-VL: an image is one grid of patches, of about its own size.
import { InputError } from '../../base/errors.js';
import type { JsonObject } from '../../base/json.js';
import type { Image, ImageProcessor, Patches } from '../chat/messages.js';
import type { ModelFiles } from '../hub/model-files.js';
import { withPixels } from './patches.js';
import { countOf, refuseSettings, sectionOf } from './processor-config.js';

const MAX_ASPECT_RATIO = 200;
const BICUBIC = 3;

/** Python's `round`. */
function roundHalfToEven(x: number): number {
  return x % 1 === 0.5 ? 2 * Math.round(x / 2) : Math.round(x);
}

export class QwenImageProcessor implements ImageProcessor {
  readonly placeholder = '<|image_pad|>';
  readonly merge: number;
  private readonly patch: number;
  private readonly minPixels: number;
  private readonly maxPixels: number;
  private readonly resizes: boolean;

  /** The defaults are those of transformers' Qwen2VLImageProcessor. */
  constructor(files: ModelFiles, settings: JsonObject) {
    if ((settings.resample ?? BICUBIC) !== BICUBIC) refuseSettings(files, `only bicubic resampling (resample: ${BICUBIC}) is supported`);
    const size = sectionOf(settings, 'size');
    this.patch = countOf(files, 'patch_size', settings.patch_size ?? 14);
    this.merge = countOf(files, 'merge_size', settings.merge_size ?? 2);
    this.minPixels = countOf(files, 'size.shortest_edge', settings.min_pixels ?? size.shortest_edge ?? size.min_pixels ?? 56 * 56);
    this.maxPixels = countOf(files, 'size.longest_edge', settings.max_pixels ?? size.longest_edge ?? size.max_pixels ?? 28 * 28 * 1280);
    this.resizes = settings.do_resize !== false;
  }

  expand(image: Image): Patches[] {
    const { patch, merge } = this;
    const [width, height] = this.targetSize(image);
    const source = { image, sizes: [[width, height]], resampling: 'bicubic', left: 0, top: 0, patch, merge } as const;
    return [withPixels({ hash: image.hash, rows: height / patch, columns: width / patch, source })];
  }

  tokenGrids(size: Pick<Image, 'width' | 'height'>): { count: number; down: number; across: number } {
    const [width, height] = this.resizes ? this.targetSize(size) : [size.width, size.height];
    const unit = this.patch * this.merge;
    return { count: 1, down: Math.ceil(height / unit), across: Math.ceil(width / unit) };
  }

  targetSize({ width, height }: Pick<Image, 'width' | 'height'>): [number, number] {
    if (Math.max(width, height) > MAX_ASPECT_RATIO * Math.min(width, height)) {
      throw new InputError(`A ${width} × ${height} image is too narrow: one side may be at most ${MAX_ASPECT_RATIO} times the other.`);
    }
    if (this.resizes) return this.fittedSize(width, height);
    const unit = this.patch * this.merge;
    if (width % unit === 0 && height % unit === 0) return [width, height];
    throw new InputError(`The model's do_resize is false, so an image's sides must be multiples of ${unit}; ${width} × ${height} is not.`);
  }

  /** Qwen's smart resize: the nearest size in whole tokens whose area lies within the limits. */
  private fittedSize(width: number, height: number): [number, number] {
    const { minPixels, maxPixels } = this;
    const unit = this.patch * this.merge;
    const both = (units: (side: number) => number): [number, number] => [units(width) * unit, units(height) * unit];
    const nearest = both((side) => roundHalfToEven(side / unit));
    const area = nearest[0] * nearest[1];
    if (area > maxPixels) return both((side) => Math.max(1, Math.floor(side / Math.sqrt((width * height) / maxPixels) / unit)));
    if (area < minPixels) return both((side) => Math.ceil((side * Math.sqrt(minPixels / (width * height))) / unit));
    return nearest;
  }
}
