// A training step's line in `metrics.jsonl`.
import countBy from 'lodash/countBy.js';
import mapValues from 'lodash/mapValues.js';
import round from 'lodash/round.js';
import sumBy from 'lodash/sumBy.js';
import type { Policy } from '../model/policy/policy.js';
import type { Ending, EpisodeAdvantage, StepMetrics } from '../plugin/domain.js';
import type { Traffic } from '../tensor/backend/backend.js';
import { isZero } from './advantages.js';
import type { Collected } from './collect.js';
import type { Activity, EpisodeSource } from './episode-source.js';
import { meanTerms } from './figures.js';
import type { Learned } from './learn.js';
import { isScored } from './rewards.js';

/** The tokens that went through a policy, the bytes that crossed its bus, and the time that rollouts took. */
type Work = Policy['tokens'] & Traffic & Activity;
type Cost = Work & { readonly trainingSeconds: number; readonly stepSeconds: number; readonly overlaps: boolean };

/** All of it so far, less `earlier`. */
export function workOf(policy: Policy, { activity }: EpisodeSource, earlier?: Work): Work {
  const { requested, computed } = policy.tokens;
  const all = { requested, computed, toDevice: 0, fromDevice: 0, ...policy.traffic?.(), ...activity };
  return mapValues(all, (amount, key) => amount - (earlier?.[key as keyof Work] ?? 0));
}

function mean<T>(items: readonly T[], value: (item: T) => number): number | null {
  return items.length > 0 ? sumBy(items, value) / items.length : null;
}

/** Rewards and endings are those of all that was played, before any `batch` plugin chose or changed it. */
export function stepMetrics(
  { played, batch, ages }: Collected,
  advantages: readonly EpisodeAdvantage[],
  learned: Learned,
  lr: number,
  cost: Cost,
): StepMetrics {
  const { episodes } = played;
  const scored = episodes.filter(isScored);
  const endings = countBy(episodes, 'ending');
  const share = (ending: Ending): number => (endings[ending] ?? 0) / episodes.length;
  const groups = new Set(episodes.map((episode) => episode.group));
  const withSignal = new Set(batch.filter(({ excluded }, index) => !excluded && !isZero(advantages[index]!)).map(({ group }) => group));
  const applied = learned.updates.filter((update) => !update.skipped);
  // The gap is then training's doing, and no sign that the sampler is wrong.
  const isStale = ages.some((age) => age > 0);
  return {
    reward_mean: mean(scored, (episode) => episode.score.value),
    success_rate: mean(scored, (episode) => Number(episode.score.success)),
    reward_terms: meanTerms(scored.map(({ score }) => score)),
    loss: mean(applied, (update) => update.loss),
    grad_norm: mean(applied, (update) => update.gradNorm),
    lr,
    zero_advantage_fraction: [...groups].filter((group) => !withSignal.has(group)).length / groups.size,
    truncated_fraction: share('truncated'),
    unparseable_fraction: share('unparseable'),
    clip_fraction: 0,
    kl: null,
    entropy: null,
    ...learned.metrics,
    sampled_entropy: mean(scored.flatMap(({ turns }) => turns.flatMap(({ reply }) => reply.logprobs)), (logprob) => -logprob),
    logprob_gap: isStale ? null : learned.logprobGap,
    episodes: episodes.length,
    masked_episodes: episodes.length - scored.length,
    trained_episodes: batch.filter((episode) => !episode.excluded).length,
    replayed_episodes: batch.filter((episode) => episode.replayed).length,
    env_retries: played.retries,
    ...(played.byArrival && { batched_by_arrival: true }),
    endings,
    turns_mean: mean(scored, (episode) => episode.turns.length),
    samples: learned.samples,
    computed_samples: learned.computedSamples,
    reply_tokens: learned.replyTokens,
    optimizer_updates: applied.length,
    skipped_updates: learned.updates.length - applied.length,
    tokens_computed: cost.computed,
    tokens_saved: cost.requested - cost.computed,
    bytes_to_device: cost.toDevice,
    bytes_from_device: cost.fromDevice,
    env_seconds: round(played.envSeconds, 3),
    sampling_seconds: round(played.samplingSeconds, 3),
    training_seconds: round(cost.trainingSeconds, 3),
    step_seconds: round(cost.stepSeconds, 3),
    ...(cost.overlaps && {
      episode_ages: countBy(ages),
      stale_logprob_gap: isStale ? learned.logprobGap : null,
      trainer_idle_fraction: round(cost.waiting / cost.stepSeconds, 3),
      rollout_idle_fraction: round(Math.max(0, 1 - cost.playing / cost.stepSeconds), 3),
    }),
  };
}
