// Values and files on their way through a store, each under the hash of its contents.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { basename, join, posix, resolve } from 'node:path';
import { promisify } from 'node:util';
import { inflateRaw } from 'node:zlib';
import chunk from 'lodash/chunk.js';
import groupBy from 'lodash/groupBy.js';
import pick from 'lodash/pick.js';
import { RecipeError, type Image } from 'recipe-rl';
import { BoundedCache, compressedOf, createAtomically, deflated, sha256Of, withCompressed, type Compressed } from 'recipe-rl/experimental';
import { decode, encode, type Packed, type Picture } from './codec.js';
import type { Folder } from './messages.js';
import { folderStore, type Store } from './store.js';

const inflate = promisify(inflateRaw);
const CACHED_BYTES = 2 ** 30;
const REMEMBERED_KEYS = 200_000;
const TRANSFERS = 16;

interface Blob extends Packed {
  readonly bytes: Uint8Array;
}

/** Those of the pictures that are in use, however many they are. */
const blobOfPicture = new WeakMap<Picture['owner'], Blob>();

function hashOf(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('hex');
}

async function blobOf({ owner, field }: Picture): Promise<Blob> {
  const compressed: Compressed =
    field === 'pixels'
      ? { format: 'deflate', bytes: await deflated(owner.pixels as Uint8Array) }
      : await compressedOf(owner as unknown as Image);
  return { ...compressed, hash: hashOf(compressed.bytes) };
}

export async function openStore(location: string): Promise<Store> {
  return location.startsWith('s3://') ? (await import('./s3.js')).s3Store(location) : folderStore(resolve(location));
}

export async function inBatches<T>(items: Iterable<T>, work: (item: T) => Promise<unknown>): Promise<void> {
  for (const batch of chunk([...items], TRANSFERS)) await Promise.all(batch.map(work));
}

/**
 * A picture travels as its file, or is compressed once where it was drawn, and stays so wherever it is only passed on.
 * A process writes it to a space once, and reads it once while its cache has room.
 */
export class BlobStore {
  private readonly cached = new BoundedCache<Uint8Array>(CACHED_BYTES, (_, bytes) => bytes.length);
  private readonly stored = new BoundedCache<{ writing?: Promise<void> }>(REMEMBERED_KEYS, () => 1);

  constructor(readonly store: Store) {}

  /** Gives its key. */
  async send(space: string, value: unknown): Promise<string> {
    const pictures: Picture[] = [];
    const plain = encode(value, (picture) => void pictures.push(picture));
    await inBatches(Object.values(groupBy(pictures, ({ owner, field }) => `${field} ${owner.hash}`)), async (same) => {
      const blob = blobOfPicture.get(same[0]!.owner) ?? (await blobOf(same[0]!));
      for (const picture of same) blobOfPicture.set(picture.owner, blob);
      this.cached.get(blob.hash, () => blob.bytes);
      await this.write(space, blob);
    });
    const text = pictures.length > 0 ? encode(value, ({ owner }) => pick(blobOfPicture.get(owner)!, 'hash', 'format')) : plain;
    const bytes = await deflated(Buffer.from(text));
    const key = `${space}/${hashOf(bytes)}`;
    await this.store.write(key, bytes);
    return key;
  }

  /** It is data: the caller checks its form. */
  async receive(key: string): Promise<unknown> {
    const pictures: (Picture & Packed)[] = [];
    const text = (await inflate(await this.read(key))).toString();
    const value = decode(text, (picture, { hash, format }) => pictures.push({ ...picture, hash, format }));
    await inBatches(Object.entries(groupBy(pictures, 'hash')), async ([hash, same]) => {
      const place = `${posix.dirname(key)}/${hash}`;
      const bytes = this.cached.peek(hash) ?? (await this.read(place));
      this.cached.get(hash, () => bytes);
      this.stored.get(place, () => ({})).writing ??= Promise.resolve();
      let pixels: Uint8Array | undefined;
      for (const { owner, field, format } of same) {
        if (field === 'rgb') withCompressed(owner as unknown as Image, { format, bytes });
        else Object.assign(owner, { pixels: (pixels ??= new Uint8Array(await inflate(bytes))) });
        blobOfPicture.set(owner, { hash, format, bytes });
      }
    });
    return value;
  }

  async sendFile(space: string, file: string): Promise<string> {
    const key = `${space}/${await sha256Of(file)}`;
    if (!(await this.store.has(key))) await this.store.upload(key, file);
    return key;
  }

  /** Does nothing if the file exists. One that is written is whole, and has the key's hash. */
  async receiveFile(key: string, file: string): Promise<string> {
    if (existsSync(file)) return file;
    await createAtomically(file, async (partial) => {
      await this.store.download(key, partial);
      this.verify(key, await sha256Of(partial));
    });
    return file;
  }

  async sendFolder(space: string, dir: string, names: readonly string[]): Promise<Folder> {
    const keys = new Map<string, string>();
    await inBatches(names, async (name) => keys.set(name, await this.sendFile(space, join(dir, name))));
    return Object.fromEntries(names.map((name) => [name, keys.get(name)!]));
  }

  receiveFolder(folder: Folder, dir: string): Promise<void> {
    return inBatches(Object.entries(folder), ([name, key]) => this.receiveFile(key, join(dir, name)));
  }

  private async write(space: string, { hash, bytes }: Blob): Promise<void> {
    const entry = this.stored.get(`${space}/${hash}`, () => ({}));
    await (entry.writing ??= this.store.write(`${space}/${hash}`, bytes)).catch((error: unknown) => {
      entry.writing = undefined;
      throw error;
    });
  }

  private async read(key: string): Promise<Buffer> {
    const bytes = await this.store.read(key);
    this.verify(key, hashOf(bytes));
    return bytes;
  }

  private verify(key: string, hash: string): void {
    if (hash !== basename(key)) throw new RecipeError(`${key} in the store ${this.store.location} is damaged: it has another hash`);
  }
}
