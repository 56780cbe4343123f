// Gathers the episodes of a training step: takes them from the source, scores them, and hands them through the `batch` plugins.
import groupBy from 'lodash/groupBy.js';
import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import { Random } from '../base/random.js';
import type { Episode, ScoredEpisode } from '../plugin/domain.js';
import type { Rollouts, Trainer } from '../plugin/trainer.js';
import { isZero, type Advantages } from './advantages.js';
import { soundDemonstrations } from './demonstrations.js';
import { reportReplies } from './diagnostics.js';
import type { EpisodeSource, Round } from './episode-source.js';
import { isScored, scoreEpisodes } from './rewards.js';

export interface Collected {
  /** All that was played in this step, with the reward's own scores, whatever became of it. */
  readonly played: Rollouts;
  /** What the `batch` plugins made of it. */
  readonly batch: readonly ScoredEpisode[];
  /** The `age` of each episode that was played. */
  readonly ages: readonly number[];
}

/**
 * Plays and scores the episodes of `step` (from 0), and hands rollouts through the `batch` plugins in order.
 * It calls `beforeChange` first if one of those keeps state.
 */
export async function collect(trainer: Trainer, source: EpisodeSource, step: number, beforeChange: () => void): Promise<Collected> {
  const { config, slots, stage } = trainer;
  const names = Object.keys(config.batch);
  const sampled = slots.objective.learnsFrom === 'rollouts';
  const rounds: Round[] = [];
  let asked = 0;

  /** A new round, as the first `count` plugins leave it: so what a plugin asks for comes to it as the step's own episodes did. */
  const playRound = async (count: number): Promise<ScoredEpisode[]> => {
    const round = asked++;
    const rollouts = await source.take(step, round);
    const episodes = await scoreEpisodes(trainer, rollouts.episodes);
    if (sampled) reportReplies(trainer, episodes, 'training');
    rounds[round] = { ...rollouts, episodes };
    if (round === 0 && slots.batch.some((plugin) => 'save' in plugin)) beforeChange();

    let batch = episodes.filter(isScored);
    for (const [index, plugin] of slots.batch.slice(0, count).entries()) {
      const random = new Random(config.seed, stage, 'batch', names[index]!, step, round);
      batch = [...(await plugin.revise(batch, { random, more: () => playRound(index) }))];
    }
    return batch;
  };

  const batch = await (sampled ? playRound(slots.batch.length) : soundDemonstrations(trainer, () => playRound(0)));
  source.playAhead();
  const total = (name: 'retries' | 'samplingSeconds' | 'envSeconds'): number => sumBy(rounds, name);
  const episodes = rounds.flatMap((round) => round.episodes);
  const seconds = { samplingSeconds: total('samplingSeconds'), envSeconds: total('envSeconds') };
  const played = { episodes, retries: total('retries'), byArrival: rounds.some(({ byArrival }) => byArrival), ...seconds };
  return { played, batch, ages: rounds.flatMap(({ episodes, age }) => episodes.map(() => age)) };
}

/** Each of the step's episodes once: as the batch holds it, or else as it was played. */
export function allEpisodes({ played, batch }: Pick<Collected, 'played' | 'batch'>): Episode[] {
  const inBatch = new Set(batch.map((episode) => episode.id));
  return sortBy([...batch, ...played.episodes.filter((episode) => !inBatch.has(episode.id))], 'group', 'rollout');
}

/** At most `most` of a step's episodes, in their order. Groups stay whole, and those that had an advantage come first. */
export function keptEpisodes(episodes: readonly Episode[], advantages: Advantages, most: number | null): Episode[] {
  const groups = sortBy(Object.values(groupBy(episodes, 'group')), (group) => group.every((each) => isZero(advantages.get(each) ?? 0)));
  const kept = new Set(groups.flat().slice(0, most ?? Infinity));
  return episodes.filter((episode) => kept.has(episode));
}
