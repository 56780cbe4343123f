// Finds the tasks that saved weights have trained on. A checkpoint of the first release has no record of them, so they are listed again
// from its run's lock file; where that fails, or gives other tasks than the run had, the keys include `UNRECORDED`.
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { RecipeError } from '../../base/errors.js';
import { findModel } from '../../model/hub/open.js';
import { lineageOf, NoRunYet, untrainedSource } from '../../recipe/lineage.js';
import { RecipeFiles, type Recipe, type Stage } from '../../recipe/load.js';
import { LOCK, readLockFile } from '../../recipe/lock-file.js';
import { keysOf, listingOf, UNRECORDED } from '../../train/splits.js';
import { CHECKPOINT_RECORD, readCheckpoint, readTrainedOn } from '../checkpoints/checkpoint.js';
import { runOf } from '../checkpoints/locate.js';
import { generatedFile, keptTasks } from '../folder/generated-tasks.js';
import { splitFacts } from './provenance.js';
import { pluginOf, withTasks } from './tasks.js';

async function listedAgain(recipe: Recipe, stage: Stage, runDir: string, signal: AbortSignal): Promise<string[]> {
  const recorded = readLockFile(recipe.file).lock?.stages?.[stage.name]?.tasks.train.sha256;
  const keys = await withTasks(recipe, stage, signal, async ({ splits, generates }, { slots }) => {
    const train = generates ? await keptTasks(generatedFile(runDir, stage.name), () => Promise.reject(new NoRunYet())) : splits.train;
    const found = keysOf((await listingOf({ train, test: [] }, slots.env!, stage.config.env)).train);
    return splitFacts(train).sha256 === recorded ? found : [...found, UNRECORDED];
  });
  return keys ?? [UNRECORDED];
}

/** The keys of the tasks behind the model and the adapter that a stage's lineage starts from: either may be a checkpoint. */
export async function tasksTrainedOnAtStart(recipe: Recipe, stage: Stage, signal: AbortSignal): Promise<string[]> {
  const { name, revision } = untrainedSource(recipe, stage);
  const model = await findModel(name, { revision }).catch(() => undefined);
  const lora = await pluginOf(recipe, stage, 'lora').catch(() => undefined);
  const keysIn = async (dir?: string): Promise<readonly string[]> => (dir === undefined ? [] : tasksTrainedOn(dir, recipe, signal));
  return [...(await keysIn(model?.dir)), ...(await keysIn(lora?.adapter?.restoreFrom))];
}

/** The keys of the tasks that the weights in `dir` trained on. `own` is the recipe of the checkpoint's run, if it is loaded already. */
export async function tasksTrainedOn(dir: string, { plugins }: Recipe, signal: AbortSignal, own?: Recipe): Promise<readonly string[]> {
  const recorded = readTrainedOn(dir);
  if (recorded || !existsSync(join(dir, CHECKPOINT_RECORD))) return recorded ?? [];
  const runDir = own ? dirname(own.file) : runOf(resolve(dir));
  if (runDir === undefined) return [UNRECORDED];
  try {
    const recipe = own ?? new RecipeFiles(join(runDir, LOCK), { recipeFolders: [], plugins }, process.cwd()).load([]);
    const lineage = lineageOf(recipe, readCheckpoint(dir).record.stage);
    const keys = [lineage[0] ? await tasksTrainedOnAtStart(recipe, lineage[0], signal) : [UNRECORDED]];
    for (const stage of lineage) if (stage.config.grpo.max_num_steps > 0) keys.push(await listedAgain(recipe, stage, runDir, signal));
    return keys.flat();
  } catch (error) {
    signal.throwIfAborted();
    if (error instanceof RecipeError) return [UNRECORDED];
    throw error;
  }
}
