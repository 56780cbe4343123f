// JSON, with tags for what it cannot hold. A tag is an object with the one key `$`; an object that has that key is itself tagged.
import { RecipeError } from 'recipe-rl';
import { FILE_FORMATS, withPixels, type Compressed, type Patches } from 'recipe-rl/experimental';

/** Compressed pixels, which travel apart from the values that hold them. */
export interface Packed {
  readonly hash: string;
  readonly format: Compressed['format'];
}

/** An image, or patches that cannot be cut from one again. `field` holds its bytes. */
export interface Picture {
  readonly owner: { readonly hash: string; readonly [field: string]: unknown };
  readonly field: 'rgb' | 'pixels';
}

type Entries = [string, unknown][];
type Tag = ['picture', Entries, Picture['field'], Packed] | ['floats' | 'number', string] | ['object' | 'patches', Entries];

const FORMATS: readonly string[] = [...FILE_FORMATS, 'deflate'];

const isPacked = ({ hash, format }: Packed): boolean => /^[0-9a-f]{64}$/.test(hash) && FORMATS.includes(format);

/** It does not read the bytes, which may be compressed. */
function asPicture(owner: object): Picture | undefined {
  const field = (['rgb', 'pixels'] as const).find((name) => {
    const property = Object.getOwnPropertyDescriptor(owner, name);
    return property?.get !== undefined || property?.value instanceof Uint8Array;
  });
  return field && { owner: owner as Picture['owner'], field };
}

export function encode(whole: unknown, packedOf: (picture: Picture) => Packed | undefined): string {
  const tagged = (...tag: Tag): object => ({ $: tag });
  const walk = (value: unknown): unknown => {
    if (typeof value === 'number' && !Number.isFinite(value)) return tagged('number', String(value));
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map(walk);
    if (value instanceof Float32Array) {
      return tagged('floats', Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('base64'));
    }
    const picture = asPicture(value);
    const keys = Object.keys(value).filter((key) => key !== picture?.field);
    const entries: Entries = keys.map((key) => [key, walk((value as Record<string, unknown>)[key])]);
    if (picture?.field === 'pixels' && picture.owner.source) return tagged('patches', entries);
    if (picture) return tagged('picture', entries, picture.field, packedOf(picture)!);
    return keys.includes('$') ? tagged('object', entries) : Object.fromEntries(entries);
  };
  return JSON.stringify(walk(whole));
}

/** Each picture comes without its bytes, and is handed to `found`. */
export function decode(text: string, found: (picture: Picture, packed: Packed) => void): unknown {
  return JSON.parse(text, (_, value: { $?: Tag } | null) => {
    const tag = value?.$;
    if (!tag) return value;
    if (tag[0] === 'floats') return new Float32Array(Uint8Array.from(Buffer.from(tag[1], 'base64')).buffer);
    if (tag[0] === 'number') return Number(tag[1]);
    if (tag[0] === 'object') return Object.fromEntries(tag[1]);
    if (tag[0] === 'patches') return withPixels(Object.fromEntries(tag[1]) as unknown as Required<Patches>);
    if (tag[0] !== 'picture' || !['rgb', 'pixels'].includes(tag[2]) || !isPacked(tag[3])) {
      throw new RecipeError('a message holds a value of an unknown kind');
    }
    const owner = Object.fromEntries(tag[1]) as Picture['owner'];
    found({ owner, field: tag[2] }, tag[3]);
    return owner;
  });
}
