import { constants } from 'node:os';
import { RecipeError } from '../errors.js';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** Milliseconds within which a second Ctrl-C is the first again: npm passes on the one that the terminal has already sent. */
const ECHO = 500;

/** The run was told to stop, and nothing is wrong with it. */
export class Interrupted extends RecipeError {
  constructor(
    message: string,
    override readonly exitCode: number,
  ) {
    super(message);
  }
}

/** A plugin's code failed outside any call that the run was waiting for. As the reason of an abort, it makes the run `failed`. */
export class Crashed extends RecipeError {}

/**
 * For a command: turns the process's signals into an abort of `work`, and exits once `work` has saved and cleaned up.
 * A second Ctrl-C exits at once, and the plugins' exit handlers kill what is left.
 */
export async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const { signal } = controller;
  let first = 0;
  // An explicit exit, because a download that was under way would keep the process alive.
  const exit = (): never => {
    process.stderr.write(`${signal.reason.message}\n`);
    process.exit(signal.reason.exitCode);
  };
  const interrupt = (name: (typeof SIGNALS)[number]): void => {
    if (!signal.aborted) {
      first = performance.now();
      controller.abort(new Interrupted(`interrupted by ${name}`, 128 + constants.signals[name]));
    } else if (name === 'SIGINT' && performance.now() - first > ECHO) {
      exit();
    }
  };
  for (const name of SIGNALS) process.on(name, interrupt);
  try {
    return await work(signal);
  } catch (error) {
    if (signal.aborted) exit();
    throw error;
  } finally {
    for (const name of SIGNALS) process.off(name, interrupt);
  }
}
