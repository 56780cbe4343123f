import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import { Random } from '../random.js';
import { reportDemonstrations, reportReplies } from './findings.js';
import type { Rollouts } from './rollouts.js';
import { isScored, scoreEpisodes } from './scoring.js';
import type { EpisodeSource } from './source.js';
import type { Trainer } from './trainer.js';
import type { Episode, ScoredEpisode } from './types.js';

export interface Collected {
  /** All that was played in this step, with the reward's own scores, whatever became of it. */
  readonly played: Rollouts;
  /** What the `batch` plugins made of it. */
  readonly batch: readonly ScoredEpisode[];
}

/**
 * Plays and scores the episodes of `step` (from 0), and hands rollouts through the `batch` plugins in order.
 * It calls `beforeChange` first if one of those keeps state.
 */
export async function collect(trainer: Trainer, source: EpisodeSource, step: number, beforeChange: () => void): Promise<Collected> {
  const { config, slots, stage } = trainer;
  const names = Object.keys(config.batch);
  const sampled = slots.objective.learnsFrom === 'rollouts';
  const rounds: Rollouts[] = [];
  let asked = 0;

  /** A new round, as the first `count` plugins leave it: so what a plugin asks for comes to it as the step's own episodes did. */
  const playRound = async (count: number): Promise<ScoredEpisode[]> => {
    const round = asked++;
    const rollouts = await source.take(step, round);
    const episodes = await scoreEpisodes(trainer, rollouts.episodes);
    if (sampled) reportReplies(trainer, episodes, 'training');
    else reportDemonstrations(trainer, episodes);
    rounds[round] = { ...rollouts, episodes };
    if (round === 0 && slots.batch.some((plugin) => 'save' in plugin)) beforeChange();

    let batch = episodes.filter(isScored);
    for (const [index, plugin] of slots.batch.slice(0, count).entries()) {
      const random = new Random(config.seed, stage, 'batch', names[index]!, step, round);
      batch = [...(await plugin.revise(batch, { random, more: () => playRound(index) }))];
    }
    return batch;
  };

  const batch = await playRound(sampled ? slots.batch.length : 0);
  const total = (name: Exclude<keyof Rollouts, 'episodes'>): number => sumBy(rounds, name);
  const episodes = rounds.flatMap((round) => round.episodes);
  const played = { episodes, retries: total('retries'), samplingSeconds: total('samplingSeconds'), envSeconds: total('envSeconds') };
  return { played, batch };
}

/** Each of the step's episodes once: as the batch holds it, or else as it was played. A revised episode keeps its `turns`. */
export function allEpisodes({ played, batch }: Collected): Episode[] {
  const inBatch = new Set(batch.map((episode) => episode.turns));
  return sortBy([...batch, ...played.episodes.filter((episode) => !inBatch.has(episode.turns))], 'group', 'rollout');
}
