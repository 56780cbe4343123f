// What the two frameworks' tables share: how a recipe spells an advantage, a clip, a schedule or a length penalty, and the way back.
import cloneDeep from 'lodash/cloneDeep.js';
import lora from '../../../schemas/lora/standard.schema.json' with { type: 'json' };
import type { CosineSchedulerOptions, RecipeConfig } from '../../../schemas/options.js';
import { mostSamples } from '../../train/batch.js';
import type { Foreign } from './foreign-config.js';
import type { Settings } from './table.js';

/** A clip that no ratio reaches, for a framework that cannot turn one off. verl caps the ratio at e^20. */
export const NEVER = 1e9;

/** The linear layers of a decoder's blocks. */
export const ALL_LINEAR: readonly string[] = lora.properties.target_modules.default;

export function episodesPerStep({ grpo }: RecipeConfig): number {
  return grpo.num_prompts_per_step * grpo.num_generations_per_prompt;
}

/** The largest divisor of `whole` that is at most `limit`. */
export function divisorUpTo(whole: number, limit: number): number {
  let divisor = Math.min(whole, limit);
  while (whole % divisor !== 0) divisor--;
  return divisor;
}

/** Both frameworks refuse an update that does not split evenly among the GPUs, and then into micro-batches. */
export function evenSplit({ backend, policy }: RecipeConfig, samples: number): { gpus: number; microBatch: number } {
  const gpus = divisorUpTo(samples, Number(backend.workers ?? 1));
  return { gpus, microBatch: divisorUpTo(samples / gpus, policy.train_micro_batch_size) };
}

/** Undefined for `auto`, which leaves the choice to the framework. */
export function unlessAuto<T>(value: T): T | undefined {
  return value === 'auto' ? undefined : value;
}

/** Both frameworks add 1e-6 to the deviation. */
export function readAdvantage(normalize: boolean, leaveOneOut: boolean): Settings {
  return {
    'advantage.plugin': 'grpo',
    'advantage.normalize': normalize,
    'advantage.leave_one_out': leaveOneOut,
    ...(normalize && { 'advantage.epsilon': 1e-6 }),
  };
}

export function readClipping(plugin: 'asymmetric' | 'gspo' | 'cispo', low: number, high: number, dual: number | null): Settings {
  const reached = dual !== null && dual < NEVER ? dual : null;
  if (plugin === 'asymmetric' && low >= 1 && high >= NEVER && reached === null) return { 'clipping.plugin': 'none' };
  const bounds = { 'clipping.plugin': plugin, 'clipping.low': Math.min(low, 1), 'clipping.high': high };
  return plugin === 'cispo' ? bounds : { ...bounds, 'clipping.dual': reached };
}

/** Undefined for a plugin that has no such bounds. */
export function clipBounds({ clipping }: RecipeConfig): { low: unknown; high: unknown; dual: unknown } | undefined {
  if (clipping.plugin === 'none') return { low: 1, high: NEVER, dual: null };
  const { plugin, epsilon, low = epsilon, high = epsilon, dual = null } = clipping;
  return ['asymmetric', 'symmetric', 'gspo', 'cispo'].includes(String(plugin)) ? { low, high, dual } : undefined;
}

/** The options of a member of the `batch` slot, if the recipe has it. */
export function batchOptions({ batch }: RecipeConfig, name: string): Readonly<Record<string, unknown>> | undefined {
  return Object.hasOwn(batch, name) ? ((batch[name] ?? {}) as Record<string, unknown>) : undefined;
}

/** The limit and the buffer of `overlong_shaping`, spelt out. */
export function shapingOf(config: RecipeConfig): { limit: number; buffer: number; penalty: unknown } | undefined {
  const options = batchOptions(config, 'overlong_shaping');
  if (!options) return undefined;
  const limit = Number(options.max_length ?? config.policy.generation.max_new_tokens);
  return { limit, buffer: Number(options.buffer ?? Math.ceil(limit / 5)), penalty: options.penalty };
}

export function readShaping(limit: number, buffer: number, penalty: number): Settings {
  return { 'batch.overlong_shaping': { max_length: limit, buffer, penalty } };
}

/** The sampler's correction, if it is one that caps weights. */
export function cappedWeights({ sampler, grpo }: RecipeConfig): { level: unknown; cap: unknown } | undefined {
  if (sampler.plugin === 'local' && grpo.async_grpo.enabled) return { level: 'token', cap: sampler.importance_cap };
  const isOn = sampler.plugin === 'openai' && sampler.importance_sampling !== 'none' && !sampler.importance_mask;
  return isOn ? { level: sampler.importance_sampling, cap: sampler.importance_cap } : undefined;
}

