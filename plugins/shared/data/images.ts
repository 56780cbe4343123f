// The images that a user's row names, as files or as embedded bytes.
import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, isAbsolute, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { InputError, messageOf, type Image, type Json } from 'recipe-rl';
import { abridge, attempt, checkedImage, isJsonObject } from 'recipe-rl/experimental';
import { refuseRow } from './fields.js';

/** A row's place, and the file whose folder its paths start at. */
export interface Origin {
  readonly place: string;
  readonly file: string;
}

const DATA_URL = /^data:[^,]*;base64,/;

/** The paths that `source` may mean. Qwen's tools put `file://` before any path, without escaping it; Windows writes backslashes. */
function pathsIn(source: string): string[] {
  const path = source.replace(/^file:\/\//i, '');
  return [path, path.replaceAll('\\', '/'), (/^file:/i.test(source) && attempt(() => fileURLToPath(source))) || path];
}

/** A path, a file or data URL, OpenAI's `{url}`, or Parquet's `{bytes, path}`: as a data URL, or the path of a file that exists. */
export function imageSource(given: Json, origin: Origin, where: string): string {
  if (isJsonObject(given) && typeof given.bytes === 'string') return `data:;base64,${given.bytes.replace(DATA_URL, '')}`;
  const source = isJsonObject(given) ? (given.url ?? given.path ?? given.image) : given;
  if (typeof source !== 'string' || source === '')
    return refuseRow(origin, `${where} is not an image`, 'write the path of a PNG, JPEG or WebP file');
  if (DATA_URL.test(source)) return source;
  if (/^https?:/i.test(source))
    return refuseRow(origin, `${where} is a web address, and nothing is fetched`, 'download it, and write its path');
  const paths = pathsIn(source).map((path) => (isAbsolute(path) ? path : join(dirname(origin.file), path)));
  const found = paths.find((path) => existsSync(path) && statSync(path).isFile());
  const remedy = `a relative path starts at the folder of ${origin.file}; base64 needs the prefix data:;base64,`;
  return found ?? refuseRow(origin, `${where} names ${abridge(paths[0]!, 300)}, which is not a file`, remedy);
}

export function imageSources(given: Json | undefined, origin: Origin, where: string): string[] {
  return given == null || given === '' ? [] : ([given].flat() as Json[]).map((each) => imageSource(each, origin, where));
}

async function fromBytes<T>(source: string, use: (bytes: Buffer) => T | Promise<T>): Promise<T> {
  const prefix = DATA_URL.exec(source)?.[0];
  try {
    return await use(prefix ? Buffer.from(source.slice(prefix.length), 'base64') : await readFile(source));
  } catch (error) {
    throw new InputError(`${prefix ? 'an embedded image' : source} cannot be read: ${messageOf(error)}\n  save it as PNG, JPEG or WebP`);
  }
}

export function loadImage(source: string): Promise<Image> {
  return fromBytes(source, checkedImage);
}

/** The same for one picture, wherever its file lies. */
export function imageDigest(source: string): Promise<string> {
  return fromBytes(source, (bytes) => createHash('sha256').update(bytes).digest('hex'));
}
