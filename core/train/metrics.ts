import sumBy from 'lodash/sumBy.js';
import type { Policy } from '../policy/types.js';
import { countEndings } from './evaluation.js';
import type { Learned } from './learn.js';
import type { Rollouts } from './rollouts.js';
import type { Ending, ScoredEpisode } from './types.js';

/** What happened in one training step. */
export interface StepFacts {
  readonly rollouts: Rollouts;
  readonly scored: readonly ScoredEpisode[];
  readonly advantages: readonly number[];
  readonly learned: Learned;
  readonly lr: number;
  readonly tokens: Policy['tokens'];
  readonly trainingSeconds: number;
  readonly stepSeconds: number;
}

/** A step's line in `metrics.jsonl`. Null means that it was not measured. Only the `*_seconds` fields vary between equal runs. */
export interface StepMetrics {
  readonly reward_mean: number | null;
  readonly success_rate: number | null;
  readonly loss: number | null;
  readonly grad_norm: number | null;
  readonly optimizer_updates: number;
  readonly [name: string]: unknown;
}

function mean<T>(items: readonly T[], value: (item: T) => number): number | null {
  return items.length > 0 ? sumBy(items, value) / items.length : null;
}

function milliseconds(seconds: number): number {
  return Math.round(seconds * 1000) / 1000;
}

export function stepMetrics({ rollouts, scored, advantages, learned, lr, tokens, trainingSeconds, stepSeconds }: StepFacts): StepMetrics {
  const { episodes } = rollouts;
  const endings = countEndings(episodes);
  const share = (ending: Ending): number => (endings[ending] ?? 0) / episodes.length;
  const groups = new Set(episodes.map((episode) => episode.group));
  const groupsWithSignal = new Set(scored.filter((_, index) => advantages[index] !== 0).map((episode) => episode.group));
  const applied = learned.updates.filter((update) => !update.skipped);
  return {
    reward_mean: mean(scored, (episode) => episode.score.value),
    success_rate: mean(scored, (episode) => Number(episode.score.success)),
    loss: mean(applied, (update) => update.loss),
    grad_norm: mean(applied, (update) => update.gradNorm),
    lr,
    zero_advantage_fraction: (groups.size - groupsWithSignal.size) / groups.size,
    truncated_fraction: share('truncated'),
    unparseable_fraction: share('unparseable'),
    clip_fraction: 0,
    kl: null,
    entropy: null,
    ...learned.metrics,
    logprob_gap: learned.logprobGap,
    episodes: episodes.length,
    masked_episodes: episodes.length - scored.length,
    env_retries: rollouts.retries,
    endings,
    turns_mean: mean(scored, (episode) => episode.turns.length),
    samples: learned.samples,
    computed_samples: learned.computedSamples,
    reply_tokens: learned.replyTokens,
    optimizer_updates: applied.length,
    skipped_updates: learned.updates.length - applied.length,
    tokens_computed: tokens.computed,
    tokens_saved: tokens.requested - tokens.computed,
    env_seconds: milliseconds(rollouts.envSeconds),
    sampling_seconds: milliseconds(rollouts.samplingSeconds),
    training_seconds: milliseconds(trainingSeconds),
    step_seconds: milliseconds(stepSeconds),
  };
}
