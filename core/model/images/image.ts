// An `Image`: its hash, and how its pixels are kept.
// A step holds every turn's screenshot, and a phone's pixels take 8 MB. So an image that came as a file stays that file, one that
// was drawn here is deflated once it is no longer new, and only the pixels that were read last are kept.
import { createHash } from 'node:crypto';
import { promisify } from 'node:util';
import { constants, deflateRaw, inflateRawSync } from 'node:zlib';
import { RecipeError } from '../../base/errors.js';
import { BoundedCache } from '../../base/memo.js';
import type { GivenImage, Image } from '../chat/messages.js';
import { decodeFile, decodeFileSync, decodeUpright, undecodable } from './decode.js';
import type { Pixels } from './resize.js';

export const FILE_FORMATS = ['png', 'jpeg', 'webp'] as const;

export interface ImageFile {
  readonly format: (typeof FILE_FORMATS)[number];
  readonly bytes: Uint8Array;
}

/** A file, or `rgb` under zlib's raw deflate. */
export type Compressed = ImageFile | { readonly format: 'deflate'; readonly bytes: Uint8Array };

/** At least one of the two. */
interface Contents {
  rgb?: Uint8Array;
  compressed?: Compressed;
}

/** A smaller drawn image stays as it is. */
const LARGE_BYTES = 2 ** 20;
/** So do the newest large ones, up to this many bytes: the pictures of a turn are read several times. */
const FRESH_BYTES = 2 ** 29;
const DECODED_BYTES = 2 ** 27;

/** Not a property, so that a plugin's `{ ...image, rgb, hash }` does not carry the old picture's file. */
const contents = new WeakMap<object, Contents>();
/** The images whose hash was computed by this file. */
const hashed = new WeakSet<object>();
/** However large a picture is, it is not decoded anew for each read of `rgb`. */
const recent = new BoundedCache<Uint8Array>(DECODED_BYTES, (_, rgb) => Math.min(rgb.length, DECODED_BYTES / 2));
const fresh: { readonly held: WeakRef<Contents>; readonly length: number }[] = [];
let freshBytes = 0;
/** By hash. A group's rollouts ask for one screen at the same time. */
const decoding = new Map<string, Promise<Pixels>>();

function hashOf(kind: string, bytes: Uint8Array): string {
  return createHash('sha256').update(`${kind}:`).update(bytes).digest('hex').slice(0, 32);
}

export async function deflated(bytes: Uint8Array): Promise<Uint8Array> {
  // The copy frees the rest of zlib's chunk.
  return new Uint8Array(await promisify(deflateRaw)(bytes, { level: constants.Z_BEST_SPEED, chunkSize: 2 ** 18 }));
}

function expand({ format, bytes }: Compressed, length: number): Uint8Array {
  if (format !== 'deflate') return decodeFileSync(bytes).rgb;
  const rgb = inflateRawSync(bytes, { chunkSize: length + constants.Z_MIN_CHUNK, maxOutputLength: length });
  return new Uint8Array(rgb.buffer, rgb.byteOffset, rgb.length);
}

function withContents(image: Omit<Image, 'rgb'>, held: Contents): Image {
  contents.set(image, held);
  hashed.add(image);
  const get = (): Uint8Array => held.rgb ?? recent.get(image.hash, () => expand(held.compressed!, image.width * image.height * 3));
  return Object.defineProperty(image as Image, 'rgb', { enumerable: true, get });
}

async function compress(held: Contents): Promise<void> {
  held.compressed ??= { format: 'deflate', bytes: await deflated(held.rgb!) };
  held.rgb = undefined;
}

