// Decodes picture files with sharp. sharp has only asynchronous calls, so a caller that cannot wait blocks on a thread that makes them.
import { createRequire } from 'node:module';
import { MessageChannel, receiveMessageOnPort, Worker, type MessagePort } from 'node:worker_threads';
import type { Sharp } from 'sharp';
import { messageOf, RecipeError } from '../../base/errors.js';
import type { Pixels } from './resize.js';

/** The thread answers each file that comes on `port` with a `DecoderReply`, and then sets `answered[0]`. */
export interface DecoderLink {
  readonly port: MessagePort;
  readonly answered: Int32Array;
}

export type DecoderReply = Pixels | { readonly error: string };

const TIMEOUT_MS = 120_000;

let decoder: (DecoderLink & { readonly thread: Worker }) | undefined;

export function undecodable(bytes: Uint8Array, cause: unknown): RecipeError {
  return new RecipeError(`Cannot decode an image of ${bytes.length} bytes: ${messageOf(cause)}`, { cause });
}

/** Alpha and colour profiles are dropped, as by Pillow's `convert('RGB')`. */
async function pixelsAfter(bytes: Uint8Array, convert: (picture: Sharp) => Sharp): Promise<Pixels> {
  const { default: sharp } = await import('sharp');
  try {
    const { data, info } = await convert(sharp(bytes, { ignoreIcc: true }).removeAlpha()).raw().toBuffer({ resolveWithObject: true });
    return { width: info.width, height: info.height, rgb: new Uint8Array(data.buffer, data.byteOffset, data.length) };
  } catch (error) {
    throw undecodable(bytes, error);
  }
}

/** With `top`, it stops after those rows. */
export function decodeFile(bytes: Uint8Array, top?: Pick<Pixels, 'width' | 'height'>): Promise<Pixels> {
  return pixelsAfter(bytes, (picture) => (top ? picture.extract({ left: 0, top: 0, ...top }) : picture).toColourspace('srgb'));
}

/** As transformers' `load_image`: turned as its EXIF data say, and with CMYK converted by Pillow's formula, which uses no profile. */
export async function decodeUpright(bytes: Uint8Array, isCmyk: boolean): Promise<Pixels> {
  if (!isCmyk) return pixelsAfter(bytes, (picture) => picture.autoOrient().toColourspace('srgb'));
  const { rgb: cmyk, ...size } = await pixelsAfter(bytes, (each) => each.autoOrient().pipelineColourspace('cmyk').toColourspace('cmyk'));
  const rgb = new Uint8Array(size.width * size.height * 3);
  for (let pixel = 0; pixel < size.width * size.height; pixel++) {
    const light = (255 - cmyk[4 * pixel + 3]!) / 255;
    for (let channel = 0; channel < 3; channel++) rgb[3 * pixel + channel] = Math.round((255 - cmyk[4 * pixel + channel]!) * light);
  }
  return { ...size, rgb };
}

function startDecoder(): NonNullable<typeof decoder> {
  // sharp's libraries must be loaded by this thread too, or the other's end would unload them.
  createRequire(import.meta.url)('sharp');
  const { port1, port2 } = new MessageChannel();
  const answered = new Int32Array(new SharedArrayBuffer(4));
  const workerData: DecoderLink = { port: port2, answered };
  const thread = new Worker(new URL('decoder-thread.js', import.meta.url), { workerData, transferList: [port2], execArgv: [] });
  // A thread that fails shows as an answer that does not come.
  thread.on('error', () => undefined).unref();
  return { thread, port: port1, answered };
}

export function decodeFileSync(bytes: Uint8Array): Pixels {
  const { thread, port, answered } = (decoder ??= startDecoder());
  Atomics.store(answered, 0, 0);
  port.postMessage(bytes);
  if (Atomics.wait(answered, 0, 0, TIMEOUT_MS) === 'timed-out') {
    decoder = undefined;
    void thread.terminate();
    throw undecodable(bytes, `the decoding thread gave no answer in ${TIMEOUT_MS / 1000} s`);
  }
  const reply = receiveMessageOnPort(port)!.message as DecoderReply;
  if ('error' in reply) throw new RecipeError(reply.error);
  return reply;
}
