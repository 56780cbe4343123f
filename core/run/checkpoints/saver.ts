// When a stage saves: on schedule, after `checkpointing.recovery_minutes`, and when it is stopped or fails. A checkpoint is always of the
// boundary between two steps.
import { join } from 'node:path';
import pickBy from 'lodash/pickBy.js';
import { secondsSince } from '../../base/deadline.js';
import { flush } from '../../base/disk.js';
import { messageOf } from '../../base/errors.js';
import type { Policy } from '../../model/policy/policy.js';
import type { StepMetrics } from '../../plugin/domain.js';
import type { ModelSource } from '../../recipe/lineage.js';
import type { Stage } from '../../recipe/load.js';
import { BackendLostError } from '../../tensor/backend/backend.js';
import { METRICS } from '../folder/layout.js';
import type { RunRecord } from '../record.js';
import { pathInRun, saveCheckpoint, savePlugins, writeTrainedOn, type Fingerprint, type Instances } from './checkpoint.js';
import { fallbackOf } from './retention.js';

interface Step {
  readonly step: number;
  readonly stageStep: number;
  readonly metrics: StepMetrics;
}

export class Saver {
  /** The last step, if no checkpoint has it, and while weights and plugins are still as it left them. */
  private unsaved: Step | undefined;
  private lastSave = performance.now();

  constructor(
    private readonly run: RunRecord,
    private readonly stage: Stage,
    private readonly start: ModelSource,
    private readonly policy: Policy,
    private readonly instances: Instances,
    private readonly prompt: Fingerprint | undefined,
    private readonly trainedOn: ReadonlySet<string>,
  ) {}

  async stepped(step: Step): Promise<void> {
    this.unsaved = step;
    const minutes = this.stage.config.checkpointing.recovery_minutes ?? Infinity;
    if (!this.isRegular(step) && secondsSince(this.lastSave) >= 60 * minutes) await this.save();
  }

  /** Weights or plugins are about to change. */
  leaveBoundary(): void {
    this.unsaved = undefined;
  }

  async save(): Promise<void> {
    const { unsaved, run, stage } = this;
    if (!unsaved) return;
    this.unsaved = undefined;
    const facts = {
      stage: stage.name,
      step: unsaved.step,
      stage_step: unsaved.stageStep,
      prompt: this.prompt,
      recovery: this.isRegular(unsaved) ? undefined : (true as const),
      metrics: pickBy(unsaved.metrics, (value) => Number.isFinite(value)) as Record<string, number>,
    };
    // No checkpoint may be ahead of the metrics.
    flush(join(run.folder.dir, METRICS));
    const checkpoint = await saveCheckpoint(run.folder.dir, facts, this.start, async (dir) => {
      await this.policy.save(dir, { dtype: stage.config.checkpointing.dtype });
      await savePlugins(this.instances, dir);
      writeTrainedOn(dir, this.trainedOn);
    });
    this.lastSave = performance.now();
    run.keepCheckpoints(stage, checkpoint);
    run.writeSummary();
  }

  /** Saves what can be saved of a stage that `error` ends. A failure to do so must not hide that error. */
  async rescue(error: unknown): Promise<void> {
    if (!this.unsaved || error instanceof BackendLostError) return;
    try {
      await this.save();
      const fallback = fallbackOf(this.run.checkpointsOf(this.stage));
      const kept = fallback ? `; ${pathInRun(fallback)} is kept too, since its step had a higher reward` : '';
      this.run.display.note(`saved ${pathInRun(this.run.lastCheckpoint(this.stage)!)}${kept}`);
    } catch (failure) {
      this.run.display.note(`warning: the last step could not be saved: ${messageOf(failure)}`);
    }
  }

  private isRegular({ stageStep }: Step): boolean {
    const { grpo, checkpointing } = this.stage.config;
    return stageStep === grpo.max_num_steps || (checkpointing.save_period > 0 && stageStep % checkpointing.save_period === 0);
  }
}
