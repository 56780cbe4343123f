// One Windows Agent Arena machine, over HTTP: its own server takes actions; OpenAdapt's evaluation server sets tasks up and judges them.
import { setTimeout as sleep } from 'node:timers/promises';
import { definePlugin, RecipeError, type EnvSession, type Observation, type Task } from 'recipe-rl';
import { asInputError, checkExists } from 'recipe-rl/env';
import { ACTIONS, commandOf } from 'recipe-rl/plugins/env/shared/desktop/pyautogui.js';
import { desktopAliases, type TaskConfig } from 'recipe-rl/plugins/env/shared/desktop/task-files.js';
import { checkNoDemonstrations } from 'recipe-rl/plugins/env/shared/no-demonstrations.js';
import type { WaaOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/waa.schema.json' with { type: 'json' };
import { ATTEMPTS, Machine, PROBE_SECONDS } from './machine.js';
import { loadTasks } from './tasks.js';

const KEY_SECONDS = 0.02;
/** For the pauses between attempts, and an agent's wait. */
const SLACK_SECONDS = 60;

/** No snapshot is restored, so an episode could be paid for an earlier one's work. `starts` has each task's score at its first set-up. */
async function refuseHeadStart(machine: Machine, { id, data }: Task, starts: Map<string, number>): Promise<void> {
  const task = data as TaskConfig;
  if (task.evaluator.func === 'infeasible') return;
  const score = await machine.score(task);
  const first = Math.min(score, starts.get(id) ?? score);
  starts.set(id, first);
  if (score < 1 && score === first) return;
  const finding = score >= 1 ? 'is already solved after its set-up' : `scores ${score} after its set-up, where it scored ${first} before`;
  const remedy = "add a step to its config that undoes an earlier episode's work, or set env.clean_up";
  throw new RecipeError(`env waa: task ${id} ${finding}; ${remedy}`);
}

async function open(machine: Machine, given: Task, options: WaaOptions, starts: Map<string, number>): Promise<EnvSession> {
  const task = given.data as TaskConfig;
  const look = async (pause: number): Promise<Observation> => {
    await sleep(pause * 1000);
    return { instruction: task.instruction, screenshot: await machine.screenshot() };
  };
  await machine.probe();
  await machine.setUp([...options.clean_up.map((type) => ({ type })), ...(task.config ?? [])]);
  await sleep(options.reset_pause * 1000);
  await refuseHeadStart(machine, given, starts);
  let last = await look(0);
  return {
    first: last,
    async step(action) {
      if (action.type === 'wait') await sleep(action.seconds * 1000);
      else await machine.run(commandOf(action, last.screenshot!, KEY_SECONDS));
      last = await look(options.pause);
      return { observation: last, over: false };
    },
    async verdict({ ending }) {
      // The arena's own rule, which the evaluation server lacks: to give up is right only where the task cannot be done.
      const [infeasible, gaveUp] = [task.evaluator.func === 'infeasible', ending === 'abort'];
      const score = infeasible || gaveUp ? Number(infeasible && gaveUp) : await machine.grade(task);
      return { goal: score >= 1, progress: Math.max(0, Math.min(score, 1)), sideEffects: [], score };
    },
  };
}

/** Longer than all the requests of a call can take, so that none is still under way when the next episode has the machine. */
function timeLimits(options: WaaOptions): { reset: number; step: number } {
  const { reset_timeout: setUp, step_timeout: step, evaluate_timeout: evaluate } = options;
  return {
    reset: PROBE_SECONDS + setUp + options.reset_pause + ATTEMPTS * (evaluate + step) + SLACK_SECONDS,
    step: Math.max(step + options.pause + ATTEMPTS * step, setUp + ATTEMPTS * evaluate) + SLACK_SECONDS,
  };
}

export default definePlugin({
  slot: 'env',
  name: 'waa',
  schema,
  check: checkNoDemonstrations,
  create(options: WaaOptions) {
    const machine = new Machine(options);
    const starts = new Map<string, number>();
    for (const key of ['train_tasks', 'test_tasks'] as const) if (typeof options[key] === 'string') checkExists(`env.${key}`, options[key]);
    const load = (key: 'train_tasks' | 'test_tasks'): Promise<Task[]> => {
      return loadTasks(machine, `env.${key}`, options[key], options.max_steps).catch(asInputError);
    };
    return {
      observes: ['screenshot'] as const,
      actions: ACTIONS,
      maxParallel: 1,
      timeLimits: timeLimits(options),
      start: () => machine.probe().catch(asInputError),
      tasks: async () => ({ train: await load('train_tasks'), test: await load('test_tasks') }),
      aliases: desktopAliases,
      reset: (task: Task) => open(machine, task, options, starts),
      dispose: async () => machine.close(),
    };
  },
});
