// From a path that the user gives, or from a stage, to a checkpoint and the weights that it stands for.
import { existsSync } from 'node:fs';
import { basename, dirname, isAbsolute, join, resolve } from 'node:path';
import type { Display } from '../../base/display.js';
import { InputError } from '../../base/errors.js';
import { childOf } from '../../config/node.js';
import { findModel } from '../../model/hub/open.js';
import type { Difference } from '../../recipe/differences.js';
import { lineageOf, untrainedSource, type ModelSource } from '../../recipe/lineage.js';
import type { Recipe, Stage } from '../../recipe/load.js';
import { LOCK } from '../../recipe/lock-file.js';
import { CHECKPOINTS } from '../folder/layout.js';
import { CHECKPOINT_RECORD, checkpointFolders, lastIntact, openCheckpoint, sourceOf, type Checkpoint } from './checkpoint.js';

/** The run folder that `dir` is, or would be, a checkpoint of. */
export function runOf(dir: string): string | undefined {
  const run = dirname(dirname(dir));
  return basename(dirname(dir)) === CHECKPOINTS && existsSync(join(run, LOCK)) ? run : undefined;
}

/** True of a run folder and of a checkpoint, as opposed to a recipe. */
export function isTrained(path: string): boolean {
  return [LOCK, CHECKPOINT_RECORD].some((name) => existsSync(join(path, name))) || runOf(resolve(path)) !== undefined;
}

/** `path` is a checkpoint in a run folder, or a run folder, which stands for its last intact checkpoint. */
export async function locateCheckpoint(path: string, display: Display): Promise<{ runDir: string; checkpoint: Checkpoint }> {
  const dir = resolve(path);
  const runDir = runOf(dir);
  if (runDir !== undefined) {
    if (existsSync(dir)) return { runDir, checkpoint: await openCheckpoint(dir) };
    const names = checkpointFolders(runDir).map((each) => basename(each.dir));
    throw new InputError(`there is no checkpoint ${dir}\n  that run has ${names.join(', ') || 'none'}`);
  }
  if (!existsSync(join(dir, LOCK))) {
    if (!existsSync(join(dir, CHECKPOINT_RECORD))) throw new InputError(`${dir} is neither a run folder nor a checkpoint in one`);
    const remedy = `put it in a folder ${CHECKPOINTS}, beside the run's ${LOCK}`;
    throw new InputError(`the checkpoint ${dir} lies outside its run folder\n  ${remedy}`);
  }
  const { checkpoint, damaged } = await lastIntact(dir);
  // Falling back unasked would pass earlier weights off as the run's result.
  if (damaged[0]) throw damaged[0];
  const instead = `\`recipe eval ${join(dir, LOCK)}\` evaluates its untrained model`;
  if (!checkpoint) throw new InputError(`the run ${dir} has no checkpoint\n  ${instead}`);
  display.note(`the run's last checkpoint is ${basename(checkpoint.dir)}`);
  return { runDir: dir, checkpoint };
}

/** The checkpoint's weights. Its adapter's base is looked for under the recipe's name for it if that, or the whole project, has moved. */
export function trainedSource(recipe: Recipe, checkpoint: Checkpoint): ModelSource {
  const source = sourceOf(checkpoint);
  const { base, stage: name } = checkpoint.record;
  const stage = recipe.stages.find((each) => each.name === name);
  if (!stage || !base || 'checkpoint' in base || !isAbsolute(base.name)) return source;
  const named = untrainedSource(recipe, stage).name;
  // A copy of a project has a copy of the model. Without a recorded directory, a folder of that name may be any other.
  const isProjects = childOf(recipe.composition.lock, 'directory') !== undefined && existsSync(named);
  return existsSync(base.name) && !isProjects ? source : { ...source, name: named };
}

/** The weights that a stage has come to: those of the nearest checkpoint in its lineage, or else the untrained model. */
export function latestSource(recipe: Recipe, stage: Stage, checkpointOf: (stage: Stage) => Checkpoint | undefined): ModelSource {
  const checkpoint = lineageOf(recipe, stage.name).map(checkpointOf).find(Boolean);
  return checkpoint ? trainedSource(recipe, checkpoint) : untrainedSource(recipe, stage);
}

export function stageOf({ stages, file }: Recipe, { dir, record }: Checkpoint): Stage {
  const stage = stages.find(({ name }) => name === record.stage);
  if (!stage) throw new InputError(`${dir} is of stage ${record.stage}, which ${file} does not have`);
  return stage;
}

/** A model's folder that has moved must be named anew. The lock's hash then tells whether it is the same model. */
export async function namesMovedModel({ key, expected }: Difference): Promise<boolean> {
  return key === 'policy.model_name' && (await findModel(String(expected)).catch(() => undefined)) === undefined;
}
