// Loads tasks, and refuses those that the evaluation server would silently get wrong.
import { resolve } from 'node:path';
import isEmpty from 'lodash/isEmpty.js';
import { InputError, type Task } from 'recipe-rl';
import { faultOf, readTasks, type TaskConfig } from 'recipe-rl/plugins/env/shared/desktop/task-files.js';
import type { Machine } from './machine.js';

/** The keys of SETUP_HANDLERS in evaluate_server.py. */
const KNOWN_STEPS = new Set([
  ...['download', 'launch', 'sleep', 'execute', 'command', 'open', 'activate_window', 'close_all'],
  ...['create_folder', 'create_file', 'clear_task_files', 'verify_apps', 'install_apps'],
]);

/** Why the evaluation server would set this task up or judge it wrongly, without saying so. */
function obstacleOf({ config = [], evaluator }: TaskConfig): string | undefined {
  const unknown = [...config, ...(evaluator.postconfig ?? [])].find(({ type }) => !KNOWN_STEPS.has(type));
  if (unknown) return `it skips the step ${unknown.type}`;
  return [evaluator.options].flat().every(isEmpty) ? undefined : 'it ignores evaluator.options';
}

async function lookUp(machine: Machine, id: string, maxSteps: number): Promise<Task> {
  const data = await machine.task(id);
  const fault = faultOf(data);
  if (fault) throw new InputError(`env waa: the evaluation server's task ${id} ${fault}\n  mend it, or leave the task out`);
  return { id, template: 'waa', maxSteps, data: data as TaskConfig };
}

/** `source` is the value of the option `key`: ids, or the path of a list. */
export async function loadTasks(machine: Machine, key: string, source: string | readonly string[], maxSteps: number): Promise<Task[]> {
  const tasks = typeof source === 'string' ? readTasks(resolve(source), maxSteps) : [];
  if (typeof source !== 'string') for (const id of new Set(source)) tasks.push(await lookUp(machine, id, maxSteps));
  const refused = tasks.flatMap(({ id, data }) => {
    const obstacle = obstacleOf(data as TaskConfig);
    return obstacle ? `\n  ${id}: ${obstacle}` : [];
  });
  if (refused.length === 0) return tasks;
  const problem = `env waa: the evaluation server cannot run ${refused.length} of the ${tasks.length} tasks in ${key}`;
  throw new InputError(`${problem}${refused.join('')}\n  leave them out`);
}
