import { join } from 'node:path';
import type { Breakdown, Evaluation, Gain } from '../train/evaluation.js';
import type { Difference } from './differences.js';
import { SUMMARY } from './folder.js';
import { readRecord } from './format.js';

/** `stopped`: by a check. `running` is what a process that was killed leaves behind. */
export type Status = 'running' | 'completed' | 'failed' | 'stopped' | 'interrupted';

/** Null where the stage did not evaluate. */
export interface StageEvaluations {
  before: Evaluation | null;
  after: Evaluation | null;
  gain: Breakdown<Gain> | null;
  /** Those of `grpo.val_period`; `step` counts over the whole run. */
  readonly periodic: (Evaluation & { readonly step: number })[];
}

/** The best of a stage's checkpoints by `checkpointing.metric_name`. */
export interface Best {
  readonly checkpoint: string;
  readonly metric: string;
  readonly value: number;
}

export interface StageSummary {
  readonly name: string;
  steps: number;
  optimizer_updates: number;
  /** The stage's last, relative to the run folder. */
  checkpoint: string | null;
  best: Best | null;
  readonly eval: StageEvaluations;
}

/** `summary.json` */
export interface Summary {
  readonly format: 1;
  readonly recipe: string;
  readonly status: Status;
  readonly error?: string;
  /** Over all stages. */
  readonly steps: number;
  readonly optimizer_updates: number;
  /** Summed over resumptions. */
  readonly wall_seconds: number;
  /** That of the recipe's last stage. */
  readonly best: Best | null;
  /** That of the recipe's last stage, so `before` follows any warm start. */
  readonly eval: StageEvaluations;
  /** Those that have started. */
  readonly stages: readonly StageSummary[];
  readonly paper_differences: readonly Difference[];
  readonly warnings: readonly string[];
}

/** Undefined if the folder has none that can be read. */
export function readSummary(dir: string): Summary | undefined {
  const summary = readRecord<Summary>(join(dir, SUMMARY));
  return Array.isArray(summary?.stages) ? summary : undefined;
}

export function noEvaluations(): StageEvaluations {
  return { before: null, after: null, gain: null, periodic: [] };
}
