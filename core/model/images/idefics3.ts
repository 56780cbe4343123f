// The image processor of Idefics3 and SmolVLM: an image is square tiles, each behind a tag, and then one tile that shows all of it.
import type { JsonObject } from '../../base/json.js';
import type { Image, ImageProcessor, Patches } from '../chat/messages.js';
import type { ModelFiles } from '../hub/model-files.js';
import { withPixels } from './patches.js';
import { countOf, refuseSettings, sectionOf } from './processor-config.js';
import type { Size } from './resize.js';

const LANCZOS = 1;
const MAX_SIDE = 4096;
const SEPARATOR = '<fake_token_around_image>';

/** The longer side becomes `long`, and the other `round` of its share. The arithmetic is in transformers' order, which decides ties. */
function scaled([width, height]: Size, long: number, round: (side: number) => number): Size {
  const ratio = width / height;
  const short = Math.max(1, round(Math.trunc(width >= height ? long / ratio : long * ratio)));
  return width >= height ? [long, short] : [short, long];
}

export class Idefics3ImageProcessor implements ImageProcessor {
  readonly placeholder = '<image>';
  readonly merge: number;
  private readonly patch: number;
  /** A tile's side, in pixels and in patches. */
  private readonly tile: number;
  private readonly side: number;
  /** Undefined if an image is not first brought to one size. */
  private readonly longestEdge: number | undefined;
  private readonly splits: boolean;

  /** The defaults are those of transformers. The size of a patch, and how many make a token, stand only in config.json. */
  constructor(files: ModelFiles, settings: JsonObject) {
    if ((settings.resample ?? LANCZOS) !== LANCZOS) refuseSettings(files, `only Lanczos resampling (resample: ${LANCZOS}) is supported`);
    const edge = (key: string, fallback: number): number =>
      countOf(files, `${key}.longest_edge`, settings[key] == null ? fallback : sectionOf(settings, key).longest_edge);
    const vision = sectionOf(files.config, 'vision_config');
    this.merge = countOf(files, "config.json's scale_factor", files.config.scale_factor ?? 2);
    this.patch = countOf(files, "config.json's vision_config.patch_size", vision.patch_size ?? 32);
    this.tile = edge('max_image_size', 364);
    this.side = Math.floor(this.tile / this.patch);
    this.longestEdge = settings.do_resize === false ? undefined : edge('size', 4 * 364);
    this.splits = settings.do_image_splitting !== false;
    const expected = vision.image_size ?? 224;
    if (this.tile !== expected) refuseSettings(files, `max_image_size makes tiles of ${this.tile} pixels, but the model takes ${expected}`);
    if (this.side % this.merge !== 0) refuseSettings(files, `a tile's side of ${this.side} patches is no multiple of scale_factor`);
  }

  expand(image: Image): (string | Patches)[] {
    const { tile, side, patch, merge } = this;
    const sizes = this.sizesOf(image);
    const [width, height] = sizes.at(-1)!;
    const tileAt = (through: readonly Size[], left: number, top: number): Patches => {
      const source = { image, sizes: through, resampling: 'lanczos', left, top, patch, merge } as const;
      const hash = [image.hash, ...through.map((size) => size.join('x')), left, top].join('-');
      return withPixels({ hash, rows: side, columns: side, source });
    };
    if (width === tile && height === tile) return [`${SEPARATOR}<global-img>`, tileAt(sizes, 0, 0), SEPARATOR];

    const parts: (string | Patches)[] = [];
    for (let row = 0; row < height / tile; row++) {
      for (let column = 0; column < width / tile; column++) {
        const lineBreak = row > 0 && column === 0 ? '\n' : '';
        parts.push(`${lineBreak}${SEPARATOR}<row_${row + 1}_col_${column + 1}>`, tileAt(sizes, column * tile, row * tile));
      }
    }
    return [...parts, `\n\n${SEPARATOR}<global-img>`, tileAt([...sizes, [tile, tile]], 0, 0), SEPARATOR];
  }

  tokenGrids(size: Pick<Image, 'width' | 'height'>): { count: number; down: number; across: number } {
    const [width, height] = this.targetSize(size);
    const tiles = (width * height) / this.tile ** 2;
    return { count: tiles > 1 ? tiles + 1 : 1, down: this.side / this.merge, across: this.side / this.merge };
  }

  targetSize(size: Pick<Image, 'width' | 'height'>): Size {
    return this.sizesOf(size).at(-1)!;
  }

  /** Each size that an image passes through. The last is in whole tiles. */
  private sizesOf({ width, height }: Pick<Image, 'width' | 'height'>): Size[] {
    const { tile, longestEdge } = this;
    let size: Size = [width, height];
    if (longestEdge !== undefined) {
      size = scaled(size, longestEdge, (side) => side + (side % 2));
      if (Math.max(...size) > MAX_SIDE) size = scaled(size, MAX_SIDE, (side) => side);
    }
    const inTiles = (side: number): number => Math.ceil(side / tile) * tile;
    return [size, this.splits ? scaled(size, inTiles(Math.max(...size)), inTiles) : [tile, tile]];
  }
}
