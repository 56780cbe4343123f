import { isDeepStrictEqual } from 'node:util';
import { RecipeError } from '../../../core/errors.js';
import type { EnvSession } from '../../../core/plugin/slots.js';
import type { Task } from '../../../core/train/types.js';
import type { Player } from './player.js';
import type { Listing } from './replay.js';

/** The most click sequences that the expert tries at one depth. */
const SEARCH_LIMIT = 5000;

export async function openSession(player: Player, task: Task): Promise<EnvSession> {
  const seed = (task.data as { readonly seed?: unknown } | null)?.seed;
  if (typeof seed !== 'number') throw new RecipeError(`task ${task.id} has no page seed: its data must be {seed: <number>}`);

  let clicks: readonly number[] = [];
  let state = await player.play({ seed, clicks });
  const { first } = state;
  if (first.elements.length === 0) throw new RecipeError(`${task.template} shows nothing to click at seed ${seed}`);

  return {
    first,

    async step(action) {
      if (action.type !== 'click') throw new RecipeError(`miniwob takes only clicks, not ${action.type}`);
      clicks = [...clicks, action.element];
      state = await player.play({ seed, clicks });
      if (!isDeepStrictEqual(state.first, first)) throw new RecipeError(`${task.template} gave two different problems for seed ${seed}`);
      return { observation: state.last, over: state.over };
    },

    verdict: () => Promise.resolve({ goal: state.success, progress: state.success ? 1 : 0, sideEffects: [] }),

    /** The first click of a shortest win, found by trying sequences on the page itself; so it needs to know no task. */
    async expert() {
      let open: { readonly path: readonly number[]; readonly listing: Listing }[] = [{ path: clicks, listing: state.last }];
      for (let depth = clicks.length; depth < task.maxSteps; depth++) {
        const paths = open.flatMap(({ path, listing }) => listing.elements.map(({ id }) => [...path, id]));
        if (paths.length > SEARCH_LIMIT) throw new RecipeError(`${task.template} takes too many clicks to search for a demonstration`);
        const outcomes = await Promise.all(paths.map((path) => player.play({ seed, clicks: path })));
        const win = paths[outcomes.findIndex(({ success }) => success)];
        if (win) return { type: 'click', element: win[clicks.length]! };
        open = outcomes.flatMap(({ over, last }, i) => (over ? [] : [{ path: paths[i]!, listing: last }]));
      }
      throw new RecipeError(`no ${task.maxSteps} click(s) solve ${task.template} at seed ${seed}; see env.max_clicks`);
    },
  };
}
