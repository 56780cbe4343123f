// Gathers bad tasks and bad rows into one error, so that the user mends them all at once: a line for each, and each remedy said once.
import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import groupBy from 'lodash/groupBy.js';
import { InputError } from '../base/errors.js';
import type { TaskSplits } from '../plugin/domain.js';

/** Of a longer list, the error shows `EXAMPLES` for each remedy. */
const MOST_LINES = 100;
const EXAMPLES = 5;
/** In a fault's line, it parts the finding from the remedy. */
const REMEDY = '\t';

/** An error's message as one line: what is wrong, and after a tab the remedy. */
export function faultLine(message: string): string {
  const [finding, ...remedy] = message.split('\n  ');
  // Control characters come from the user's file or a decoder, and would break the line.
  return [finding!, remedy.join('; ')].map((part) => part.replace(/\p{Cc}+/gu, ' ').trim()).join(REMEDY).trim();
}

/** A row that several stages read is listed once. */
export function faultsText(faults: readonly string[], outcome: string = ''): string {
  const lines = [...new Set(faults)];
  const isLong = lines.length > MOST_LINES;
  const kinds = Object.entries(groupBy(lines, (line) => line.split(REMEDY)[1] ?? '')).slice(0, MOST_LINES / (isLong ? EXAMPLES : 1));
  const shown = kinds.flatMap(([remedy, members]) => [
    ...members.slice(0, isLong ? EXAMPLES : undefined).map((line) => line.split(REMEDY)[0]!),
    ...(isLong && members.length > EXAMPLES ? [`… and ${(members.length - EXAMPLES).toLocaleString('en-US')} more`] : []),
    ...(remedy === '' ? [] : [`  ${remedy}`]),
  ]);
  const count = lines.length === 1 ? '1 task' : `${lines.length.toLocaleString('en-US')} tasks`;
  return [`${count} cannot be used${outcome}:`, ...shown].join('\n');
}

/** A list that is too long to show is also written to a file. */
function wholeList(faults: readonly string[], outcome?: string): string {
  const lines = [...new Set(faults)];
  if (lines.length <= MOST_LINES) return faultsText(lines, outcome);
  const file = join(mkdtempSync(join(tmpdir(), 'recipe-bad-tasks-')), 'tasks.txt');
  writeFileSync(file, `${lines.join('\n')}\n`);
  return `${faultsText(lines, outcome)}\nall of them are listed in ${file}`;
}

export function taskFaultsError(faults: readonly string[], canSkip: boolean = false): InputError {
  return new InputError(wholeList(faults) + (canSkip ? '\nto go on without them, set data.skip_bad_rows=true' : ''));
}

export function skippedText(faults: readonly string[]): string {
  return wholeList(faults, ', and data.skip_bad_rows leaves them out');
}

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