export const NO_GAP = 'a recipe samples from the model that it trains, so each weight is 1';
export const CORRECTION =
  'The original corrects for the gap between sampler and trainer. sampler=local has none; for a server, see sampler.importance_sampling.';

export function hasKl({ kl }: RecipeConfig): boolean {
  return ['k1', 'k2', 'k3'].includes(String(kl.plugin)) && kl.coef !== 0;
}

/** The frameworks let a reply's cap be the whole context. A prompt takes a token at least, so one less is the same cap. */
export function replyCap(cap: number, context: number | null): number {
  return context === null ? cap : Math.min(cap, context - 1);
}

/** A period that is the whole run is only its last step, which a recipe needs no period for. */
export function periodWithin(period: number, steps: number | null): number {
  return period <= 0 || period === steps ? 0 : period;
}

/** `part / whole`, without the last digits' rounding. */
export function shareOf(part: number, whole: number): number {
  return whole === 0 ? 0 : Number((part / whole).toPrecision(12));
}

export interface Schedule extends Partial<Omit<CosineSchedulerOptions, 'warmup_steps'>> {
  readonly plugin: 'constant' | 'cosine';
  readonly warmup_steps: unknown;
}

export function readSchedule({ plugin, warmup_steps, warmup_start, min_factor, decay_steps }: Schedule): Settings {
  return {
    'scheduler.plugin': plugin,
    ...(warmup_steps !== 0 && { 'scheduler.warmup_steps': warmup_steps, 'scheduler.warmup_start': warmup_start }),
    ...(plugin === 'cosine' && { 'scheduler.min_factor': min_factor, 'scheduler.decay_steps': decay_steps ?? null }),
  };
}

/** The keys of Megatron's schedule, which both frameworks pass on under their own names. */
export interface MegatronKeys {
  readonly style: string;
  readonly lr: string;
  readonly firstLr: string;
  readonly leastLr: string;
  /** The step at which the decay ends, the warm-up included. */
  readonly end: string;
}

export function readMegatronSchedule(theirs: Foreign, keys: MegatronKeys, warmup: unknown): Settings {
  const plugin = theirs.choice(keys.style, 'schedule', { constant: 'constant', cosine: 'cosine' } as const);
  const share = (key: string): number => shareOf(theirs.numberOrNull(key) ?? 0, theirs.number(keys.lr));
  const end = theirs.numberOrNull(keys.end);
  if (plugin === 'cosine' && end !== null && typeof warmup !== 'number') {
    theirs.refuse(keys.end, 'a decay to a fixed step after a warm-up of unknown length', 'null');
  }
  const decay_steps = end === null ? null : end - Number(warmup);
  return readSchedule({ plugin, warmup_steps: warmup, warmup_start: share(keys.firstLr), min_factor: share(keys.leastLr), decay_steps });
}

/** A config in which each "as elsewhere" is spelt out and each unused option is cleared: equal runs then have equal configs. */
export function spelledOut(config: RecipeConfig): RecipeConfig {
  const copy = cloneDeep(config);
  const { grpo, policy, loss, scheduler, checkpointing } = copy;
  const { generation } = policy;
  if ((policy.train_global_batch_size ?? 0) >= mostSamples(copy, copy.grpo.num_generations_per_prompt)) {
    policy.train_global_batch_size = null;
  }
  if (grpo.max_rollout_turns === 1) loss.sample_unit = 'episode';
  if (policy.train_global_batch_size === null) loss.normalize_over = 'update';
  generation.top_k ||= null;
  generation.val_max_new_tokens ??= generation.max_new_tokens;
  generation.val_temperature ??= generation.temperature;
  generation.val_top_p ??= generation.top_p;
  if (copy.clipping.plugin === 'symmetric') copy.clipping = { plugin: 'asymmetric', ...clipBounds(copy) };
  const shaping = shapingOf(copy);
  if (shaping) Object.assign(copy.batch.overlong_shaping as object, { max_length: shaping.limit, buffer: shaping.buffer });
  if (copy.kl.coef === 0) copy.kl = { plugin: 'none' };
  if (copy.advantage.normalize === false) delete copy.advantage.epsilon;
  if (scheduler.warmup_steps === 0) scheduler.warmup_start = null;
  if (scheduler.plugin === 'cosine') scheduler.decay_steps ??= grpo.max_num_steps - Number(scheduler.warmup_steps);
  if (grpo.val_at_end) grpo.val_period = periodWithin(grpo.val_period, grpo.max_num_steps);
  checkpointing.save_period = periodWithin(checkpointing.save_period, grpo.max_num_steps);
  if (checkpointing.keep_top_k === null) Object.assign(checkpointing, { metric_name: null, higher_is_better: true });
  return copy;
}
