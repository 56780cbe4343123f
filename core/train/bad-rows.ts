// Gathers the bad rows of an env's files, so that the user mends them all at once.
import { InputError } from '../base/errors.js';
import type { TaskSplits } from '../plugin/domain.js';
import { faultLine, faultsText } from './fault-list.js';

/** It carries the sound rows, so that a run can check those too, and with `data.skip_bad_rows` go on with them. */
export class BadRowsError extends InputError {
  constructor(
    readonly faults: readonly string[],
    readonly splits: TaskSplits,
  ) {
    super(faultsText(faults));
  }
}

export class BadRows {
  /** As `faultLine` makes them. */
  readonly lines: string[] = [];

  /** The error's message begins with the row's place. */
  readonly note = (error: InputError): void => void this.lines.push(faultLine(error.message));

  /** Undefined, and noted, if `read` refuses its row. */
  async attempt<T>(read: () => T | Promise<T>): Promise<T | undefined> {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      this.note(error);
      return undefined;
    }
  }

  /** Gives `splits` back, unless a row was bad. */
  checked(splits: TaskSplits): TaskSplits {
    if (this.lines.length > 0) throw new BadRowsError(this.lines, splits);
    return splits;
  }
}
