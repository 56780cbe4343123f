// What the processes that run a user's code have in common. Each has a process group of its own: Ctrl-C then reaches only the run, which
// may still need the child, and one signal ends all that the child has started. Its output is passed on with secrets hidden.
import type { ChildProcess } from 'node:child_process';
import type { Readable } from 'node:stream';
import { attempt, outputWithoutSecrets, secretVariables, withDeadline } from 'recipe-rl/experimental';

/** For the `detached` option of `spawn` and `fork`. */
export const HAS_GROUPS = process.platform !== 'win32';
/** A program that has left the group can hold the pipes open for ever. */
const DRAIN_MS = 2000;

/** It fails only if the group is empty already. */
export function killGroup(child: ChildProcess): void {
  attempt(() => (HAS_GROUPS ? process.kill(-child.pid!, 'SIGKILL') : child.kill('SIGKILL')));
}

/** Resolves when the child has exited, its group is killed and its output is read: to its signal or exit code, or why it did not start. */
export async function exitOf(child: ChildProcess): Promise<string | Error> {
  // The child's own `close` never comes once this side has disconnected.
  const drained = Promise.all([child.stdout!, child.stderr!].map((pipe) => new Promise((resolve) => pipe.once('close', resolve))));
  const end = await new Promise<string | Error>((resolve) => {
    child.on('error', resolve).once('exit', (code, signal) => resolve(signal ?? `exit code ${code}`));
  });
  killGroup(child);
  await withDeadline(drained, DRAIN_MS, 'its output').catch(() => {});
  return end;
}

/** Gives the child `ms` to end by itself, and then kills it. */
export async function killAfter(ms: number, child: ChildProcess, exited: Promise<unknown>): Promise<void> {
  await withDeadline(exited, ms, 'it').catch(() => killGroup(child));
  await exited;
}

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

/**
 * Gives `write` all that comes from `pipe`, in whole lines: a pipe cuts at any byte, and half a secret is not recognised.
 * The result shows what has come and is not written yet.
 */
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
