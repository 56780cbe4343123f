// What the clipping plugins and the GRPO objective share: PPO's surrogate, and the check that its ratio can ever differ from 1.
import { maximum, minimum, where, type CheckContext, type Tensor } from 'recipe-rl';
import { mostSamples } from 'recipe-rl/experimental';
import type { AsymmetricOptions, RecipeConfig } from 'recipe-rl/schemas';

/** min(ρA, clip(ρ, 1 − low, 1 + high)·A), and no less than dual·A where A < 0. */
export function clippedSurrogate(ratio: Tensor, advantage: Tensor, { low, high, dual }: AsymmetricOptions): Tensor {
  const surrogate = minimum(ratio.mul(advantage), ratio.clip(1 - low, 1 + high).mul(advantage));
  return dual === null ? surrogate : where(advantage.less(0), maximum(surrogate, advantage.mul(dual)), surrogate);
}

/** 1 where a ≠ b, else 0. */
export function differs(a: Tensor, b: Tensor): Tensor {
  return a.less(b).toFloat().add(a.greater(b).toFloat());
}

/** The keys that decide how many optimizer updates follow a rollout. */
export const UPDATE_KEYS: readonly string[] = [
  'policy.train_global_batch_size',
  'grpo.num_passes',
  'grpo.num_prompts_per_step',
  'grpo.num_generations_per_prompt',
  'grpo.max_rollout_turns',
  'loss.sample_unit',
];

export const ONE_UPDATE = 'with one update per rollout every ratio is 1; see policy.train_global_batch_size and grpo.num_passes';

/** True when the config alone shows that the weights which train are always those that sampled, with no dropout. */
export function updatesOncePerRollout(config: RecipeConfig): boolean {
  if (config.lora.dropout) return false;
  const size = config.policy.train_global_batch_size;
  return config.grpo.num_passes === 1 && (size === null || size >= mostSamples(config, config.grpo.num_generations_per_prompt));
}

/** The rule that every clipping shares. */
export function checkClipping(_options: unknown, { config, key, noEffect }: CheckContext): void {
  if (updatesOncePerRollout(config)) noEffect([key], UPDATE_KEYS, ONE_UPDATE);
}
