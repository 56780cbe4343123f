// Every time limit: on one call (`withDeadline`), on the calls that share a server (`Deadlines`), on a child process that goes silent
// (`watchSilence`), and on work that a run abandons (`untilAborted`). None of them stops the work itself; they only stop waiting for it.
import { setMaxListeners } from 'node:events';
import { RecipeError } from './errors.js';

/** In milliseconds. A longer timer would fire at once. */
export const LONGEST_TIMER = 2 ** 31 - 1;

/**
 * The time limits of the calls to one server, which may take them in turn. Each answer starts the others' time anew, so waiting
 * for a turn does not count, and a call is late only when nothing has been answered for its whole limit.
 */
export class Deadlines {
  private lastAnswer = -Infinity;

  answered(): void {
    this.lastAnswer = performance.now();
  }

  /** Calls `onLate` when the time is up. Gives the function that cancels this. */
  start(ms: number, onLate: () => void): () => void {
    const began = performance.now();
    const check = (): void => {
      const left = Math.max(began, this.lastAnswer) + ms - performance.now();
      if (left > 0) timer = setTimeout(check, Math.min(left, LONGEST_TIMER));
      else onLate();
    };
    let timer = setTimeout(check, Math.min(ms, LONGEST_TIMER));
    return () => clearTimeout(timer);
  }

  /** Settles as `work` does, or rejects when the time is up. */
  async within<T>(work: Promise<T>, ms: number, what: string): Promise<T> {
    let cancel = (): void => {};
    const late = new Promise<never>((_, reject) => {
      cancel = this.start(ms, () => reject(new RecipeError(`${what} did not answer within ${ms / 1000} s`)));
    });
    try {
      const result = await Promise.race([work, late]);
      this.answered();
      return result;
    } finally {
      cancel();
    }
  }
}

/** Settles as `work` does, or rejects after `ms`. */
export function withDeadline<T>(work: Promise<T>, ms: number, what: string): Promise<T> {
  return new Deadlines().within(work, ms, what);
}

/** `start` is a `performance.now()`. */
export function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}

/**
 * Calls `onTick` every `tickMs` with the seconds since the last `reset`. It counts ticks and does not read the clock, so time during
 * which the whole run was suspended is no silence.
 */
export function watchSilence(tickMs: number, onTick: (seconds: number) => void): { reset(): void; stop(): void } {
  let ticks = 0;
  const timer = setInterval(() => onTick((++ticks * tickMs) / 1000), tickMs).unref();
  return { reset: () => (ticks = 0), stop: () => clearInterval(timer) };
}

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
