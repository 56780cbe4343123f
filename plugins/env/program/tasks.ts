// The rows of the task files. A task's data is its row, which the program gets as it is.
import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import type { Json, Task, TaskSplits } from 'recipe-rl';
import { BadRows, fieldOf, readRows, type Row } from 'recipe-rl/env';
import { heldOut } from 'recipe-rl/plugins/env/shared/held-out.js';
import { readEach } from 'recipe-rl/plugins/env/shared/read-each.js';
import type { Answer } from 'recipe-rl/plugins/shared/data/answers.js';
import { valueAt } from 'recipe-rl/plugins/shared/data/fields.js';
import type { ProgramOptions } from 'recipe-rl/schemas';

const textOf = (value: Json): string => (typeof value === 'string' ? value : JSON.stringify(value));

/** None for a row without the field. */
export function answersIn(data: Json, { answer_field: field }: ProgramOptions): Answer[] {
  const given = field === null ? undefined : valueAt({ value: data as Row['value'] }, field);
  return ([given ?? []].flat() as Json[]).map((each) => (typeof each === 'number' ? each : textOf(each)));
}

function readTasks(file: string, options: ProgramOptions, bad: BadRows): Promise<Task[]> {
  return readEach(readRows(file, bad.note), bad, `${file} has no rows\n  give it one for each task`, (row): Task => {
    // The order of the fields makes no other task, and moves no row to another split.
    const fields = Object.entries(row.value).sort(([a], [b]) => (a < b ? -1 : 1));
    return {
      id: createHash('sha256').update(JSON.stringify(fields)).digest('hex').slice(0, 16),
      place: basename(file) + row.place.slice(file.length),
      template: 'row',
      maxSteps: options.max_calls,
      tags: Object.fromEntries(options.tag_fields.map((field) => [field, textOf(fieldOf(row, field)[1])])),
      data: { ...row.value },
    };
  });
}

export async function splitsOf(options: ProgramOptions): Promise<TaskSplits> {
  const bad = new BadRows();
  const read = async (file: string | null): Promise<Task[] | undefined> => (file === null ? undefined : readTasks(file, options, bad));
  const [train = [], validation, test] = [await read(options.train_file), await read(options.val_file), await read(options.test_file)];
  return bad.checked({ ...(test ? { train, test } : heldOut(train, options.test_fraction)), validation });
}
