import { isUtf8 } from 'node:buffer';
import { closeSync, constants, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { messageOf } from '../errors.js';
import { otherEncodingOf, toUtf8 } from './encoding.js';
import { LIMITS } from './limits.js';
import type { Origin } from './node.js';
import { displayPath, fail } from './problem.js';

const MOST = `${LIMITS.fileBytes / 2 ** 20} MiB`;

function originAt(file: string, text: string, index: number): Origin {
  const lines = text.slice(0, index).split('\n');
  return { kind: 'file', file, line: lines.length, column: lines.at(-1)!.length + 1 };
}

/** Reads until `buffer` is full or the file ends. Gives the count of bytes. */
function fill(descriptor: number, buffer: Buffer): number {
  let filled = 0;
  const deadline = performance.now() + LIMITS.pipeSeconds * 1000;
  while (filled < buffer.length) {
    try {
      const count = readSync(descriptor, buffer, filled, buffer.length - filled, null);
      if (count === 0) break;
      filled += count;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EAGAIN') throw error;
      if (performance.now() > deadline) throw new Error(`it is a pipe that has not ended in ${LIMITS.pipeSeconds} s`, { cause: error });
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    }
  }
  return filled;
}

/** At most one byte more than the limit. A pipe, such as a shell's `<(…)`, and a file of /proc do not tell their size beforehand. */
function readBounded(file: string): Uint8Array {
  const facts = statSync(file);
  if (facts.isCharacterDevice() || facts.isBlockDevice()) throw new Error(`it is a device, not a file of at most ${MOST}`);
  if (facts.isFile() && facts.size > 0 && facts.size <= LIMITS.fileBytes) return readFileSync(file);
  // Without O_NONBLOCK, opening a pipe that nobody writes to would wait for ever.
  const descriptor = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const buffer = Buffer.allocUnsafe(LIMITS.fileBytes + 1);
    const count = fill(descriptor, buffer);
    if (count === 0 && facts.isFIFO()) throw new Error('it is a pipe that nothing writes to, or that has been read already');
    return buffer.subarray(0, count);
  } finally {
    closeSync(descriptor);
  }
}

function readBytes(file: string): Uint8Array {
  try {
    const bytes = readBounded(file);
    if (bytes.length <= LIMITS.fileBytes) return bytes;
  } catch (error) {
    fail(undefined, `cannot read ${displayPath(file)}: ${messageOf(error)}`);
  }
  return fail(undefined, `${displayPath(file)} is larger than the limit of ${MOST} for a config file`);
}

/** A file's text, without its byte-order mark and with `\n` line ends. */
export function readText(file: string): string {
  const saved = readBytes(file);
  // YAML allows UTF-16 without a byte-order mark.
  const bytes = toUtf8(saved, otherEncodingOf(saved, ['utf-16-le', 'utf-16-be']), displayPath(file));
  const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
  if (!isUtf8(bytes)) fail(originAt(file, text, text.indexOf('\ufffd')), 'this is not valid UTF-8 text', 'save the file as UTF-8');
  const control = /(?![\t\n\x85])\p{Cc}/u.exec(text);
  if (control) {
    const code = control[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');
    fail(originAt(file, text, control.index), `the control character U+${code} is not allowed`, 'save the file as plain UTF-8 text');
  }
  return text;
}
