// The format: 8 bytes of header length, a JSON header of names, types, shapes and byte ranges, then the values.
import { closeSync, fstatSync, fsyncSync, openSync, readSync, writeFileSync, writeSync } from 'node:fs';
import { InputError, messageOf } from '../base/errors.js';
import { byteCount, bytesOf, tensorIn, type FloatData, type FloatType, type TensorData } from './data.js';
import { compact, widened } from './quantization.js';

export type StoredType = 'float32' | 'bfloat16';

/** Where a tensor's bytes lie. */
export interface StoredTensor {
  readonly file: string;
  readonly name: string;
  readonly dtype: string;
  readonly shape: readonly number[];
  readonly offset: number;
  readonly bytes: number;
  /** Of one that is stored as several tensors of its type, which follow one another in it. `file` and `offset` are the first's. */
  readonly pieces?: readonly StoredTensor[];
}

/** The names of the tensors, all of one shape, into which a file cuts a larger one. */
export interface Pieces {
  readonly names: readonly string[];
  readonly shape: readonly number[];
}

type Header = Record<string, { dtype: string; shape: number[]; data_offsets: [number, number] }>;

/** The format's own limit. */
const MAX_HEADER_BYTES = 100_000_000;
/** One read or write takes less than 2 GB, and a 7B model's embeddings are more. */
const MAX_TRANSFER_BYTES = 2 ** 30;
const TYPE_NAMES: Readonly<Record<FloatType, string>> = { float32: 'F32', bfloat16: 'BF16', float16: 'F16' };

