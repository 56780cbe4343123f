// Reads the task lists and task files of OSWorld and Windows Agent Arena.
import { dirname, join } from 'node:path';
import { InputError, messageOf, type Json, type Task } from 'recipe-rl';
import { readText } from 'recipe-rl/experimental';
import { questionAlias } from 'recipe-rl/plugins/shared/data/chat.js';
import { parseJson } from 'recipe-rl/plugins/shared/data/json.js';

export type SetUpStep = { readonly type: string; readonly parameters?: Json };

/** The parts of a task's file that are read here. OSWorld and Windows Agent Arena share the format. */
export type TaskConfig = {
  readonly instruction: string;
  readonly config?: readonly SetUpStep[];
  readonly evaluator: { readonly func?: Json; readonly postconfig?: readonly SetUpStep[]; readonly options?: Json };
  readonly related_apps?: readonly string[];
};

const NAME = /^\w[\w.-]*$/;

function readObject(file: string, hint: string): Record<string, Json> {
  try {
    const { value } = parseJson(readText(file));
    if (typeof value !== 'object' || value === null || Array.isArray(value)) throw new Error('it is not a JSON object');
    return value as Record<string, Json>;
  } catch (error) {
    throw new InputError(`${error instanceof InputError ? '' : `cannot read ${file}: `}${messageOf(error)}\n  ${hint}`);
  }
}

function areSteps(value: unknown = []): boolean {
  return Array.isArray(value) && value.every((step: Partial<SetUpStep> | null) => typeof step?.type === 'string');
}

/** What keeps this from being a task, as the end of a sentence. */
export function faultOf(value: unknown): string | undefined {
  const { id, instruction, evaluator, config } = (value ?? {}) as Partial<TaskConfig & { id: string }>;
  if (typeof id !== 'string' || !id) return 'has no id';
  if (typeof instruction !== 'string' || !instruction) return 'has no instruction';
  if (!evaluator?.func) return 'has no evaluator.func';
  if (!areSteps(config)) return 'has a config that is not a list of steps, each with a type';
  return areSteps(evaluator.postconfig) ? undefined : 'has an evaluator.postconfig that is not a list of steps, each with a type';
}

/** `list` is `{domain: [id, ...]}`; each task is `examples/<domain>/<id>.json` beside it. */
export function readTasks(list: string, maxSteps: number): Task[] {
  const shape = 'a task list is {"domain": ["id", ...]}; see env.train_tasks and env.test_tasks';
  return Object.entries(readObject(list, shape)).flatMap(([domain, ids]) => {
    if (!Array.isArray(ids) || ![domain, ...ids].every((name) => typeof name === 'string' && NAME.test(name))) {
      throw new InputError(`${list}: ${JSON.stringify(domain)} is not a folder's name with a list of task ids\n  ${shape}`);
    }
    return [...new Set(ids)].map((id) => {
      const file = join(dirname(list), 'examples', domain, `${id}.json`);
      const data = readObject(file, `${list} names it`);
      const fault = faultOf(data);
      if (fault) throw new InputError(`${file} ${fault}\n  mend it, or take the task out of ${list}`);
      return { id: `${domain}/${id}`, template: domain, maxSteps, tags: { domain }, data };
    });
  });
}

/** With the same instruction and another set-up it is another task, though a demonstration of the instruction teaches both. */
export function desktopAliases({ data }: Task): string[] {
  const { instruction, config } = data as TaskConfig;
  return [JSON.stringify([instruction, config]), questionAlias(instruction)];
}
