/** An error whose message is written for the user: the command prints it alone and exits with `exitCode`. */
export class RecipeError extends Error {
  /** 1: the run failed. */
  readonly exitCode: number = 1;
}

/** Bad config or input. */
export class InputError extends RecipeError {
  override readonly exitCode: number = 2;
}

/** A check stopped the run. */
export class CheckError extends RecipeError {
  override readonly exitCode: number = 3;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
