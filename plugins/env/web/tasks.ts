// A row of the task file as a task: what to do, where to start, and how to tell that it is done.
import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { Script } from 'node:vm';
import fromPairs from 'lodash/fromPairs.js';
import mapValues from 'lodash/mapValues.js';
import sortBy from 'lodash/sortBy.js';
import { messageOf, type Json, type Task } from 'recipe-rl';
import { fieldOf, readRows, refuseRow, textField, type BadRows, type Row } from 'recipe-rl/env';
import { isJsonObject, tryParseJson } from 'recipe-rl/experimental';
import { readEach } from 'recipe-rl/plugins/env/shared/read-each.js';
import { listIn, textOfValue, valueAt } from 'recipe-rl/plugins/shared/data/fields.js';
import type { WebOptions } from 'recipe-rl/schemas';

export type WebTask = {
  readonly instruction: string;
  readonly path: string;
  /** Expressions, all of which must hold. None where the module judges. */
  readonly checks: readonly string[];
  /** What `localStorage` holds at the start. */
  readonly storage: Readonly<Record<string, string>>;
};

/** A task's data is its row, so that rewards and `recipe eval --by` find the row's fields there. */
export type WebTaskData = { readonly $web: WebTask; readonly [field: string]: Json };

const MAX_STEPS = 1000;

/** An empty cell of a table counts as absent. */
function optional(row: Row, name: string): Json | undefined {
  const value = valueAt(row, name);
  return typeof value === 'string' && value.trim() === '' ? undefined : value;
}

function checksOf(row: Row, isRequired: boolean): string[] {
  if (!isRequired && optional(row, 'check') === undefined) return [];
  const items = [listIn(fieldOf(row, 'check')[1], row, 'check')].flat() as Json[];
  if (items.length === 0) refuseRow(row, 'has an empty check', 'fill it in, or remove the row');
  return items.map((item) => {
    const check = textOfValue(item, row, 'check').replace(/;$/, '');
    try {
      // Compiled, and not run.
      new Script(`async () => (\n${check}\n)`);
    } catch (error) {
      refuseRow(row, `has a check that is no JavaScript expression: ${messageOf(error)}`, "write one such as document.title === 'Saved'");
    }
    return check;
  });
}

function pathOf(row: Row): string {
  const path = textOfValue(optional(row, 'path') ?? '.', row, 'path');
  const base = 'http://app.invalid';
  if (URL.canParse(path, base) && new URL(path, base).origin === base) return path;
  return refuseRow(row, `has a path that is not within the app: ${path.slice(0, 60)}`, 'write it like /orders?page=2, without a host');
}

function storageOf(row: Row): WebTask['storage'] {
  const given = optional(row, 'storage') ?? {};
  const storage = typeof given === 'string' ? tryParseJson(given) : given;
  if (!isJsonObject(storage)) return refuseRow(row, 'has a storage that is no JSON object', 'write it like {"theme": "dark"}');
  // Parquet gives every row the keys of all, with null for those that it lacks.
  const entries = Object.entries(storage).filter(([, value]) => value !== null);
  return mapValues(Object.fromEntries(entries), (value) => (typeof value === 'string' ? value : JSON.stringify(value)));
}

function taskOf(row: Row, file: string, options: WebOptions, hasJudge: boolean): Task {
  const instruction = textField(row, 'instruction');
  const $web: WebTask = { instruction, path: pathOf(row), checks: checksOf(row, !hasJudge), storage: storageOf(row) };
  const maxSteps = Number(optional(row, 'max_steps') ?? options.max_steps);
  if (!Number.isInteger(maxSteps) || maxSteps < 1 || maxSteps > MAX_STEPS) {
    refuseRow(row, `has ${JSON.stringify(valueAt(row, 'max_steps'))} in max_steps`, `write a whole number from 1 to ${MAX_STEPS}`);
  }
  // A module may set up from any field. Otherwise the same words at the same start are the same problem, however it is checked.
  const problem = options.module === null ? [instruction, $web.path, $web.storage] : row.value;
  return {
    id: createHash('sha256').update(JSON.stringify(problem)).digest('hex').slice(0, 16),
    // Without its folder, so that a file that has moved gives the same tasks.
    place: basename(file) + row.place.slice(file.length),
    template: textOfValue(optional(row, 'template') ?? 'row', row, 'template'),
    maxSteps,
    data: { ...row.value, $web },
  };
}

/** The task in one spelling, so that a test row is known for a training row that was only typed or saved another way. */
export function aliasOf({ instruction, path, storage }: WebTask): string {
  const sorted = (_: string, value: unknown): unknown => (isJsonObject(value) ? fromPairs(sortBy(Object.entries(value), 0)) : value);
  const stored = mapValues(storage, (text) => tryParseJson(text) ?? text);
  return JSON.stringify([instruction, path, stored], sorted).normalize('NFKC').replace(/\s+/g, ' ');
}

export function readTasks(file: string, options: WebOptions, hasJudge: boolean, bad: BadRows): Promise<Task[]> {
  const ifEmpty = `${file} has no rows\n  give it an instruction and a check on each`;
  return readEach(readRows(file, bad.note), bad, ifEmpty, (row) => taskOf(row, file, options, hasJudge));
}
