// From a step's episodes to its optimizer updates: episodes become samples, samples are cut into updates, and each gets the weight that
// `loss.aggregation` gives its tokens. The weights are fixed here, so the gradient does not depend on micro-batches or workers.
import chunk from 'lodash/chunk.js';
import countBy from 'lodash/countBy.js';
import sumBy from 'lodash/sumBy.js';
import type { RecipeConfig } from '../../schemas/options.js';
import type { EpisodeAdvantage, ScoredEpisode, Task, Turn, TurnAdvantage } from '../plugin/domain.js';
import { advantageAt, isZero } from './advantages.js';

type TurnTokens = Pick<Turn, 'prompt' | 'reply'>;

/** What the protocol counts: one turn, or all the turns of an episode. */
export interface Sample {
  readonly turns: readonly (TurnTokens & { readonly advantage: TurnAdvantage })[];
  /** The place of its episode in the batch. */
  readonly episode: number;
  /** In its replies. */
  readonly tokens: number;
  readonly replayed?: boolean;
}

/** All that learning needs of an episode. */
export type Trajectory = { readonly turns: readonly TurnTokens[] } & Pick<ScoredEpisode, 'excluded' | 'replayed'>;

export interface WeightedSample extends Sample {
  /** Of each of its tokens in the update's loss. */
  readonly weight: number;
}

export type Range = readonly [least: number, most: number];

/** What a step will hold, known before any episode is played. */
export interface BatchPlan {
  readonly episodes: number;
  readonly samples: Range;
  readonly updates: Range;
}

export function hasAdvantage({ turns }: Sample): boolean {
  return !isZero(turns.map(({ advantage }) => advantage));
}

export function samplesOf(episodes: readonly Trajectory[], advantages: readonly EpisodeAdvantage[], config: RecipeConfig): Sample[] {
  const samples = episodes.flatMap(({ turns: all, excluded, replayed }, index) => {
    if (excluded) return [];
    const shared = { episode: index, ...(replayed && { replayed }) };
    const credited = all.map(({ prompt, reply }, turn) => ({ prompt, reply, advantage: advantageAt(advantages[index]!, turn) }));
    const replied = credited.filter((turn) => turn.reply.tokens.length > 0);
    const units = chunk(replied, config.loss.sample_unit === 'turn' ? 1 : replied.length);
    return units.map((turns) => ({ ...shared, turns, tokens: sumBy(turns, (turn) => turn.reply.tokens.length) }));
  });
  return config.loss.drop_zero_advantage ? samples.filter(hasAdvantage) : samples;
}

/** Weights each sample's tokens; N, Σn, E and T are counted over `counted`. */
function weigh(samples: readonly Sample[], counted: readonly Sample[], config: RecipeConfig): WeightedSample[] {
  const total = sumBy(counted, (sample) => sample.tokens);
  const turnsOf = countBy(counted.flatMap(({ episode, turns }) => turns.map(() => episode)));
  const episodes = Object.keys(turnsOf).length;
  const divisor = (sample: Sample): number => {
    switch (config.loss.aggregation) {
      case 'token-mean':
        return total;
      case 'seq-mean-token-mean':
        return counted.length * sample.tokens;
      case 'seq-mean-token-sum':
        return counted.length;
      case 'constant-normalized':
        return counted.length * config.policy.generation.max_new_tokens;
      case 'episode-mean-turn-mean-token-sum':
        return episodes * turnsOf[sample.episode]!;
    }
  };
  return samples.map((sample) => ({ ...sample, weight: 1 / divisor(sample) }));
}

/** The updates of one pass. Samples keep their order, so a group's shared prompts stay in one update where they fit. */
export function splitIntoUpdates(samples: readonly Sample[], config: RecipeConfig): WeightedSample[][] {
  const updates = chunk(samples, config.policy.train_global_batch_size ?? samples.length);
  return updates.map((update) => weigh(update, config.loss.normalize_over === 'update' ? update : samples, config));
}

/** The most samples in a step whose tasks allow up to `maxSteps` turns. It is infinite when nothing bounds the turns. */
export function mostSamples({ grpo, loss }: RecipeConfig, rolloutsPerTask: number, maxSteps = Infinity): number {
  const turns = Math.min(maxSteps, grpo.max_rollout_turns ?? Infinity);
  return grpo.num_prompts_per_step * rolloutsPerTask * (loss.sample_unit === 'turn' ? turns : 1);
}

export function planBatch(config: RecipeConfig, tasks: readonly Task[], rolloutsPerTask: number): BatchPlan {
  const { grpo, policy } = config;
  const episodes = grpo.num_prompts_per_step * rolloutsPerTask;
  const most = mostSamples(config, rolloutsPerTask, tasks.reduce((longest, task) => Math.max(longest, task.maxSteps), 1));
  const updates = (samples: number): number => Math.ceil(samples / (policy.train_global_batch_size ?? samples)) * grpo.num_passes;
  return { episodes, samples: [episodes, most], updates: [updates(episodes), updates(most)] };
}
