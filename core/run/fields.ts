// `recipe eval --by`: the fields that results can be broken down by.
import get from 'lodash/get.js';
import isPlainObject from 'lodash/isPlainObject.js';
import { suggestion } from '../config/suggest.js';
import { valueAt } from '../data/fields.js';
import type { Row } from '../data/rows.js';
import { InputError } from '../errors.js';
import type { Task, TaskSplits } from '../train/types.js';

/** Every evaluation has these breakdowns, the second if it has corruptions. */
const BUILT_IN = ['template', 'corruption'];
/** The row of the tasks that lack a field. */
const ABSENT = '(none)';

/** A tag, or a dotted path into the task's `data` or the task. So a row's own `id` wins over the task's. */
function valueOf(task: Task, field: string): string | undefined {
  const own: unknown = [task.tags, task.data, task].map((part) => get(part, field) as unknown).find((each) => each !== undefined);
  const value = own === undefined && isPlainObject(task.data) ? valueAt({ value: task.data as Row['value'] }, field) : own;
  if (value === undefined || typeof value === 'function') return undefined;
  return typeof value === 'string' ? value : JSON.stringify(value);
}

export function checkFields({ test }: TaskSplits, fields: readonly string[], hasCorruptions: boolean): void {
  if (fields.includes('corruption') && !hasCorruptions && test.every((task) => valueOf(task, 'corruption') === undefined)) {
    throw new InputError('--by corruption needs corruptions, but this evaluation has none\n  add some with corruption=[<name>,…]');
  }
  const unknown = fields.find((field) => !BUILT_IN.includes(field) && test.every((task) => valueOf(task, field) === undefined));
  if (unknown === undefined) return;
  const own = test.flatMap(({ tags = {}, data }) => [...Object.keys(tags), ...(isPlainObject(data) ? Object.keys(data as object) : [])]);
  const known = [...new Set([...BUILT_IN, 'id', 'maxSteps', ...own])];
  throw new InputError(`--by names ${unknown}, which no test task has\n  ${suggestion(unknown, known, 'fields')}`);
}

/** The task with each field as a tag, since evaluations give a figure for each value of a tag. */
export function withFields(task: Task, fields: readonly string[]): Task {
  const tags = fields.filter((field) => !BUILT_IN.includes(field)).map((field) => [field, valueOf(task, field) ?? ABSENT] as const);
  return tags.length > 0 ? { ...task, tags: { ...task.tags, ...Object.fromEntries(tags) } } : task;
}