function withFile<T>(file: string, flags: string, work: (descriptor: number) => T): T {
  const descriptor = openSync(file, flags);
  try {
    return work(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function readBytes(descriptor: number, offset: number, into: Uint8Array): Uint8Array {
  for (let done = 0; done < into.length; ) {
    const count = readSync(descriptor, into.subarray(done, done + MAX_TRANSFER_BYTES), { position: offset + done });
    if (count === 0) throw new Error('it ends too soon');
    done += count;
  }
  return into;
}

export function listTensors(file: string): StoredTensor[] {
  try {
    return withFile(file, 'r', (descriptor) => {
      const length = Number(new DataView(readBytes(descriptor, 0, new Uint8Array(8)).buffer).getBigUint64(0, true));
      if (length > MAX_HEADER_BYTES) throw new Error('it does not start with a header, as when it is a Git LFS pointer');
      const header = JSON.parse(new TextDecoder().decode(readBytes(descriptor, 8, new Uint8Array(length)))) as Header;
      const { size } = fstatSync(descriptor);
      delete header['__metadata__'];
      return Object.entries(header).map(([name, { dtype, shape, data_offsets: [start, end] }]) => {
        if (8 + length + end > size) throw new Error(`it ends before ${name} does`);
        return { file, name, dtype, shape, offset: 8 + length + start, bytes: end - start };
      });
    });
  } catch (error) {
    throw new InputError(`${file} is not a whole safetensors file: ${messageOf(error)}\n  download or copy it again`);
  }
}

export function storedType({ file, name, dtype, shape, bytes }: StoredTensor): FloatType {
  const type = (Object.keys(TYPE_NAMES) as FloatType[]).find((key) => TYPE_NAMES[key] === dtype);
  if (!type) throw new InputError(`${file}: ${name} is stored as ${dtype}; only F32, BF16 and F16 weights can be loaded`);
  if (bytes !== byteCount({ shape, dtype: type })) throw new InputError(`${file}: the size of ${name} does not match its shape`);
  return type;
}

/** Fills `into`, which is float32 or of the stored type. */
export function readInto(stored: StoredTensor, into: TensorData): void {
  const [dtype, all] = [storedType(stored), bytesOf(into)];
  const bytes = all.subarray(all.length - stored.bytes);
  (stored.pieces ?? [stored]).forEach(({ file, offset, bytes: size }, at) => {
    withFile(file, 'r', (descriptor) => readBytes(descriptor, offset, bytes.subarray(at * size, (at + 1) * size)));
  });
  if (dtype === into.dtype) return;
  widened(
    { shape: stored.shape, dtype, data: new Uint16Array(bytes.buffer, bytes.byteOffset, bytes.length / 2) },
    into.data as Float32Array,
  );
}

/** As float32, whichever float type is stored. */
export function readTensor(stored: StoredTensor): FloatData {
  storedType(stored);
  const type = { shape: stored.shape, dtype: 'float32' } as const;
  const tensor = tensorIn(new ArrayBuffer(byteCount(type)), type) as FloatData;
  readInto(stored, tensor);
  return tensor;
}

export interface FileEntry {
  readonly name: string;
  readonly shape: readonly number[];
  readonly dtype: FloatType;
  /** What the header lists in its place. */
  readonly pieces?: Pieces;
}

/** Writes a file's header, and gives each tensor's place, by name. Several processes can then fill those with `writeTensor`. */
export function startFile(
  file: string,
  entries: readonly FileEntry[],
  metadata: Readonly<Record<string, string>> = {},
): Record<string, StoredTensor> {
  let end = 0;
  const places = entries.map(({ name, shape, dtype }) => {
    const start = end;
    end += byteCount({ shape, dtype });
    return [name, { dtype: TYPE_NAMES[dtype], shape, data_offsets: [start, end] }] as const;
  });
  const listed = places.flatMap((place, index) => {
    const [{ pieces }, { dtype, data_offsets: [start, stop] }] = [entries[index]!, place[1]];
    if (!pieces) return [place];
    const offset = (at: number): number => start + at * ((stop - start) / pieces.names.length);
    return pieces.names.map((name, at) => [name, { dtype, shape: pieces.shape, data_offsets: [offset(at), offset(at + 1)] }] as const);
  });
  // transformers reads `format`. Spaces keep the values aligned to 8 bytes.
  const json = Buffer.from(JSON.stringify({ __metadata__: { format: 'pt', ...metadata }, ...Object.fromEntries(listed) }));
  const header = Buffer.alloc(8 + Math.ceil(json.length / 8) * 8, ' ');
  header.writeBigUInt64LE(BigInt(header.length - 8));
  json.copy(header, 8);
  writeFileSync(file, header);
  return Object.fromEntries(
    places.map(([name, { dtype, shape, data_offsets: [start, stop] }]) => [
      name,
      { file, name, dtype, shape, offset: header.length + start, bytes: stop - start },
    ]),
  );
}

/** Rounds or widens the values to the place's type. */
export function writeTensor(place: StoredTensor, tensor: TensorData): void {
  const dtype = storedType(place);
  const bytes = bytesOf(dtype === tensor.dtype ? tensor : compact(place.name, widened(tensor), dtype)[0]![1]);
  if (bytes.length !== place.bytes) throw new Error(`${place.name} has ${bytes.length} bytes, and its place ${place.bytes}`);
  withFile(place.file, 'r+', (descriptor) => {
    for (let done = 0; done < bytes.length; ) {
      done += writeSync(descriptor, bytes, done, Math.min(bytes.length - done, MAX_TRANSFER_BYTES), place.offset + done);
    }
  });
}

/** Returns once the disk has it. */
export function finishFile(file: string): void {
  withFile(file, 'r+', fsyncSync);
}

export function writeTensors(
  file: string,
  tensors: ReadonlyMap<string, Pick<FloatData, 'shape' | 'data'>>,
  { dtype = 'float32', metadata }: { dtype?: StoredType; metadata?: Readonly<Record<string, string>> } = {},
): void {
  const places = startFile(file, [...tensors].map(([name, { shape }]) => ({ name, shape, dtype })), metadata);
  for (const [name, tensor] of tensors) writeTensor(places[name]!, { ...tensor, dtype: 'float32' });
  finishFile(file);
}
