import groupBy from 'lodash/groupBy.js';
import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import { CheckError } from '../errors.js';
import { Random } from '../random.js';
import { failedDemonstrationText, isFailedDemonstration, reportReplies } from './findings.js';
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

/** The failed demonstrations, with no sound one among them, that stop a stage. */
const HOPELESS = 64;

/** Those that failed are `excluded`. While all have, further rounds are played, so that a small step does not stop a stage by chance. */
async function demonstrations(trainer: Trainer, playRound: () => Promise<ScoredEpisode[]>): Promise<ScoredEpisode[]> {
  const batch: ScoredEpisode[] = [];
  for (;;) {
    const tried = new Set(batch.map(({ task }) => task.id));
    const round = await playRound();
    batch.push(...round.map((episode) => (isFailedDemonstration(trainer, episode) ? { ...episode, excluded: true } : episode)));
    const failed = batch.filter(({ excluded }) => excluded);
    if (!failed[0]) return batch;
    const example = failedDemonstrationText(failed[0]);
    if (failed.length < batch.length) {
      const finding = `${failed.length} of a step's ${batch.length} demonstrations failed, and are left out`;
      trainer.warn('demonstration', `${finding}; trained_episodes in metrics.jsonl counts the rest\n  ${example}`);
      return batch;
    }
    if (batch.length >= HOPELESS || round.every(({ task }) => tried.has(task.id))) {
      const finding = `all ${batch.length} demonstrations that env ${trainer.config.env.plugin} gave for a step failed`;
      throw new CheckError(`${finding}, so there is nothing to train on\n  ${example}`);
    }
  }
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
    rounds[round] = { ...rollouts, episodes };
    if (round === 0 && slots.batch.some((plugin) => 'save' in plugin)) beforeChange();

    let batch = episodes.filter(isScored);
    for (const [index, plugin] of slots.batch.slice(0, count).entries()) {
      const random = new Random(config.seed, stage, 'batch', names[index]!, step, round);
      batch = [...(await plugin.revise(batch, { random, more: () => playRound(index) }))];
    }
    return batch;
  };

  const batch = await (sampled ? playRound(slots.batch.length) : demonstrations(trainer, () => playRound(0)));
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

/** At most `most` of a step's episodes, in their order. Groups stay whole, and those that had an advantage come first. */
export function keptEpisodes(episodes: readonly Episode[], advantages: ReadonlyMap<Episode, number>, most: number | null): Episode[] {
  const groups = sortBy(Object.values(groupBy(episodes, 'group')), (group) => !group.some((episode) => advantages.get(episode)));
  const kept = new Set(groups.flat().slice(0, most ?? Infinity));
  return episodes.filter((episode) => kept.has(episode));
}
