import { isDeepStrictEqual } from 'node:util';
import { RecipeError, type Action, type EnvSession, type Observation, type Task } from 'recipe-rl';
import { markNumbers } from 'recipe-rl/env';
import type { MiniwobOptions } from 'recipe-rl/schemas';
import type { Listing, Move } from './replay.js';
import type { TaskPage } from './task-page.js';

/** The most sequences of moves that the expert tries at one depth. */
const SEARCH_LIMIT = 5000;

/** A click on each element, and with `typing` each text that the instruction quotes in each field. */
function movesOn({ instruction, elements }: Listing, typing: boolean): Move[] {
  const quoted = typing ? [...instruction.matchAll(/"([^"]+)"/g)].map(([, text]) => text!) : [];
  const fields = elements.filter(({ value }) => value !== undefined);
  return [...elements.map(({ id }) => ({ element: id })), ...fields.flatMap(({ id }) => quoted.map((text) => ({ element: id, text })))];
}

export async function openSession(page: TaskPage, task: Task, { marks, typing }: MiniwobOptions): Promise<EnvSession> {
  const seed = (task.data as { readonly seed?: unknown } | null)?.seed;
  if (typeof seed !== 'number') throw new RecipeError(`task ${task.id} has no page seed: its data must be {seed: <number>}`);

  let moves: readonly Move[] = [];
  let state = await page.play({ seed, moves });
  const { first } = state;
  if (first.elements.length === 0) throw new RecipeError(`${task.template} shows nothing to click at seed ${seed}`);

  /** What the agent calls each element of the present listing. */
  const ids = (): number[] => (marks ? markNumbers(state.last.elements.length, task.id) : state.last.elements.map(({ id }) => id));

  async function observe(): Promise<Observation> {
    if (!marks) return state.last;
    const [{ instruction, elements }, numbers] = [state.last, ids()];
    const listing = { instruction, elements: elements.map((element, index) => ({ ...element, id: numbers[index]! })) };
    // A page whose episode is over shows only its cover.
    return state.over ? listing : { ...listing, screenshot: await page.screenshot({ seed: seed as number, moves }, numbers) };
  }

  function moveOf(action: Action): Move {
    if (action.type === 'click') return { element: ids().indexOf(action.element) + 1 };
    if (action.type !== 'type' || !typing) {
      throw new RecipeError(`miniwob takes only clicks${typing ? ' and typing' : ''}, not ${action.type}`);
    }
    if (action.element === undefined) throw new RecipeError('miniwob types only into an element that the action names');
    return { element: ids().indexOf(action.element) + 1, text: action.text };
  }

  function actionOf({ element: place, text }: Move): Action {
    const element = ids()[place - 1]!;
    return text === undefined ? { type: 'click', element } : { type: 'type', element, text };
  }

  return {
    first: await observe(),

    async step(action) {
      moves = [...moves, moveOf(action)];
      state = await page.play({ seed, moves });
      if (!isDeepStrictEqual(state.first, first)) throw new RecipeError(`${task.template} gave two different problems for seed ${seed}`);
      return { observation: await observe(), over: state.over };
    },

    verdict: () => Promise.resolve({ goal: state.success, progress: state.success ? 1 : 0, sideEffects: [] }),

    /** The first move of a shortest win, found by trying sequences on the page itself; so it needs to know no task. */
    async expert() {
      let open: { readonly path: readonly Move[]; readonly listing: Listing }[] = [{ path: moves, listing: state.last }];
      for (let depth = moves.length; depth < task.maxSteps; depth++) {
        const paths = open.flatMap(({ path, listing }) => movesOn(listing, typing).map((move) => [...path, move]));
        if (paths.length > SEARCH_LIMIT) throw new RecipeError(`${task.template} takes too many clicks to search for a demonstration`);
        const outcomes = await Promise.all(paths.map((path) => page.play({ seed, moves: path })));
        const win = paths[outcomes.findIndex(({ success }) => success)];
        if (win) return actionOf(win[moves.length]!);
        open = outcomes.flatMap(({ over, last }, i) => (over ? [] : [{ path: paths[i]!, listing: last }]));
      }
      const hint = typing ? 'env.max_clicks' : 'env.max_clicks and env.typing';
      throw new RecipeError(`no ${task.maxSteps} click(s) solve ${task.template} at seed ${seed}; see ${hint}`);
    },
  };
}
