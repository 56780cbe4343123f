// Looking at the disk: the files in a folder, their hashes, and making what was written last.
import { createHash } from 'node:crypto';
import { closeSync, createReadStream, existsSync, fsyncSync, openSync, readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { messageOf } from './errors.js';

/** The entries of a folder that may be absent. */
export function namesIn(dir: string): string[] {
  return existsSync(dir) ? readdirSync(dir).sort() : [];
}

/** The files below `dir`, as relative paths with forward slashes. */
export function filesUnder(dir: string): string[] {
  return namesIn(dir).flatMap((name) => {
    return statSync(join(dir, name)).isDirectory() ? filesUnder(join(dir, name)).map((inner) => `${name}/${inner}`) : [name];
  });
}

/** `path`, or the nearest folder above it that exists. */
export function nearestExisting(path: string): string {
  return existsSync(path) || dirname(path) === path ? path : nearestExisting(dirname(path));
}

/** The first `digits` of the SHA-256, in hex. */
export function hashOfText(text: string, digits = 64): string {
  return createHash('sha256').update(text).digest('hex').slice(0, digits);
}

export async function sha256Of(file: string): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file, { highWaterMark: 2 ** 20 })) hash.update(chunk as Buffer);
  return hash.digest('hex');
}

/** Makes a file's contents, or a folder's names, outlast a power cut. */
export function flush(path: string): void {
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, process.platform === 'win32' ? 'r+' : 'r');
    fsyncSync(descriptor);
  } catch (error) {
    // Windows and some network file systems cannot flush a folder.
    if (!['ENOENT', 'EISDIR', 'EPERM', 'EINVAL', 'ENOTSUP'].includes((error as NodeJS.ErrnoException).code!)) throw error;
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
}

/** By its text, since an error from the backend's process has lost its code. Node 20 knows EDQUOT only by its number. */
export function isDiskFull(error: unknown): boolean {
  return /\b(ENOSPC|EDQUOT)\b|system error -122\b/.test(messageOf(error));
}
