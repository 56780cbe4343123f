// What `recipe serve` hands the plugin that speaks the protocol.
import type { GenerationSettings, Policy } from '../model/policy/policy.js';

/** As they were typed. */
export interface ServeFlags {
  readonly host: string;
  readonly port: string;
}

export interface ServeHost {
  /** The recipe's. */
  readonly name: string;
  readonly seed: number;
  /** The run's settings for evaluation. */
  readonly settings: GenerationSettings;
  readonly signal: AbortSignal;
  /** Loads the weights, so call it once, and after whatever may be refused. A prompt and its reply may have `maxTokens` together. */
  load(): Promise<{ readonly policy: Pick<Policy, 'chat' | 'generate'>; readonly maxTokens: number }>;
  /** Goes to the terminal. */
  note(text: string): void;
}
