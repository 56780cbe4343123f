// The bytes of a user's data file. It may be a named pipe, but nothing without an end: a device, or a pipe that nobody writes to.
import { constants, createReadStream, openSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { Socket } from 'node:net';

/** What is held at once, a whole file or one line of JSON Lines, must fit in a string. */
export const MOST_BYTES = 512e6;
const PIPE_SILENCE_SECONDS = 60;

/** As a socket, which waits without a thread: one that was blocked in a read would keep the process from exiting. */
function pipeAt(file: string): Socket {
  const pipe = new Socket({ fd: openSync(file, constants.O_RDONLY | constants.O_NONBLOCK), writable: false });
  const silence = `it is a pipe that has sent nothing within the limit of ${PIPE_SILENCE_SECONDS} s`;
  return pipe.setTimeout(PIPE_SILENCE_SECONDS * 1000, () => pipe.destroy(new Error(silence)));
}

export async function* chunksOf(file: string, most: number = Infinity): AsyncGenerator<Buffer> {
  const facts = await stat(file);
  if (facts.isCharacterDevice() || facts.isBlockDevice()) throw new Error('it is a device, not a file');
  let bytes = 0;
  for await (const chunk of (facts.isFIFO() ? pipeAt(file) : createReadStream(file)) as AsyncIterable<Buffer>) {
    if (Math.max(facts.size, (bytes += chunk.length)) > most) throw new Error(`it is larger than the limit of ${most / 1e6} MB`);
    yield chunk;
  }
}
