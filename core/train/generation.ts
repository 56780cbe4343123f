import type { RecipeConfig } from '../../schemas/options.js';
import type { GenerationSettings } from '../model/policy/policy.js';

export type Purpose = 'training' | 'evaluation';

export function generationSettings(config: RecipeConfig, purpose: Purpose): GenerationSettings {
  const { generation } = config.policy;
  const held = purpose === 'evaluation' ? generation : undefined;
  return {
    maxNewTokens: held?.val_max_new_tokens ?? generation.max_new_tokens,
    temperature: held?.val_temperature ?? generation.temperature,
    topP: held?.val_top_p ?? generation.top_p,
    topK: generation.top_k ?? 0,
    stopStrings: generation.stop_strings ?? [],
    batchSize: config.policy.generation_batch_size ?? undefined,
  };
}

export function secondsSince(start: number): number {
  return (performance.now() - start) / 1000;
}
