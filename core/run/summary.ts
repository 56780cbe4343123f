import { join } from 'node:path';
import type { Breakdown, Evaluation, Gain, Rate } from '../train/figures.js';
import type { Difference } from './differences.js';
import { SUMMARY } from './folder.js';
import { readRecord } from './format.js';
import { fromFormat1 } from './summary-format-1.js';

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

export type Headline = 'success_rate' | 'mean_reward';

/** What a run is doing. */
export interface Progress {
  readonly stage: string;
  readonly activity: string;
  readonly finished: number;
  readonly total: number;
}

/** `summary.json` */
export interface Summary {
  readonly format: 2;
  readonly recipe: string;
  readonly status: Status;
  readonly error?: string;
  /** ISO 8601. A run that is going rewrites its summary about once a minute, or more often. */
  readonly written_at: string;
  /** Only while it is `running`. */
  readonly progress?: Progress;
  /** The figure that is the run's result. */
  readonly headline: Headline;
  /** Over all stages. */
  readonly steps: number;
  /** Absent from a summary of the first release. */
  readonly planned_steps?: number;
  readonly optimizer_updates: number;
  /** Summed over resumptions. */
  readonly wall_seconds: number;
  /** That of the recipe's last stage. */
  readonly best: Best | null;
  /** That of the recipe's last stage, so `before` follows any warm start. `recipe eval` also has its one result here. */
  readonly eval: StageEvaluations & Partial<Rate>;
  /** Those that have started. */
  readonly stages: readonly StageSummary[];
  readonly paper_differences: readonly Difference[];
  readonly warnings: readonly string[];
}

/** In today's format. Undefined if the folder has none that can be read. */
export function readSummary(dir: string): Summary | undefined {
  const summary = readRecord<Summary>(join(dir, SUMMARY), 2);
  if (!Array.isArray(summary?.stages)) return undefined;
  return summary.format === 2 ? summary : fromFormat1(summary, dir);
}

export function noEvaluations(): StageEvaluations {
  return { before: null, after: null, gain: null, periodic: [] };
}
