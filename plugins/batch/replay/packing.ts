// Parts an episode into JSON and the bytes of its pictures, and joins them again.
import type { Image, Message, ScoredEpisode, Turn } from 'recipe-rl';
import { fileOf, withCompressed, withPixels, type ImageFile, type Patches, type PatchSource } from 'recipe-rl/experimental';

/** With a `format`, its file is kept in place of its pixels. */
type PackedImage = Omit<Image, 'rgb'> & { readonly format?: ImageFile['format'] };

/** With a `source`, they are cut from that image again. */
interface PackedPatches extends Omit<Patches, 'pixels' | 'source'> {
  readonly source?: Omit<PatchSource, 'image'> & { readonly image: PackedImage };
}

/** An episode as JSON. Its turns keep their type, but their pictures are packed: the bytes are elsewhere, under the names in `pixels`. */
export interface PackedEpisode extends ScoredEpisode {
  readonly pixels: readonly string[];
}

/** A screenshot, and the same resized and cut up for the model, may have one hash. */
function nameOf(kind: 'rgb' | 'patches' | ImageFile['format'], hash: string): string {
  return `${hash}.${kind}`;
}

/** The turn with each of its pictures changed: the screenshot, the images in the env's messages, and the prompt's patches. */
function mapPictures(turn: Turn, ofImage: (image: Image) => PackedImage, ofPatches: (patches: Patches) => PackedPatches): Turn {
  const { observation: { screenshot, messages, ...rest }, prompt } = turn;
  const images = prompt.images.map(({ patches, ...place }) => ({ ...place, patches: ofPatches(patches) as Patches }));
  const ofMessage = ({ content, ...message }: Message): Message => {
    if (typeof content === 'string') return { ...message, content };
    return { ...message, content: content.map((part) => (part.type === 'text' ? part : { ...part, image: ofImage(part.image) as Image })) };
  };
  const seen = { ...(screenshot && { screenshot: ofImage(screenshot) as Image }), ...(messages && { messages: messages.map(ofMessage) }) };
  return { ...turn, observation: { ...rest, ...seen }, prompt: { ...prompt, images } };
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
  const turns = episode.turns.map((turn) => mapPictures(turn, packImage, packPatches));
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
  return { ...episode, turns: turns.map((turn) => mapPictures(turn, unpackImage, unpackPatches)) };
}
