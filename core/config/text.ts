import { readFileSync, statSync } from 'node:fs';
import { messageOf } from '../errors.js';
import { LIMITS } from './limits.js';
import type { Origin } from './node.js';
import { displayPath, fail } from './problem.js';

/** From the byte-order mark, or from the zero byte of a first character that is ASCII. */
function encodingOf(bytes: Uint8Array): string {
  const [first, second] = bytes;
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}

function originAt(file: string, text: string, index: number): Origin {
  const lines = text.slice(0, index).split('\n');
  return { kind: 'file', file, line: lines.length, column: lines.at(-1)!.length + 1 };
}

function readBytes(file: string): Uint8Array {
  try {
    if (statSync(file).size <= LIMITS.fileBytes) return readFileSync(file);
  } catch (error) {
    fail(undefined, `cannot read ${displayPath(file)}: ${messageOf(error)}`);
  }
  return fail(undefined, `${displayPath(file)} is larger than the limit of ${LIMITS.fileBytes / 2 ** 20} MiB for a config file`);
}

/** A file's text, in UTF-8 or UTF-16, without its byte-order mark and with `\n` line ends. */
export function readText(file: string): string {
  const bytes = readBytes(file);
  const encoding = encodingOf(bytes);
  const decode = (fatal: boolean): string => new TextDecoder(encoding, { fatal }).decode(bytes).replace(/\r\n?/g, '\n');
  let text: string;
  try {
    text = decode(true);
  } catch {
    const lossy = decode(false);
    const origin = originAt(file, lossy, Math.max(0, lossy.indexOf('\ufffd')));
    return fail(origin, `this is not valid ${encoding.toUpperCase()} text`, 'save the file with the UTF-8 encoding');
  }
  const control = /(?![\t\n\x85])\p{Cc}/u.exec(text);
  if (control) {
    const code = control[0].charCodeAt(0).toString(16).toUpperCase().padStart(4, '0');
    fail(originAt(file, text, control.index), `the control character U+${code} is not allowed`, 'save the file as plain UTF-8 text');
  }
  return text;
}
