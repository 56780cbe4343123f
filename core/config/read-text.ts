// Reads a user's file as text, whatever its encoding, and refuses one that is too large or never ends. The readers of data files share the
// detection of encodings, whose two libraries are loaded when first needed.
import { isUtf8 } from 'node:buffer';
import { closeSync, constants, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { messageOf } from '../base/errors.js';
import { LIMITS } from './limits.js';
import type { Origin } from './node.js';
import { abridge, displayPath, fail } from './problem.js';

const require = createRequire(import.meta.url);

/** A file's first bytes, up to this many, decide. */
export const SAMPLE_BYTES = 200_000;
/** What editors, Excel and PowerShell write. ASCII could pass for UTF-7 or HZ, and with a few NULs for UTF-16 without a mark. */
const ENCODINGS = [
  ...['ascii', 'utf-8', 'utf-16', 'utf-32', 'mac-roman', 'cp874', 'cp932', 'cp949', 'gb18030', 'big5hkscs'],
  ...['cp1250', 'cp1251', 'cp1252', 'cp1253', 'cp1254', 'cp1255', 'cp1256', 'cp1257'],
];
const announced = new Set<string>();

/** Undefined where there is nothing to convert: for UTF-8, for ASCII, and for what is no text. */
export function otherEncodingOf(bytes: Uint8Array, others: readonly string[] = []): string | undefined {
  const { chardet } = require('jschardet') as typeof import('jschardet');
  // Half a character would not be UTF-8, so the sample ends before a byte that continues none.
  const maxBytes = [0, 1, 2, 3].map((back) => SAMPLE_BYTES - back).find((end) => bytes[end]! >> 6 !== 0b10) ?? SAMPLE_BYTES;
  const { encoding } = chardet.detect(bytes, { includeEncodings: [...ENCODINGS, ...others], maxBytes });
  return encoding === null || ['ascii', 'utf-8'].includes(encoding) ? undefined : encoding;
}

/** A code page is inferred from letter frequencies, so the user is shown once what came of it. */
export function toUtf8(bytes: Uint8Array, encoding: string | undefined, file: string): Uint8Array {
  if (encoding === undefined) return bytes;
  const text = (require('iconv-lite') as typeof import('iconv-lite')).decode(Buffer.from(bytes), encoding);
  const at = /^utf/i.test(encoding) || announced.has(file) ? -1 : text.search(/\P{ASCII}/u);
  if (at >= 0) {
    announced.add(file);
    const sample = JSON.stringify(abridge(text.slice(at).replace(/\p{Cc}[^]*/u, ''), 40));
    process.emitWarning(`${file} is not UTF-8, and is read as ${encoding}, which gives ${sample}; if that is wrong, save it as UTF-8`);
  }
  return Buffer.from(text);
}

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
