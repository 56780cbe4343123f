// What passes between the run and the process of a reward function. Pictures travel compressed, and are decoded only if they are read.
import type { Episode, Image, Score, Verdict } from 'recipe-rl';
import { compressedOf, withCompressed, withPixels, type Compressed, type Patches } from 'recipe-rl/experimental';

/** `images` and `patches` list the objects within `episode` whose bytes were left out. */
export interface Packed {
  readonly episode: Episode;
  readonly verdict: Verdict;
  readonly images: readonly (readonly [Omit<Image, 'rgb'>, Compressed])[];
  readonly patches: readonly Required<Omit<Patches, 'pixels'>>[];
}

export interface Request {
  readonly id: number;
  readonly packed: Packed;
}

/** A call that is `late` is still running, and is `ended` later or never. A `heartbeat` says that the process is not blocked. */
export type Report =
  | { readonly type: 'loaded'; readonly secrets: readonly string[] }
  | { readonly type: 'heartbeat' }
  | { readonly type: 'refused' | 'stray'; readonly error: string }
  | { readonly type: 'late'; readonly id: number }
  | { readonly type: 'ended'; readonly id: number; readonly score?: Score; readonly error?: string };

export const HEARTBEAT_MS = 100;

const isLazy = (value: object, field: string): boolean => Object.getOwnPropertyDescriptor(value, field)?.get !== undefined;

export async function packed(episode: Episode, verdict: Verdict): Promise<Packed> {
  const [copies, images, patches] = [new Map<object, object>(), [] as [Image, Image][], [] as Packed['patches'][number][]];
  const copyOf = (value: unknown): unknown => {
    if (typeof value === 'function') return undefined;
    if (typeof value !== 'object' || value === null || (Array.isArray(value) && typeof value[0] === 'number')) return value;
    // Typed arrays, maps and dates are cloned as they are sent.
    if (!Array.isArray(value) && Object.prototype.toString.call(value) !== '[object Object]') return value;
    if (copies.has(value)) return copies.get(value);
    const copy = (Array.isArray(value) ? [] : {}) as never;
    copies.set(value, copy);
    const bytes = 'hash' in value && (['rgb', 'pixels'] as const).find((field) => isLazy(value, field));
    if (bytes === 'rgb') images.push([copy, value as Image]);
    if (bytes === 'pixels') patches.push(copy);
    const keys = Object.keys(value).filter((key) => key !== bytes);
    return Object.defineProperties(
      copy,
      Object.getOwnPropertyDescriptors(Object.fromEntries(keys.map((key) => [key, copyOf(value[key as never])]))),
    );
  };
  const given = copyOf({ episode, verdict }) as Pick<Packed, 'episode' | 'verdict'>;
  return { ...given, patches, images: await Promise.all(images.map(async ([copy, image]) => [copy, await compressedOf(image)] as const)) };
}

export function unpacked({ episode, verdict, images, patches }: Packed): Pick<Packed, 'episode' | 'verdict'> {
  for (const [image, compressed] of images) withCompressed(image, compressed);
  patches.forEach(withPixels);
  return { episode, verdict };
}
