// Tells the encoding of a user's file, for configs and data alike. Both libraries are loaded when first needed.
import { createRequire } from 'node:module';
import { abridge } from './problem.js';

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
  const { encoding } = chardet.detect(bytes, { includeEncodings: [...ENCODINGS, ...others], maxBytes: SAMPLE_BYTES });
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
