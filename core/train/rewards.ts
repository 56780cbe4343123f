// Has the reward plugin score episodes, within its limits on concurrency and time. An episode that it cannot score is masked.
import { inspect } from 'node:util';
import type { RecipeConfig } from '../../schemas/options.js';
import { limiter, type Limiter } from '../base/concurrency.js';
import { Deadlines, untilAborted } from '../base/deadline.js';
import { CheckError, InputError, messageOf } from '../base/errors.js';
import type { Episode, Score, ScoredEpisode, Verdict } from '../plugin/domain.js';
import { checkedScore } from '../plugin/return-values.js';
import type { Reward } from '../plugin/slots.js';
import type { Trainer } from '../plugin/trainer.js';

export function isScored(episode: Episode): episode is ScoredEpisode {
  return 'score' in episode;
}

const DEFAULT_CONCURRENCY = 32;

/** Per reward, the calls that are under way. One that was given up cannot be stopped, so it keeps its place until it ends. */
const limiters = new WeakMap<Reward, Limiter>();

function limiterOf(reward: Reward, options: RecipeConfig['reward']): Limiter {
  const key: unknown = options.concurrency;
  // A plugin's own option of that name may have other values, such as 0 for no limit.
  const asked = typeof key === 'number' && key >= 1 ? key : undefined;
  const size = reward.concurrency ?? asked ?? DEFAULT_CONCURRENCY;
  if (typeof size !== 'number' || !(size >= 1)) {
    throw new InputError(`reward ${options.plugin}: its concurrency is ${inspect(size)}\n  make it a whole number from 1`);
  }
  if (!limiters.has(reward)) limiters.set(reward, limiter(Math.floor(Math.min(size, asked ?? size))));
  return limiters.get(reward)!;
}

/** Holds calls of `reward.score` to its limits on concurrency and time. `options` are those that chose it, with their `plugin`. */
export function limitedScoring(reward: Reward, options: RecipeConfig['reward'], { grpo }: RecipeConfig, signal: AbortSignal): Limiter {
  const [limit, deadlines] = [limiterOf(reward, options), new Deadlines()];
  return async (work) => {
    let wanted = true;
    const scoring = limit(() => (wanted ? work().finally(() => deadlines.answered()) : Promise.reject(new Error('it was given up'))));
    try {
      const ms = 1000 * (reward.timeLimit ?? grpo.env_timeout);
      return await deadlines.within(untilAborted(signal, () => scoring), ms, `reward ${options.plugin}`);
    } finally {
      wanted = false;
    }
  };
}

async function score(trainer: Trainer, episode: Episode, verdict: Verdict): Promise<Episode | ScoredEpisode> {
  let result: unknown;
  try {
    result = await trainer.slots.reward.score(episode, verdict, { warn: (topic, message) => trainer.warn(`reward ${topic}`, message) });
  } catch (error) {
    return { ...episode, error: `the reward threw: ${messageOf(error)}` };
  }
  const { value } = (result ?? {}) as Partial<Score>;
  if (typeof value === 'number' && !Number.isFinite(value)) return { ...episode, error: `the reward was ${value}` };
  try {
    const origin = { plugin: `the reward ${trainer.config.reward.plugin}` };
    return { ...episode, verdict, score: checkedScore(result, origin, episode.turns.length) };
  } catch (error) {
    return { ...episode, error: messageOf(error) };
  }
}

function scoreAll(trainer: Trainer, episodes: readonly Episode[]): Promise<Episode[]> {
  const { slots, config, signal } = trainer;
  const inTurn = limitedScoring(slots.reward, config.reward, config, signal);
  const inTime = async (episode: Episode): Promise<Episode> => {
    const { verdict } = episode;
    if (!verdict) return { ...episode, error: episode.error ?? 'the env gave no verdict' };
    try {
      return await inTurn(() => score(trainer, episode, verdict));
    } catch (error) {
      signal.throwIfAborted();
      return { ...episode, error: messageOf(error) };
    }
  };
  return Promise.all(episodes.map(inTime));
}

/** The episodes in order, each with a score, or masked with the reason as its `error`. Stops the run when too many are masked. */
export async function scoreEpisodes(trainer: Trainer, episodes: readonly Episode[]): Promise<Episode[]> {
  await trainer.slots.reward.prepare?.(episodes.filter((episode) => episode.verdict));
  const judged = await scoreAll(trainer, episodes);
  const masked = judged.filter((episode) => !isScored(episode));
  const [first] = masked;
  if (!first) return judged;

  const example = `task ${first.task.place ?? first.task.id}: ${first.error}`;
  const finding = `${masked.length} of ${judged.length} episodes could not be scored\n  ${example}`;
  const limit = trainer.config.grpo.max_masked_fraction;
  if (masked.length > limit * judged.length) {
    throw new CheckError(`${finding}\n  fix the env or the reward, or raise grpo.max_masked_fraction from ${limit}`);
  }
  trainer.warn('masked', `${finding}\n  such episodes are masked: they are not trained on, and count as failures in an evaluation`);
  return judged;
}
