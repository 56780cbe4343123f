import { setMaxListeners } from 'node:events';
import { untilTerminated } from '../run/interrupt.js';
import { withDeadline } from './deadline.js';

/** Rejects with the signal's reason as soon as it aborts, without waiting for `work`. */
export async function untilAborted<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
  let abort = (): void => {};
  const aborted = new Promise<never>((_, reject) => (abort = () => reject(signal.reason)));
  setMaxListeners(0, signal);
  signal.addEventListener('abort', abort);
  if (signal.aborted) abort();
  try {
    return await Promise.race([work(), aborted]);
  } finally {
    signal.removeEventListener('abort', abort);
  }
}

/** How long plugins get to stop, in milliseconds. What is left then is killed by their exit handlers. */
const GRACE = 15_000;

/** Gives what the plugins threw. It waits for as long as they take, until `signal` aborts. */
export async function disposeInTime(graph: { dispose(): Promise<unknown[]> }, signal: AbortSignal): Promise<unknown[]> {
  const disposing = untilTerminated(graph.dispose(), () => true).catch((error: unknown) => [error]);
  return untilAborted(signal, () => disposing)
    .catch(() => withDeadline(disposing, GRACE, 'it'))
    .catch(() => [`it took more than ${GRACE / 1000} s`]);
}
