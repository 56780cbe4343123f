import { CheckError, messageOf } from '../errors.js';
import type { Reward } from '../plugin/slots.js';
import type { Trainer } from './trainer.js';
import type { Episode, ScoredEpisode } from './types.js';

export function isScored(episode: Episode): episode is ScoredEpisode {
  return 'score' in episode;
}

/** The episode with a new reward. The change is recorded as the term `name`. */
export function adjusted(episode: ScoredEpisode, name: string, value: number): ScoredEpisode {
  const { score } = episode;
  const formula = score.formula && { formula: `(${score.formula}) + ${name}` };
  return { ...episode, score: { ...score, value, terms: { ...score.terms, [name]: value - score.value }, ...formula } };
}

async function score(reward: Reward, episode: Episode): Promise<Episode | ScoredEpisode> {
  const { verdict } = episode;
  if (!verdict) return { ...episode, error: episode.error ?? 'the env gave no verdict' };
  try {
    const result = await reward.score(episode, verdict);
    if (!Number.isFinite(result?.value)) return { ...episode, error: `the reward was ${result?.value}` };
    return { ...episode, verdict, score: result };
  } catch (error) {
    return { ...episode, error: `the reward threw: ${messageOf(error)}` };
  }
}

/** The episodes in order, each with a score, or masked with the reason as its `error`. Stops the run when too many are masked. */
export async function scoreEpisodes(trainer: Trainer, episodes: readonly Episode[]): Promise<Episode[]> {
  await trainer.slots.reward.prepare?.(episodes.filter((episode) => episode.verdict));
  const judged = await Promise.all(episodes.map((episode) => score(trainer.slots.reward, episode)));
  const masked = judged.filter((episode) => !isScored(episode));
  const [first] = masked;
  if (!first) return judged;

  const example = `task ${first.task.place ?? first.task.id}: ${first.error}`;
  const finding = `${masked.length} of ${judged.length} episodes could not be scored\n  ${example}`;
  const limit = trainer.config.grpo.max_masked_fraction;
  if (masked.length > limit * judged.length) {
    throw new CheckError(`${finding}\n  fix the env or the reward, or raise grpo.max_masked_fraction from ${limit}`);
  }
  trainer.warn('masked', `${finding}\n  such episodes are masked: they are neither trained on nor counted as failures`);
  return judged;
}
