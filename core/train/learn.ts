// The learning half of a step: its samples' log-probabilities under frozen and old weights, then each update's gradient and step.
import sumBy from 'lodash/sumBy.js';
import type { RecipeConfig } from '../../schemas/options.js';
import type { PassSettings, Policy, TrainSequence, UpdateResult } from '../model/policy/policy.js';
import type { Objective } from '../model/policy/training.js';
import type { EpisodeAdvantage } from '../plugin/domain.js';
import type { Sampler } from '../plugin/slots.js';
import type { Trainer } from '../plugin/trainer.js';
import { hasAdvantage, samplesOf, splitIntoUpdates, type Sample, type Trajectory, type WeightedSample } from './batch.js';
import { generationSettings } from './generation.js';

export interface Learner {
  readonly config: RecipeConfig;
  readonly policy: Policy;
  readonly teacher?: Trainer['teacher'];
  readonly objective: Objective;
  readonly sampler?: Pick<Sampler, 'renormalizes'>;
  readonly signal?: AbortSignal;
  readonly step?: number;
}

export interface Update extends UpdateResult {
  readonly loss: number;
}

export interface Learned {
  readonly samples: number;
  /** Those with a gradient. The rest count in the weights, but never reach the model. */
  readonly computedSamples: number;
  readonly replyTokens: number;
  readonly updates: readonly Update[];
  /** The mean of each of the objective's metrics over all reply tokens and passes. A token that was not computed counts as 0. */
  readonly metrics: Readonly<Record<string, number>>;
  /** Mean |sampler's − trainer's| log-probability, both of the weights that sampled. Null where there is nothing to compare. */
  readonly logprobGap: number | null;
}

interface Row extends TrainSequence {
  oldLogprobs?: ArrayLike<number>;
  refLogprobs?: ArrayLike<number>;
  teacherLogprobs?: ArrayLike<number>;
  samplerLogprobs?: readonly number[];
}

function rowsOf({ turns, weight, replayed }: WeightedSample, sample: number): Row[] {
  return turns.map(({ prompt, reply, advantage }) => {
    // What older weights gave a replayed reply says nothing about the sampler.
    const samplerLogprobs = replayed || reply.logprobs.length === 0 ? undefined : reply.logprobs;
    return { prompt, reply: reply.tokens, weight, advantage, sample, samplerLogprobs };
  });
}

/**
 * log p = log(p / kept) + log kept. Without it each importance weight would be `kept` and not 1, and a sample's their product.
 * The policy's own `kept` stands for the sampler's, so what is left of a weight is the ratio of the two truncated distributions.
 */
async function undoRenormalizing(config: RecipeConfig, policy: Policy, rows: readonly Row[], pass: PassSettings): Promise<void> {
  const { temperature, topK, topP } = generationSettings(config, 'training');
  const reported = rows.filter(({ samplerLogprobs }) => samplerLogprobs);
  if (temperature === 0 || (topK === 0 && topP === 1) || reported.length === 0) return;
  const masses = await policy.logKeptMass(reported, { topK, topP }, pass);
  reported.forEach((row, index) => (row.samplerLogprobs = row.samplerLogprobs!.map((logprob, at) => logprob + masses[index]![at]!)));
}

function logprobGap(rows: readonly Row[]): number | null {
  const gaps = rows.flatMap(({ samplerLogprobs = [], oldLogprobs }) => samplerLogprobs.map((value, at) => value - oldLogprobs![at]!));
  return gaps.length > 0 ? sumBy(gaps, Math.abs) / gaps.length : null;
}

/** From episodes and their advantages to new weights: all the optimizer updates of one step. */
export async function learn(
  { config, policy, teacher, objective, sampler, signal, step = 0 }: Learner,
  episodes: readonly Trajectory[],
  advantages: readonly EpisodeAdvantage[],
  lrFactor: number,
): Promise<Learned> {
  const sampled = objective.learnsFrom === 'rollouts';
  const pass = { temperature: sampled ? config.policy.generation.temperature : 1, microBatchSize: config.policy.train_micro_batch_size };
  const hasGradient = (sample: Sample): boolean => objective.learnsAtZeroAdvantage || hasAdvantage(sample);
  const samples = samplesOf(episodes, advantages, config);
  const batches = splitIntoUpdates(samples, config).map((update) => update.filter(hasGradient).flatMap(rowsOf));
  const rows = batches.flat();

  const fill = async (some: Row[], field: 'refLogprobs' | 'oldLogprobs', weights: 'reference' | 'current'): Promise<void> => {
    if (some.length > 0) (await policy.logprobs(some, weights, pass)).forEach((logprobs, index) => (some[index]![field] = logprobs));
  };
  if (objective.usesReference) await fill(rows, 'refLogprobs', 'reference');
  if (teacher && rows.length > 0) (await teacher.logprobs(rows, pass)).forEach((values, index) => (rows[index]!.teacherLogprobs = values));
  if (sampled) {
    if (sampler?.renormalizes?.()) await undoRenormalizing(config, policy, rows, pass);
    // The first update runs on the weights that sampled, so its own forward pass gives its old log-probabilities.
    await fill(batches.slice(policy.hasDropout ? 0 : 1).flat(), 'oldLogprobs', 'current');
  }

  const updates: Update[] = [];
  const sums: Record<string, number> = {};
  for (const batch of Array.from({ length: config.grpo.num_passes }, () => batches).flat()) {
    signal?.throwIfAborted();
    const dropoutKey = [config.seed, step, updates.length];
    const { loss, sequences } = batch.length > 0 ? await policy.accumulate(batch, { ...pass, dropoutKey }) : { loss: 0, sequences: [] };
    sequences.forEach(({ logprobs, metrics }, index) => {
      if (sampled) batch[index]!.oldLogprobs ??= logprobs;
      for (const [name, values] of Object.entries(metrics)) sums[name] = values.reduce((sum, value) => sum + value, sums[name] ?? 0);
    });
    // A batch with no gradient still steps the optimizer, as it would if its zeros had been computed.
    updates.push({ loss, ...(await policy.update({ lrFactor, maxGradNorm: config.policy.max_grad_norm })) });
  }

  const replyTokens = sumBy(samples, (sample) => sample.tokens);
  return {
    samples: samples.length,
    computedSamples: samples.filter(hasGradient).length,
    replyTokens,
    updates,
    metrics: Object.fromEntries(Object.entries(sums).map(([name, sum]) => [name, sum / (replyTokens * config.grpo.num_passes)])),
    logprobGap: sampled ? logprobGap(rows) : null,
  };
}
