// An env that the user writes as a Python class. Each open episode has a process of its own.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import {
  definePlugin, InputError, type Action, type Ending, type EnvSession, type Json, type Observation, type Task, type TaskSplits,
  type Verdict,
} from 'recipe-rl';
import { asInputError, Bridge, BridgePool, checkedImage, interpreter, outerLimits, PYTHON_DIR, type PythonProcess } from 'recipe-rl/env';
import type { PythonEnvOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/python.schema.json' with { type: 'json' };
import { replyChecker, type Method } from './replies.js';

type SentTask = Pick<Task, 'id' | 'tags'> & { readonly template?: string; readonly max_steps: number; readonly data?: Json };
type SentObservation = Omit<Observation, 'screenshot'> & { readonly screenshot?: string };
type SentVerdict = Pick<Verdict, 'goal' | 'score' | 'facts'> & { readonly progress?: number; readonly side_effects?: string[] };

function locate(option: string | null): { module: string; name: string } {
  if (option === null) throw new InputError('env python needs env.module\n  set it to your file, as in env.module=my_env.py');
  const [, module = option, name = 'Env'] = /^(.+):(\w+)$/.exec(option) ?? [];
  if (module.endsWith('.py') ? existsSync(module) : /^[\p{L}\p{N}_.]+$/u.test(module)) {
    return { module: module.endsWith('.py') ? resolve(module) : module, name };
  }
  throw new InputError(`env.module: there is no Python file at ${resolve(module)}\n  give a .py file or a module's dotted name`);
}

function tasksOf(sent: readonly SentTask[], split: string): Task[] {
  const ids = new Set<string>();
  return sent.map(({ id, template = 'python', max_steps: maxSteps, tags, data = null }) => {
    if (ids.has(id)) throw new InputError(`env python: tasks() lists ${JSON.stringify(id)} twice in ${split}\n  give each task its own id`);
    ids.add(id);
    return { id, template, maxSteps, ...(tags && { tags }), data };
  });
}

async function observationOf({ screenshot, ...rest }: SentObservation): Promise<Observation> {
  return screenshot === undefined ? rest : { ...rest, screenshot: await checkedImage(Buffer.from(screenshot, 'base64')) };
}

export default definePlugin({
  slot: 'env',
  name: 'python',
  schema,
  create(options: PythonEnvOptions) {
    const program = { name: 'env python', python: interpreter(options.python), script: join(PYTHON_DIR, 'recipe_env.py') };
    const params = { ...locate(options.module), options: options.options };
    const pool = new BridgePool(() => new Bridge<{ expert: boolean }>(program, params, options.reset_timeout));
    const checkReply = replyChecker(program.name, options.observes);
    let splits: Promise<TaskSplits> | undefined;

    async function ask<T>(python: PythonProcess, method: Method, args: object = {}): Promise<T> {
      const seconds = method === 'reset' || method === 'tasks' ? options.reset_timeout : options.step_timeout;
      const reply = await python.call<T>(method, args, seconds);
      checkReply(method, reply);
      return reply;
    }

    const tasks = (): Promise<TaskSplits> =>
      (splits ??= pool
        .lend(async ({ python }, release) => {
          const { train, validation = [], test = [] } = await ask<Partial<Record<keyof TaskSplits, SentTask[]>>>(python, 'tasks');
          release();
          return { train: tasksOf(train!, 'train'), validation: tasksOf(validation, 'validation'), test: tasksOf(test, 'test') };
        })
        .catch(asInputError));

    const reset = ({ maxSteps, ...task }: Task): Promise<EnvSession> =>
      pool.lend(async ({ python, started }, release) => ({
        first: await observationOf(await ask(python, 'reset', { task: { ...task, max_steps: maxSteps } })),
        async step(action) {
          const result = await ask<{ observation: SentObservation; over: boolean; reward?: number }>(python, 'step', { action });
          return { ...result, observation: await observationOf(result.observation) };
        },
        async verdict({ ending, last = null, reply = null }: { ending: Ending; last?: Action | null; reply?: string | null }) {
          const end = { end: { ending, last, reply } };
          const { goal, progress = Number(goal), side_effects: sideEffects = [], ...rest } = await ask<SentVerdict>(python, 'verdict', end);
          return { goal, progress, sideEffects, ...rest };
        },
        ...(started.expert && { expert: () => ask<Action>(python, 'expert') }),
        close: async () => release(),
      }));

    return {
      observes: options.observes,
      actions: options.actions,
      maxParallel: options.max_parallel,
      timeLimits: outerLimits(options),
      start: async () => void (await tasks()),
      tasks,
      reset,
      dispose: () => pool.dispose(),
    };
  },
});
