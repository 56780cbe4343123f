// Whether the disk has room for a stage's checkpoints.
import { statfsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { RecipeConfig } from '../../../schemas/options.js';
import { nearestExisting } from '../../base/disk.js';
import { attempt, CheckError } from '../../base/errors.js';
import { sizeText } from '../../base/format.js';
import type { Trainer } from '../../plugin/trainer.js';

/** Of the disk that `path` is, or would be, on. Undefined where the file system does not say. */
export function freeBytes(path: string): number | undefined {
  const disk = attempt(() => statfsSync(nearestExisting(resolve(path))));
  return disk?.blocks ? disk.bavail * disk.bsize : undefined;
}

/** The trained weights and the optimizer's state, in float32. */
export function checkpointBytes({ policy, slots }: Trainer): number {
  return 4 * policy.parameters.trainable * (1 + slots.optimizer.state.length);
}

/** The most that a stage has on the disk at once: one is written before another is removed. */
export function mostCheckpoints({ grpo: { max_num_steps: steps, val_period }, checkpointing }: RecipeConfig): number {
  const regular = checkpointing.save_period > 0 ? Math.ceil(steps / checkpointing.save_period) : 1;
  const extra = (val_period > 0 ? 2 : 1) + Number(checkpointing.recovery_minutes !== null);
  return Math.min(steps, Math.min(regular, checkpointing.keep_top_k ?? Infinity) + extra);
}

export const SPACE_REMEDY = 'make room, set run.dir to a folder on another disk, or keep fewer with checkpointing.keep_top_k';

/** Refuses to train what could never be saved. */
export function checkSpace(trainer: Trainer, dir: string): void {
  const [free = Infinity, each, count] = [freeBytes(dir), checkpointBytes(trainer), mostCheckpoints(trainer.config)];
  const finding = `${sizeText(free)} of the disk are free, and a checkpoint takes ${sizeText(each)}`;
  if (count > 0 && free < each) throw new CheckError(`${finding}\n  ${SPACE_REMEDY}`);
  if (free < each * count) trainer.warn('space', `${finding}; this stage keeps up to ${count}\n  ${SPACE_REMEDY}`);
}
