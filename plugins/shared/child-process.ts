// A pipe cuts a child process's output at any byte, and half a secret is not recognised. So the output is passed on in whole lines.
import type { Readable } from 'node:stream';
import { outputWithoutSecrets, secretVariables } from 'recipe-rl/experimental';

/** In characters: the longest line that is waited for, and how much of its end is then kept back. */
const [LONGEST_LINE, OVERLAP] = [2 ** 20, 2 ** 14];

/** The length of the whole lines at the start of `text`, less any that may begin a secret of several lines, such as a private key. */
function settledLength(text: string): number {
  const lineStart = (at: number): number => Math.max(text.lastIndexOf('\n', at), text.lastIndexOf('\r', at)) + 1;
  let length = lineStart(text.length);
  for (const secret of [...secretVariables().keys()].map((value) => value.trim())) {
    const firstLine = /^.*[\r\n]/.exec(secret)?.[0];
    const at = firstLine === undefined ? -1 : text.lastIndexOf(firstLine);
    if (at >= 0 && at + secret.length > length) length = Math.min(length, lineStart(at));
  }
  return length;
}

/** Gives `write` all that comes from `pipe`, with secrets hidden. The result shows what has come and is not written yet. */
export function relayOutput(pipe: Readable, write: (text: string) => void): () => string {
  let held = '';
  const pass = (length: number): void => {
    if (length > 0) write(outputWithoutSecrets(held.slice(0, length)));
    held = held.slice(length);
  };
  pipe.setEncoding('utf8').on('data', (text: string) => {
    held += text;
    pass(settledLength(held));
    if (held.length <= LONGEST_LINE) return;
    held = outputWithoutSecrets(held);
    pass(Math.max(0, held.length - OVERLAP));
  });
  pipe.once('close', () => pass(held.length));
  return () => outputWithoutSecrets(held);
}
