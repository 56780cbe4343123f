import type { Image, Message, Patches } from '../../../core/chat/types.js';
import type { ScoredEpisode, Turn } from '../../../core/train/types.js';

type PromptImage = Turn['prompt']['images'][number];

interface PackedTurn extends Omit<Turn, 'observation' | 'prompt'> {
  readonly observation: Omit<Turn['observation'], 'screenshot'> & { readonly screenshot?: Omit<Image, 'rgb'> };
  readonly prompt: Omit<Turn['prompt'], 'images'> & {
    readonly images: readonly (Omit<PromptImage, 'patches'> & { readonly patches: Omit<Patches, 'pixels'> })[];
  };
}

/** An episode as JSON. Its pixels are kept elsewhere, under the names in `pixels`. */
export interface PackedEpisode extends Omit<ScoredEpisode, 'turns'> {
  readonly turns: readonly PackedTurn[];
  readonly pixels: readonly string[];
}

/** A screenshot, and the same resized and cut up for the model, have one hash. */
function nameOf(kind: 'rgb' | 'patches', hash: string): string {
  return `${hash}.${kind}`;
}

/** The messages with each image changed. Packed ones keep the type, though their images lack `rgb`. */
function mapImages(messages: readonly Message[], change: (image: Image) => Omit<Image, 'rgb'>): Message[] {
  return messages.map(({ content, ...message }) => {
    if (typeof content === 'string') return { ...message, content };
    return { ...message, content: content.map((part) => (part.type === 'image' ? { ...part, image: change(part.image) as Image } : part)) };
  });
}

export function pack(episode: ScoredEpisode): { readonly packed: PackedEpisode; readonly pixels: ReadonlyMap<string, Uint8Array> } {
  const pixels = new Map<string, Uint8Array>();
  const withoutRgb = ({ rgb, ...image }: Image): Omit<Image, 'rgb'> => {
    pixels.set(nameOf('rgb', image.hash), rgb);
    return image;
  };
  const turns = episode.turns.map(({ observation, prompt, ...turn }): PackedTurn => {
    const images = prompt.images.map(({ patches: { pixels: bytes, ...patches }, ...place }) => {
      pixels.set(nameOf('patches', patches.hash), bytes);
      return { ...place, patches };
    });
    const screenshot = observation.screenshot && withoutRgb(observation.screenshot);
    const messages = observation.messages && mapImages(observation.messages, withoutRgb);
    return { ...turn, observation: { ...observation, screenshot, messages }, prompt: { ...prompt, images } };
  });
  return { packed: { ...episode, turns, pixels: [...pixels.keys()] }, pixels };
}

export function unpack({ pixels: names, turns, ...episode }: PackedEpisode, read: (name: string) => Uint8Array): ScoredEpisode {
  const pixels = new Map(names.map((name) => [name, read(name)]));
  const withRgb = (image: Omit<Image, 'rgb'>): Image => ({ ...image, rgb: pixels.get(nameOf('rgb', image.hash))! });
  const whole = turns.map(({ observation: { screenshot, messages, ...observation }, prompt, ...turn }): Turn => {
    const images = prompt.images.map(({ patches, ...place }) => {
      return { ...place, patches: { ...patches, pixels: pixels.get(nameOf('patches', patches.hash))! } };
    });
    const seen = { ...(screenshot && { screenshot: withRgb(screenshot) }), ...(messages && { messages: mapImages(messages, withRgb) }) };
    return { ...turn, observation: { ...observation, ...seen }, prompt: { ...prompt, images } };
  });
  return { ...episode, turns: whole };
}
