// A file from a URL: resumed where it broke off, verified, and fetched once however many processes want it.
import { createHash } from 'node:crypto';
import { constants, createReadStream, existsSync } from 'node:fs';
import { mkdir, open, rename, rm, stat, type FileHandle } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Response } from 'undici';
import { RecipeError } from '../errors.js';
import { withLock } from '../folder-lock.js';
import { networkReason, proxyFetch, UnreachableError, type FetchOptions } from './fetch.js';
import { busyError, withRetries } from './retry.js';

export interface DownloadOptions extends Pick<FetchOptions, 'token' | 'timeout'> {
  /** In bytes. */
  readonly size?: number;
  /** In hex. */
  readonly sha256?: string;
  /** The id of the file as a git blob, in hex. */
  readonly gitSha1?: string;
  readonly onProgress?: (received: number, total: number | undefined) => void;
}

/** The server answered, and said no. */
export class RefusedError extends RecipeError {
  constructor(
    url: string,
    readonly status: number,
    readonly headers: Response['headers'],
  ) {
    super(`Cannot download ${withoutQuery(url)}: the server answered HTTP ${status}.`);
  }
}

function withoutQuery(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

/** Throws for any status but success or redirect. An overloaded or broken server counts as unreachable. */
export async function assertAccepted(url: string, response: Response): Promise<void> {
  if (response.status < 400) return;
  await response.body?.cancel();
  const [{ origin }, { status, headers }] = [new URL(url), response];
  if (status < 500 && ![407, 408, 429].includes(status)) throw new RefusedError(url, status, headers);
  throw busyError(origin, response) ?? new UnreachableError(origin, `the server answered HTTP ${status}`);
}

async function sizeOf(file: string): Promise<number> {
  return (await stat(file).catch(() => undefined))?.size ?? 0;
}

/** A body that breaks off is an `UnreachableError`. */
export async function* chunksOf(url: string, response: Response): AsyncGenerator<Uint8Array> {
  try {
    for await (const chunk of response.body ?? []) yield chunk as Uint8Array;
  } catch (error) {
    throw new UnreachableError(new URL(url).origin, networkReason(error));
  }
}

async function writeAt(file: FileHandle, chunk: Uint8Array, position: number): Promise<void> {
  for (let done = 0; done < chunk.length; ) {
    done += (await file.write(chunk, done, chunk.length - done, position + done)).bytesWritten;
  }
}

/** One request for whatever `partial` still lacks. */
async function fetchRest(url: string, partial: string, options: DownloadOptions): Promise<void> {
  const origin = new URL(url).origin;
  const have = await sizeOf(partial);
  if (have > 0 && have === options.size) return;
  const headers = { 'accept-encoding': 'identity', ...(have > 0 && { range: `bytes=${have}-` }) };
  const response = await proxyFetch(url, { headers, token: options.token, timeout: options.timeout });
  const resumed = response.status === 206;
  const wrongRange = resumed && !response.headers.get('content-range')?.startsWith(`bytes ${have}-`);
  if (wrongRange || (response.status === 416 && have > 0)) {
    await response.body?.cancel();
    await rm(partial, { force: true });
    throw new UnreachableError(origin, 'the server did not send the range that was asked for');
  }
  await assertAccepted(url, response);

  let received = resumed ? have : 0;
  const length = response.headers.has('content-encoding') ? null : response.headers.get('content-length');
  const total = options.size ?? (length === null ? undefined : received + Number(length));
  const file = await open(partial, resumed ? constants.O_WRONLY | constants.O_CREAT : 'w');
  try {
    options.onProgress?.(received, total);
    for await (const chunk of chunksOf(url, response)) {
      await writeAt(file, chunk, received);
      received += chunk.length;
      if (total !== undefined && received > total) return;
      options.onProgress?.(received, total);
    }
  } finally {
    await file.close();
  }
  if (total !== undefined && received < total) throw new UnreachableError(origin, `the transfer ended at byte ${received} of ${total}`);
}

async function fetchWithRetries(url: string, partial: string, options: DownloadOptions): Promise<void> {
  let furthest = await sizeOf(partial);
  const hasAdvanced = async (): Promise<boolean> => {
    const before = furthest;
    furthest = Math.max(furthest, await sizeOf(partial));
    return furthest > before;
  };
  await withRetries(() => fetchRest(url, partial, options), { hasAdvanced });
}

async function isIntact(file: string, options: DownloadOptions): Promise<boolean> {
  const size = await sizeOf(file);
  if (options.size !== undefined && size !== options.size) return false;
  const expected = options.sha256 ?? options.gitSha1;
  if (expected === undefined) return true;
  const hash = options.sha256 ? createHash('sha256') : createHash('sha1').update(`blob ${size}\0`);
  for await (const chunk of createReadStream(file, { highWaterMark: 1 << 20 })) hash.update(chunk as Buffer);
  return hash.digest('hex') === expected.toLowerCase();
}

async function fetchVerified(url: string, partial: string, options: DownloadOptions): Promise<void> {
  const resumed = existsSync(partial);
  await fetchWithRetries(url, partial, options);
  if (await isIntact(partial, options)) return;
  await rm(partial);
  // The fault may lie in the bytes that an earlier run left.
  if (resumed) return fetchVerified(url, partial, options);
  throw new RecipeError(`${withoutQuery(url)} arrived damaged: its size or checksum is wrong. Try again, and check any proxy or mirror.`);
}

/** Downloads `url` to `destination`, unless that exists. The file appears only when it is whole and verified. */
export async function download(url: string, destination: string, options: DownloadOptions = {}): Promise<void> {
  if (existsSync(destination)) return;
  await mkdir(dirname(destination), { recursive: true });
  // Not `.incomplete` alone: huggingface_hub may be writing that file, under a lock that Node cannot see.
  const partial = `${destination}.recipe.incomplete`;
  const fetchMissing = async (): Promise<void> => {
    if (existsSync(destination)) return;
    await fetchVerified(url, partial, options);
    await rename(partial, destination);
  };
  const showOthersProgress = async (): Promise<void> => {
    const received = await sizeOf(partial);
    if (received > 0) options.onProgress?.(received, options.size);
  };
  await withLock(`${destination}.recipe.lock`, fetchMissing, showOthersProgress);
}
