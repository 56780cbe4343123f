// `tasks/<stage>.jsonl`: the training tasks that an earlier stage's policy wrote, kept so that a resumed run has the same ones.
import { existsSync, mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { InputError } from '../../base/errors.js';
import { exactJsonLines, writeAtomically } from '../../base/files.js';
import { tryParseJson, type JsonObject } from '../../base/json.js';
import { refuseLater } from '../../base/versioned.js';
import type { Task } from '../../plugin/domain.js';
import { TASKS } from './layout.js';

const FORMAT = 1;

export function generatedFile(runDir: string, stage: string): string {
  return join(runDir, TASKS, `${encodeURIComponent(stage)}.jsonl`);
}

function taskOf(line: string, place: string): Task {
  const remedy = 'restore the file, or remove it to have the tasks generated again';
  const { format, ...task } = (tryParseJson(line) ?? {}) as JsonObject;
  refuseLater(place, format);
  const isTask = typeof task.id === 'string' && typeof task.template === 'string' && Number.isInteger(task.maxSteps) && 'data' in task;
  if (format === FORMAT && isTask) return task as unknown as Task;
  throw new InputError(`${place}  is not a task: it must be a JSON object with format, id, template, maxSteps and data\n  ${remedy}`);
}

/** Generates the file unless it is there. The tasks are read from it either way, so a resumed run gets what an unbroken one does. */
export async function keptTasks(file: string, generate: () => Promise<readonly Task[]>): Promise<Task[]> {
  if (!existsSync(file)) {
    const tasks = await generate();
    mkdirSync(dirname(file), { recursive: true });
    writeAtomically(file, exactJsonLines(tasks.map((task) => ({ format: FORMAT, ...task }))));
  }
  const lines = readFileSync(file, 'utf8').split('\n');
  return lines.flatMap((line, index) => (line.trim() === '' ? [] : taskOf(line.trim(), `${file}:${index + 1}`)));
}
