import type { RecipeConfig } from '../../schemas/options.js';
import type { CheckContext } from '../plugin/define.js';
import { mostSamples } from './batch.js';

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
