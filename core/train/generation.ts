// A stage's sampling settings, and its token budget. The prompts, the recipe's checks and the memory plan all take the budget from here.
import type { RecipeConfig } from '../../schemas/options.js';
import type { GenerationSettings } from '../model/policy/policy.js';

export type Purpose = 'training' | 'evaluation';

export function generationSettings(config: RecipeConfig, purpose: Purpose): GenerationSettings {
  const { generation } = config.policy;
  const own = purpose === 'evaluation' ? generation : undefined;
  return {
    maxNewTokens: own?.val_max_new_tokens ?? generation.max_new_tokens,
    temperature: own?.val_temperature ?? generation.temperature,
    topP: own?.val_top_p ?? generation.top_p,
    topK: generation.top_k ?? 0,
    stopStrings: generation.stop_strings ?? [],
    batchSize: config.policy.generation_batch_size ?? undefined,
  };
}

export interface TokenBudget {
  /** The most tokens in a prompt and its reply together. */
  readonly total: number;
  /** Whether `policy.max_total_sequence_length` sets the total, and not the model's context. */
  readonly isStated: boolean;
  /** What a prompt leaves to the reply, by dropping old turns. At most half, so that a generous cap does not cost it all of them. */
  readonly replyRoom: number;
}

/** `stated` is `policy.max_total_sequence_length`. */
export function tokenBudget(stated: number | null, contextLength: number, maxNewTokens: number): TokenBudget {
  const total = Math.min(stated ?? Infinity, contextLength);
  return { total, isStated: total < contextLength, replyRoom: Math.min(maxNewTokens, Math.floor(total / 2)) };
}
