// The errors that a user sees. The class decides the exit code, and no message holds a secret.
import { errorWithoutSecrets } from './secrets.js';

// For the config engine, which imports nothing else of core/.
export { withoutSecrets } from './secrets.js';

/** An error whose message is written for the user: the command prints it alone and exits with `exitCode`. */
export class RecipeError extends Error {
  /** 1: the run failed. */
  readonly exitCode: number = 1;

  constructor(message: string = '', options?: ErrorOptions) {
    super(errorWithoutSecrets(String(message)), options);
  }
}

/** Bad config or input. */
export class InputError extends RecipeError {
  override readonly exitCode: number = 2;
}

/** A check stopped the run. */
export class CheckError extends RecipeError {
  override readonly exitCode: number = 3;
}

/** What was thrown, as text without secrets. */
export function messageOf(error: unknown): string {
  return errorWithoutSecrets(String(error instanceof Error ? error.message : error), !(error instanceof RecipeError));
}

/** Undefined where `read` throws: for what may be missing, unreadable or half written. */
export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
