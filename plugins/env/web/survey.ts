// Opens each task's start before the first step, to find the rows that would teach nothing: a page that is not there, a check that
// throws, a check that holds already. Rows with the same start share one visit, unless a module sets each up.
import groupBy from 'lodash/groupBy.js';
import { InputError, messageOf, RecipeError, type Observation, type Task } from 'recipe-rl';
import { assertGlyphs, withDeadline, type BadRows } from 'recipe-rl/env';
import { limiter } from 'recipe-rl/experimental';
import type { WebOptions } from 'recipe-rl/schemas';
import { TaskFault } from './judge.js';
import { webTaskOf, type WebSession } from './session.js';

export interface Survey {
  /** What each sound task shows first. */
  readonly firsts: ReadonlyMap<Task, Observation>;
  /** The origins that the app asked for in vain. */
  readonly refused: ReadonlySet<string>;
}

export interface Surveyor {
  readonly options: WebOptions;
  readonly hasSetup: boolean;
  /** The time limit of a check. */
  readonly seconds: number;
  open(task: Task): Promise<WebSession>;
}

const AT_ONCE = 4;

export async function surveyTasks(tasks: readonly Task[], { options, hasSetup, seconds, open }: Surveyor, bad: BadRows): Promise<Survey> {
  const [firsts, refused, faults] = [new Map<Task, Observation>(), new Set<string>(), new Map<Task, TaskFault>()];
  const noting = (some: readonly Task[]) => (error: unknown): undefined => {
    if (!(error instanceof TaskFault)) throw error;
    for (const task of some) faults.set(task, error);
  };

  async function check(session: WebSession, task: Task): Promise<void> {
    const results = await withDeadline(session.results(task), 1000 * seconds, `the check of ${task.place}`);
    if (results.every(Boolean)) throw new TaskFault('the check is true before any action', 'make it test what the instruction changes');
    firsts.set(task, { ...session.first, instruction: webTaskOf(task).instruction });
  }

  async function look(group: readonly Task[]): Promise<void> {
    const session = await open(group[0]!).catch(noting(group));
    if (!session) return;
    try {
      const { first: { elements = [] }, visit } = session;
      for (const origin of visit.refused) refused.add(origin);
      if (elements.length === 0) {
        const needed = visit.refused.size > 0 && `if it needs ${[...visit.refused].join(' or ')}, add that to env.origins`;
        return noting(group)(new TaskFault('its page shows nothing', needed || "check the row's path, and env.ignore"));
      }
      if (options.marks) await assertGlyphs(visit.page, elements.map(({ text }) => text).join(''), 'sans-serif');
      for (const task of group) await check(session, task).catch(noting([task]));
    } finally {
      await session.close();
    }
  }

  const startOf = (task: Task): string => (hasSetup ? task.id : JSON.stringify([webTaskOf(task).path, webTaskOf(task).storage]));
  const limit = limiter(Math.min(AT_ONCE, options.max_parallel));
  let failure: Error | undefined;
  const fail = (error: unknown): void => void (failure ??= error instanceof RecipeError ? error : new RecipeError(messageOf(error)));
  await Promise.all(Object.values(groupBy(tasks, startOf)).map((group) => limit(async () => failure ?? look(group).catch(fail))));
  if (failure) throw failure;
  for (const task of tasks) if (faults.has(task)) bad.note(new InputError(`${task.place}  ${faults.get(task)!.message}`));
  return { firsts, refused };
}
