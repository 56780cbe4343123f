// `env.memoize`. On a fixed clock, a task and the actions so far decide the phone's state, and the rollouts of a group often agree.
// So each screen and verdict is kept, and an episode takes a phone only once it does what no episode has done before.
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { RecipeError, type Action, type EnvSession, type Observation, type Task, type Verdict } from 'recipe-rl';

/** An episode on a phone of its own. The phone never ends it, and can be judged at any step. */
export interface LiveSession {
  readonly first: Observation;
  step(action: Action): Promise<{ readonly observation: Observation }>;
  verdict(): Promise<Verdict>;
  expert(): Promise<Action>;
  close(): Promise<void>;
}

/** How many of its episode's actions a phone has carried out, and what it then showed. */
interface Progress {
  readonly session: LiveSession;
  steps: number;
  observation: Observation;
}

/** Keeps the results that were asked for last. Those who ask for one while it is being computed share it, and its failure. */
function recent<T>(max: number): (key: string, compute: () => Promise<T>) => Promise<T> {
  const results = new LRUCache<string, Promise<T>>({ max });
  return (key, compute) => {
    const result = results.get(key) ?? compute();
    results.set(key, result);
    result.catch(() => results.peek(key) === result && results.delete(key));
    return result;
  };
}

/** All clicks on a mark that is not shown are one action. */
function plain(action: Action, { elements }: Observation): Action {
  return action.type === 'click' && !elements?.some(({ id }) => id === action.element) ? { type: 'noop' } : action;
}

/** `capacity` counts screens. */
export function memoized(open: (task: Task) => Promise<LiveSession>, capacity: number): (task: Task) => Promise<EnvSession> {
  const screens = recent<Observation>(capacity);
  const verdicts = recent<Verdict>(capacity);

  return async (task) => {
    const actions: Action[] = [];
    /** What the episode saw before each action, and sees now. */
    const seen: Observation[] = [];
    let live: Promise<Progress> | undefined;
    const key = (): string => JSON.stringify([task.template, task.id, task.data, actions]);
    // A step that ran out of time may have left its phone still being set up. One that failed to be has closed itself.
    const close = async (): Promise<void> => live?.then(({ session }) => session.close(), () => undefined);

    /** Brings the episode's own phone to where the episode is. */
    async function catchUp(): Promise<Progress> {
      const own = await (live ??= open(task).then((session) => ({ session, steps: 0, observation: session.first })));
      for (;;) {
        const [was, is] = [seen[own.steps], own.observation];
        if (was && !isDeepStrictEqual([was.instruction, was.elements], [is.instruction, is.elements])) {
          throw new RecipeError(`task ${task.id} gave two different screens after the same actions, so it needs env.memoize=false`);
        }
        if (own.steps === actions.length) return own;
        own.observation = (await own.session.step(actions[own.steps++]!)).observation;
      }
    }

    const verdict = (): Promise<Verdict> => verdicts(key(), async () => (await catchUp()).session.verdict());

    async function observe(): Promise<Observation> {
      const observation = await screens(key(), async () => {
        const { observation: fresh } = await catchUp();
        // Judging costs far less than the reset that another episode would need to end here. If it fails, that episode asks again.
        await verdict().catch(() => undefined);
        return fresh;
      });
      seen.push(observation);
      return observation;
    }

    return {
      first: await observe().catch((error: unknown) => close().then(() => Promise.reject(error))),
      async step(action) {
        actions.push(plain(action, seen.at(-1)!));
        return { observation: await observe(), over: false };
      },
      verdict,
      expert: async () => (await catchUp()).session.expert(),
      close,
    };
  };
}
