// The command's standard output and error. Whoever writes to them, a verb, a plugin or a library, shows no secret.
import { hideSecretsIn } from '../core/base/secrets.js';

const writeOutput = process.stdout.write.bind(process.stdout);

export function guardStreams(): void {
  for (const stream of [process.stdout, process.stderr]) {
    hideSecretsIn(stream);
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
