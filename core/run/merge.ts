// `recipe merge`: a checkpoint as a Hugging Face model folder, with its adapter added to the weights.
import { existsSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { Display } from '../base/display.js';
import { InputError, messageOf } from '../base/errors.js';
import { makeFolder } from '../base/files.js';
import { openModel } from '../model/hub/open.js';
import { writeMerged } from '../model/lora/merge.js';
import { Graph } from '../plugin/graph.js';
import { LOCK, readLockFile } from '../recipe/lock-file.js';
import type { StoredType } from '../tensor/safetensors.js';
import { writeTrainedOn } from './checkpoints/checkpoint.js';
import { locateCheckpoint, stageOf, trainedSource } from './checkpoints/locate.js';
import type { Load, RunOptions } from './run.js';
import { modelFacts, refuseOtherBase } from './stage/provenance.js';
import { tasksTrainedOn } from './stage/trained-tasks.js';

export interface MergeOptions extends RunOptions {
  readonly out: string;
  readonly dtype: StoredType;
}

/** `own` is what this command has made there. */
function checkFree(out: string, own?: string): void {
  if (!lstatSync(out, { throwIfNoEntry: false })) return;
  if (existsSync(out) && statSync(out).isDirectory() && readdirSync(out).every((name) => join(out, name) === own)) return;
  throw new InputError(`${out} exists already\n  name a new or empty folder`);
}

/** A place from which the finished files are moved to `out`: within it if it exists, since it may be a mount point or a link. */
function workFolder(out: string): { work: string; removeParents: () => void } {
  try {
    checkFree(out);
    const removeParents = makeFolder(dirname(out));
    return { work: mkdtempSync(join(existsSync(out) ? out : dirname(out), `.${basename(out)}.partial-`)), removeParents };
  } catch (error) {
    throw error instanceof InputError ? error : new InputError(`${out} cannot be written: ${messageOf(error)}`);
  }
}

/** Writes the model of a run's last checkpoint, or of the checkpoint `path`, as a Hugging Face folder. Gives that folder. */
export async function mergeRun(path: string, load: Load, { out, dtype, signal, progress }: MergeOptions): Promise<string> {
  const display = new Display(progress);
  const { runDir, checkpoint } = await locateCheckpoint(path, display);
  const recipe = await load(join(runDir, LOCK), []);
  const stage = stageOf(recipe, checkpoint);
  const { name, revision, adapterDir } = trainedSource(recipe, checkpoint);
  const { quantization } = stage.config.policy;

  const destination = resolve(out);
  const graph = new Graph(stage.config, recipe.plugins, () => openModel(name, { revision, onProgress: display.download }));
  const { work, removeParents } = workFolder(destination);
  try {
    const { architecture } = await graph.buildAlone('model');
    const recorded = readLockFile(join(runDir, LOCK)).lock?.stages;
    if (adapterDir) refuseOtherBase(stage.name, { model: await modelFacts(graph.modelFiles, runDir) }, recorded);
    const made = join(work, 'model');
    mkdirSync(made);
    const rounding = quantization === 'none' ? undefined : quantization;
    await writeMerged(made, { files: graph.modelFiles, architecture, adapterDir, quantization: rounding, dtype, signal });
    writeTrainedOn(made, new Set(await tasksTrainedOn(checkpoint.dir, recipe, signal ?? new AbortController().signal, recipe)));
    // Merging takes minutes, in which something else may have been put there.
    checkFree(destination, work);
    if (dirname(work) !== destination) renameSync(made, destination);
    else for (const file of readdirSync(made)) renameSync(join(made, file), join(destination, file));
    return destination;
  } finally {
    rmSync(work, { recursive: true, force: true });
    removeParents();
    await graph.dispose();
  }
}
