import type { RecipeConfig } from '../../schemas/options.js';
import type { GenerationSettings, Policy } from '../model/policy/policy.js';
import type { BuiltSlots } from '../plugin/graph.js';
import type { Assignment } from './episode.js';
import type { Actor, Rollouts } from './rollouts.js';

/** What one stage trains with: its config, its started plugins and its loaded policy. */
export interface Trainer {
  readonly stage: string;
  readonly config: RecipeConfig;
  readonly slots: BuiltSlots;
  readonly policy: Policy;
  /** Where the order of tasks takes up an earlier stage's: the stage that keyed it, and how many tasks have been drawn from it. */
  readonly order?: { readonly stage: string; readonly drawn: number };
  /** Where episodes are played, if not here. */
  readonly play?: (assignments: readonly Assignment[], player: Actor, onProgress?: (finished: number) => void) => Promise<Rollouts>;
  /** Once it aborts, work stops at the next turn or update. */
  readonly signal: AbortSignal;
  warn(topic: string, message: string): void;
}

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
