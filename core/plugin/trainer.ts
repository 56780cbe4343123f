// A running stage, as the training loop sees it and as an executor is handed it.
import type { RecipeConfig } from '../../schemas/options.js';
import type { GenerationSettings, PassSettings, Policy, Sequence } from '../model/policy/policy.js';
import type { Episode } from './domain.js';
import type { Built, TrainerSlots } from './slots.js';

/** An episode to be played. */
export interface Assignment extends Pick<Episode, 'id' | 'task' | 'group' | 'rollout'> {
  /** The members of the `corruption` slot that wrap it. Default: all. */
  readonly corruptions?: readonly string[];
  /** Keys all of the episode's randomness. */
  readonly key: readonly (string | number)[];
}

/** Who replies: the policy, sampling with these settings, or the env's expert. */
export type Actor = GenerationSettings | 'expert';

/** Played episodes, and what playing them took. */
export interface Rollouts {
  /** In the order of their assignments. */
  readonly episodes: readonly Episode[];
  /** Episodes played again after an `env_error`. */
  readonly retries: number;
  /** In the sampler. */
  readonly samplingSeconds: number;
  /** All else: resetting, stepping and judging, and building prompts. */
  readonly envSeconds: number;
  /** Prompts were batched as they came, and not in lockstep. */
  readonly byArrival?: boolean;
}

/** What one stage trains with: its config, its started plugins and its loaded policy. */
export interface Trainer {
  readonly stage: string;
  readonly config: RecipeConfig;
  readonly slots: Built<TrainerSlots>;
  readonly policy: Policy;
  /** The frozen model that the objective names. */
  readonly teacher?: { logprobs(sequences: readonly Sequence[], settings: PassSettings): Promise<Float32Array[]> };
  /** Where the order of tasks takes up an earlier stage's: the stage that keyed it, and how many tasks have been drawn from it. */
  readonly order?: { readonly stage: string; readonly drawn: number };
  /** An executor's way to play episodes somewhere else. Without it they are played in this process. */
  readonly play?: (assignments: readonly Assignment[], actor: Actor, onProgress?: (finished: number) => void) => Promise<Rollouts>;
  /** Once it aborts, work stops at the next turn or update. */
  readonly signal: AbortSignal;
  /** Goes to the terminal and the summary, once a stage for each topic. */
  warn(topic: string, message: string): void;
  /** Goes to the terminal, once a stage. */
  note?(text: string): void;
}

/** As much of a trainer as it takes to step an env and to build prompts, which needs no weights. */
export interface EpisodeContext extends Pick<Trainer, 'config' | 'signal' | 'warn'> {
  readonly slots: Pick<Trainer['slots'], 'env' | 'corruption' | 'agent'>;
  readonly policy: Pick<Policy, 'chat' | 'contextLength'>;
}
