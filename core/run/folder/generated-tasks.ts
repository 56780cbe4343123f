import { existsSync, mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { readJsonLines, type Row } from '../../../plugins/shared/data/json.js';
import { InputError } from '../../base/errors.js';
import { exactJsonLines, writeAtomically } from '../../base/files.js';
import { refuseLater } from '../../base/versioned.js';
import type { Task } from '../../plugin/domain.js';
import { TASKS } from './layout.js';

const FORMAT = 1;

export function generatedFile(runDir: string, stage: string): string {
  return join(runDir, TASKS, `${encodeURIComponent(stage)}.jsonl`);
}

function taskOf({ place, value: { format, ...task } }: Row): Task {
  refuseLater(place, format);
  const remedy = 'restore the file, or remove it to have the tasks generated again';
  if (format !== FORMAT) throw new InputError(`${place}  has format ${format}, but this version reads format ${FORMAT}\n  ${remedy}`);
  const isTask = typeof task.id === 'string' && typeof task.template === 'string' && Number.isInteger(task.maxSteps) && 'data' in task;
  if (!isTask) throw new InputError(`${place}  is not a task: it needs id, template, maxSteps and data\n  ${remedy}`);
  return task as unknown as Task;
}

/** Generates the file unless it is there. The tasks are read from it either way, so a resumed run gets what an unbroken one does. */
export async function keptTasks(file: string, generate: () => Promise<readonly Task[]>): Promise<Task[]> {
  if (!existsSync(file)) {
    const tasks = await generate();
    mkdirSync(dirname(file), { recursive: true });
    writeAtomically(file, exactJsonLines(tasks.map((task) => ({ format: FORMAT, ...task }))));
  }
  return (await readJsonLines(file)).map(taskOf);
}
