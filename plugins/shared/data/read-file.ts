// A user's file as UTF-8 bytes or text. It may be a named pipe, but nothing without an end: a device, or a pipe that nobody writes to.
import { isUtf8 } from 'node:buffer';
import { constants, createReadStream, openSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { Socket } from 'node:net';
import sumBy from 'lodash/sumBy.js';
import { InputError, messageOf } from 'recipe-rl';
import { otherEncodingOf, SAMPLE_BYTES, toUtf8 } from 'recipe-rl/experimental';

/** What is held at once, a whole file or one line of JSON Lines, must fit in a string. */
export const MOST_BYTES = 512e6;
const PIPE_SILENCE_SECONDS = 60;

/** As a socket, which waits without a thread: one that was blocked in a read would keep the process from exiting. */
function pipeAt(file: string): Socket {
  const pipe = new Socket({ fd: openSync(file, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  const silence = `it is a pipe that has sent nothing within the limit of ${PIPE_SILENCE_SECONDS} s`;
  return pipe.setTimeout(PIPE_SILENCE_SECONDS * 1000, () => pipe.destroy(new Error(silence)));
}

async function* savedChunks(file: string, most: number): AsyncGenerator<Buffer> {
  const facts = await stat(file);
  if (facts.isCharacterDevice() || facts.isBlockDevice()) throw new Error('it is a device, not a file');
  let bytes = 0;
  for await (const chunk of (facts.isFIFO() ? pipeAt(file) : createReadStream(file)) as AsyncIterable<Buffer>) {
    if (Math.max(facts.size, (bytes += chunk.length)) > most) throw new Error(`it is larger than the limit of ${most / 1e6} MB`);
    yield chunk;
  }
}

/** A file in another encoding is converted whole. */
export async function* chunksOf(file: string, most: number = Infinity): AsyncGenerator<Uint8Array> {
  const chunks = savedChunks(file, most);
  const held: Buffer[] = [];
  const holdOver = async (limit: number): Promise<Buffer> => {
    for (let bytes = sumBy(held, 'length'); bytes <= limit; ) {
      const next = await chunks.next();
      if (next.done) break;
      held.push(next.value);
      bytes += next.value.length;
    }
    return Buffer.concat(held);
  };
  try {
    const start = await holdOver(SAMPLE_BYTES);
    const encoding = otherEncodingOf(start);
    const bytes = encoding === undefined ? start : await holdOver(MOST_BYTES);
    if (bytes.length > MOST_BYTES) throw new Error(`it is ${encoding}, and only UTF-8 may be over the limit of ${MOST_BYTES / 1e6} MB`);
    yield toUtf8(bytes, encoding, file);
    yield* chunks;
  } finally {
    await chunks.return(undefined);
  }
}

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
