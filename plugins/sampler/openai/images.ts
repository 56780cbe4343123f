// Images as a server is sent them.
import type { Image } from 'recipe-rl';
import { decoded, encodePng, imageFromRgb } from 'recipe-rl/env';
import { fileOf, resize, type ImageFile, type PatchSource, type Prompt } from 'recipe-rl/experimental';

/** Not every server reads WebP, and some apply the transparency that is ignored here. */
async function looksAlikeThere({ format, bytes }: ImageFile): Promise<boolean> {
  const { default: sharp } = await import('sharp');
  const { hasAlpha, space } = await sharp(bytes).metadata();
  return format !== 'webp' && !hasAlpha && space === 'srgb';
}

export async function dataUrl(image: Image): Promise<string> {
  const own = fileOf(image);
  const { format, bytes } = own && (await looksAlikeThere(own)) ? own : { format: 'png', bytes: await encodePng(image) };
  return `data:image/${format};base64,${Buffer.from(bytes).toString('base64')}`;
}

/** The picture as it is resized here. A server that resizes by the same rule leaves it alone, and so sees the trainer's pixels. */
export async function pictureOf({ image, sizes, resampling }: PatchSource): Promise<Image> {
  if (sizes.every(([width, height]) => width === image.width && height === image.height)) return image;
  const { width, height, rgb } = resize(await decoded(image), sizes, resampling);
  return imageFromRgb(width, height, rgb);
}

/** The prompt with one placeholder for each image, which the server expands again. */
export function collapsed({ tokens, images }: Prompt): number[] {
  return tokens.filter((_, at) => !images.some(({ start, length }) => at > start && at < start + length));
}
