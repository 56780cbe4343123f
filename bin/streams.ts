// The command's standard output and error. Whoever writes to them, a verb, a plugin or a library, shows no secret.
import { outputWithoutPasswords } from '../core/passwords.js';

type Write = (chunk: string | Uint8Array, ...rest: unknown[]) => boolean;

const writeOutput = process.stdout.write.bind(process.stdout);

function hidden(chunk: string | Uint8Array): string | Uint8Array {
  if (typeof chunk !== 'string' && !(chunk instanceof Uint8Array)) return chunk;
  const text = typeof chunk === 'string' ? chunk : Buffer.from(chunk).toString();
  const shown = outputWithoutPasswords(text);
  // Bytes may end within a character, which decoding would spoil.
  return shown === text ? chunk : shown;
}

export function guardStreams(): void {
  for (const stream of [process.stdout, process.stderr]) {
    const write = stream.write.bind(stream) as Write;
    stream.write = ((chunk, ...rest) => write(hidden(chunk), ...rest)) satisfies Write as typeof stream.write;
    // A reader such as `head` may close the pipe early. A run then goes on, and still cleans up after itself.
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
    });
  }
}

/** For a config whose values have no secrets any more: hiding in its text could break its syntax. False once the reader has gone. */
export function printConfig(text: string): Promise<boolean> {
  return new Promise((done) => writeOutput(text, (failure) => done(!failure)));
}
