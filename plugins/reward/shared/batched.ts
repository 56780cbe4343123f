// A reward that does its work on a whole batch, in `prepare`, and only hands the results out in `score`.
import type { Episode, Reward, Score, ScoreContext } from 'recipe-rl';

/** An error masks its episode. */
export type Outcome = Score | Error;
export type BatchScorer = (episodes: readonly Episode[], warn: ScoreContext['warn']) => Promise<ReadonlyMap<Episode, Outcome>>;

/** `scoreAll` keeps its own limits on time and concurrency. What it throws ends the run. */
export function scoredInBatches(scoreAll: BatchScorer): Required<Reward> {
  const outcomes = new WeakMap<Episode, Outcome>();
  const warnings = new Map<string, string>();
  async function prepare(episodes: readonly Episode[]): Promise<void> {
    if (episodes.length === 0) return;
    for (const entry of await scoreAll(episodes, (topic, message) => warnings.set(topic, message))) outcomes.set(...entry);
  }
  return {
    concurrency: Infinity,
    timeLimit: Infinity,
    prepare,
    async score(episode, _verdict, context) {
      // A plugin that wraps this one need not pass `prepare` on.
      if (!outcomes.has(episode)) await prepare([episode]);
      for (const [topic, message] of warnings) context?.warn(topic, message);
      warnings.clear();
      const outcome = outcomes.get(episode)!;
      if (outcome instanceof Error) throw outcome;
      return outcome;
    },
  };
}