/** Wraps `rgb` ([height, width, 3]) without copying it, so the caller must not change it afterwards. */
export function imageFromRgb(width: number, height: number, rgb: Uint8Array): Image {
  if (!Number.isInteger(width) || !Number.isInteger(height) || width < 1 || height < 1) {
    throw new RecipeError(`An image's width and height must be positive integers, not ${width} × ${height}.`);
  }
  if (rgb.length !== width * height * 3) {
    throw new RecipeError(`A ${width} × ${height} RGB image has ${width * height * 3} bytes, not ${rgb.length}.`);
  }
  const hash = hashOf(`${width}x${height}`, rgb);
  if (rgb.length < LARGE_BYTES) {
    const image = { width, height, rgb, hash };
    hashed.add(image);
    return image;
  }
  const held = { rgb };
  fresh.push({ held: new WeakRef(held), length: rgb.length });
  for (freshBytes += rgb.length; freshBytes > FRESH_BYTES; ) {
    const oldest = fresh.shift()!;
    freshBytes -= oldest.length;
    const old = oldest.held.deref();
    // One that cannot be compressed stays as it is.
    if (old) compress(old).catch(() => undefined);
  }
  return withContents({ width, height, hash }, held);
}

/** The image of a file. Of most PNG, JPEG and WebP files only the header is read now, so later damage shows with the pixels. */
export async function decodeImage(bytes: Uint8Array): Promise<Image> {
  const { default: sharp } = await import('sharp');
  const header = await Promise.resolve()
    .then(() => sharp(bytes).metadata())
    .catch((error: unknown) => Promise.reject(undecodable(bytes, error)));
  const { width, height, orientation = 1, space } = header;
  const format = FILE_FORMATS.find((each) => each === header.format);
  // Viewers and servers differ on turned and CMYK files, so the pixels that the model sees take the file's place.
  if (!format || orientation !== 1 || space === 'cmyk') {
    const upright = await decodeUpright(bytes, space === 'cmyk');
    return imageFromRgb(upright.width, upright.height, upright.rgb);
  }
  return withCompressed({ width, height, hash: hashOf('file', bytes) }, { format, bytes: new Uint8Array(bytes) });
}

/** As `decodeImage`, for a file that may be damaged: it is refused now. */
export async function checkedImage(bytes: Uint8Array): Promise<Image> {
  const image = await decodeImage(bytes);
  await decoded(image);
  return image;
}

/** False for what a plugin has put together itself, whatever `hash` it has. */
export function isHashed(image: unknown): image is Image {
  return hashed.has(image as object);
}

/** Whether the pixels of a small drawn image were written to after it was hashed. Others would be too slow to check. */
export function wasOverwritten(image: Image): boolean {
  return !contents.has(image) && image.hash !== hashOf(`${image.width}x${image.height}`, image.rgb);
}

/** A plugin's picture, with a hash of what it shows now. Its bytes are copied before this returns, so the plugin may reuse them. */
export async function ownImage(given: GivenImage): Promise<Image> {
  if (isHashed(given)) return given;
  if (given instanceof Uint8Array) return checkedImage(new Uint8Array(given));
  return imageFromRgb(given.width, given.height, new Uint8Array(given.rgb));
}

/** The image with its pixels at hand, for as long as the result is kept. Unlike a first read of `rgb`, it does not block. */
export async function decoded(image: Image): Promise<Image> {
  const { width, height, hash } = image;
  const file = fileOf(image);
  if (!file || recent.peek(hash)) return { width, height, hash, rgb: image.rgb };
  if (!decoding.has(hash)) decoding.set(hash, decodeFile(file.bytes).finally(() => decoding.delete(hash)));
  const { rgb } = await decoding.get(hash)!;
  return { width, height, hash, rgb: recent.get(hash, () => rgb) };
}

/** The file that the image came as, if any. */
export function fileOf(image: Image): ImageFile | undefined {
  const compressed = contents.get(image)?.compressed;
  return compressed?.format === 'deflate' ? undefined : compressed;
}

/** What to send or store in place of `rgb`. */
export async function compressedOf(image: Image): Promise<Compressed> {
  const held = contents.get(image) ?? {};
  return (held.compressed ??= { format: 'deflate', bytes: await deflated(image.rgb) });
}

/** Gives `image` the `rgb` that `compressed` holds. */
export function withCompressed(image: Omit<Image, 'rgb'>, compressed: Compressed): Image {
  return withContents(image, { compressed });
}

export async function encodePng(image: Image): Promise<Uint8Array> {
  const { default: sharp } = await import('sharp');
  const raw = { width: image.width, height: image.height, channels: 3 } as const;
  return sharp((await decoded(image)).rgb, { raw }).png().toBuffer();
}
