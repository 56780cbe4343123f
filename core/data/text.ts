import { InputError, messageOf } from '../errors.js';
import { chunksOf, MOST_BYTES } from './chunks.js';

/** The line, from 1, on which `text[index]` stands. */
export function lineAt(text: string, index: number): number {
  return text.slice(0, index).split(/\r\n?|\n/).length;
}

/** A user's file as text: UTF-8, or UTF-16 with a byte order mark, as Excel and PowerShell write it. */
export async function readUserText(file: string): Promise<string> {
  let bytes: Buffer;
  let text: string;
  let encoding: string;
  try {
    const chunks: Buffer[] = [];
    for await (const chunk of chunksOf(file, MOST_BYTES)) chunks.push(chunk);
    bytes = Buffer.concat(chunks);
    encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
    text = new TextDecoder(encoding).decode(bytes);
  } catch (error) {
    throw new InputError(`cannot read ${file}: ${messageOf(error)}\n  check the path; a file over 512 MB must be JSON Lines or Parquet`);
  }
  const refuse = (mark: string): never => {
    throw new InputError(`${file}:${lineAt(text, text.indexOf(mark))}  is not UTF-8 text\n  save the file as UTF-8`);
  };
  if (text.includes('\0')) refuse('\0');
  try {
    return text.includes('\ufffd') ? new TextDecoder(encoding, { fatal: true }).decode(bytes) : text;
  } catch {
    return refuse('\ufffd');
  }
}
