import { isUtf8 } from 'node:buffer';
import { InputError, messageOf } from '../errors.js';
import { chunksOf, MOST_BYTES } from './chunks.js';

/** A user's file as text, with `\n` line ends. */
export async function readUserText(file: string): Promise<string> {
  const chunks: Uint8Array[] = [];
  try {
    for await (const chunk of chunksOf(file, MOST_BYTES)) chunks.push(chunk);
  } catch (error) {
    throw new InputError(`cannot read ${file}: ${messageOf(error)}\n  check the path; a file over 512 MB must be JSON Lines or Parquet`);
  }
  const bytes = Buffer.concat(chunks);
  const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, '\n');
  const refuse = (mark: string, finding: string): never => {
    const line = text.slice(0, text.indexOf(mark)).split('\n').length;
    throw new InputError(`${file}:${line}  ${finding}\n  save the file as plain UTF-8 text`);
  };
  if (!isUtf8(bytes)) refuse('\ufffd', 'is not UTF-8 text');
  return text.includes('\0') ? refuse('\0', 'has a NUL character') : text;
}
