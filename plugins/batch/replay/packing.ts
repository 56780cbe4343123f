import type { Image, Message, ScoredEpisode, Turn } from 'recipe-rl';
import { fileOf, withCompressed, withPixels, type ImageFile, type Patches, type PatchSource } from 'recipe-rl/experimental';

/** With a `format`, its file is kept in place of its pixels. */
type PackedImage = Omit<Image, 'rgb'> & { readonly format?: ImageFile['format'] };

/** With a `source`, they are cut from that image again. */
interface PackedPatches extends Omit<Patches, 'pixels' | 'source'> {
  readonly source?: Omit<PatchSource, 'image'> & { readonly image: PackedImage };
}

interface PackedTurn extends Omit<Turn, 'observation' | 'prompt'> {
  readonly observation: Omit<Turn['observation'], 'screenshot'> & { readonly screenshot?: PackedImage };
  readonly prompt: Omit<Turn['prompt'], 'images'> & {
    readonly images: readonly (Omit<Turn['prompt']['images'][number], 'patches'> & { readonly patches: PackedPatches })[];
  };
}

/** An episode as JSON. Its pictures are kept elsewhere, under the names in `pixels`. */
export interface PackedEpisode extends Omit<ScoredEpisode, 'turns'> {
  readonly turns: readonly PackedTurn[];
  readonly pixels: readonly string[];
}

/** A screenshot, and the same resized and cut up for the model, may have one hash. */
function nameOf(kind: 'rgb' | 'patches' | ImageFile['format'], hash: string): string {
  return `${hash}.${kind}`;
}

/** The messages with each image changed. Packed ones keep the type, though their images lack `rgb`. */
function mapImages(messages: readonly Message[], change: (image: Image) => PackedImage): Message[] {
  return messages.map(({ content, ...message }) => {
    if (typeof content === 'string') return { ...message, content };
    return { ...message, content: content.map((part) => (part.type === 'image' ? { ...part, image: change(part.image) as Image } : part)) };
  });
}

/** `pixels` has a way to read each picture's bytes, for those that are not held yet. */
export function pack(episode: ScoredEpisode): { readonly packed: PackedEpisode; readonly pixels: ReadonlyMap<string, () => Uint8Array> } {
  const pixels = new Map<string, () => Uint8Array>();
  const packImage = (image: Image): PackedImage => {
    const [{ width, height, hash }, file] = [image, fileOf(image)];
    pixels.set(nameOf(file?.format ?? 'rgb', hash), () => file?.bytes ?? image.rgb);
    return { width, height, hash, ...(file && { format: file.format }) };
  };
  const packPatches = (patches: Patches): PackedPatches => {
    const { hash, rows, columns, source } = patches;
    if (source) return { hash, rows, columns, source: { ...source, image: packImage(source.image) } };
    pixels.set(nameOf('patches', hash), () => patches.pixels);
    return { hash, rows, columns };
  };
  const turns = episode.turns.map(({ observation, prompt, ...turn }): PackedTurn => {
    const images = prompt.images.map(({ patches, ...place }) => ({ ...place, patches: packPatches(patches) }));
    const screenshot = observation.screenshot && packImage(observation.screenshot);
    const messages = observation.messages && mapImages(observation.messages, packImage);
    return { ...turn, observation: { ...observation, screenshot, messages }, prompt: { ...prompt, images } };
  });
  return { packed: { ...episode, turns, pixels: [...pixels.keys()] }, pixels };
}

export function unpack({ pixels: names, turns, ...episode }: PackedEpisode, read: (name: string) => Uint8Array): ScoredEpisode {
  const pixels = new Map(names.map((name) => [name, read(name)]));
  const unpackImage = ({ format, ...image }: PackedImage): Image => {
    const bytes = pixels.get(nameOf(format ?? 'rgb', image.hash))!;
    return format ? withCompressed(image, { format, bytes }) : { ...image, rgb: bytes };
  };
  const unpackPatches = ({ source, ...patches }: PackedPatches): Patches => {
    if (source) return withPixels({ ...patches, source: { ...source, image: unpackImage(source.image) } });
    return { ...patches, pixels: pixels.get(nameOf('patches', patches.hash))! };
  };
  const whole = turns.map(({ observation: { screenshot, messages, ...observation }, prompt, ...turn }): Turn => {
    const images = prompt.images.map(({ patches, ...place }) => ({ ...place, patches: unpackPatches(patches) }));
    const seen = {
      ...(screenshot && { screenshot: unpackImage(screenshot) }),
      ...(messages && { messages: mapImages(messages, unpackImage) }),
    };
    return { ...turn, observation: { ...observation, ...seen }, prompt: { ...prompt, images } };
  });
  return { ...episode, turns: whole };
}
