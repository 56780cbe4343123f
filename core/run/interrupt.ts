import { constants } from 'node:os';
import { RecipeError } from '../errors.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** How long plugins get to stop, in milliseconds. After that the process exits, and their exit handlers kill what is left. */
const GRACE = 15_000;

class Interrupted extends RecipeError {
  override readonly exitCode: number;

  constructor(signal: (typeof SIGNALS)[number]) {
    super(`interrupted by ${signal}`);
    this.exitCode = 128 + constants.signals[signal];
  }
}

/**
 * For a command: turns the process's signals into an abort of `work`, and exits once `work` has cleaned up.
 * A repeated signal changes nothing, since npm passes on a Ctrl-C that the terminal has already sent.
 */
export async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const { signal } = controller;
  // An explicit exit, because a download that was under way would keep the process alive.
  const exit = (): never => {
    process.stderr.write(`${signal.reason.message}\n`);
    process.exit(signal.reason.exitCode);
  };
  const interrupt = (name: (typeof SIGNALS)[number]): void => {
    if (signal.aborted) return;
    controller.abort(new Interrupted(name));
    setTimeout(exit, GRACE);
  };
  for (const name of SIGNALS) process.on(name, interrupt);
  try {
    return await work(signal);
  } finally {
    if (signal.aborted) exit();
    for (const name of SIGNALS) process.off(name, interrupt);
  }
}
