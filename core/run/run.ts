import type { Recipe } from '../recipe/load.js';
import { shownConfig } from '../recipe/secrets.js';
import { train } from '../train/loop.js';
import { sourceOf, type ModelSource } from './checkpoints.js';
import { differencesFromPaper } from './differences.js';
import { Display, type Output } from './display.js';
import { givenDestination, timestampedDestination } from './folder.js';
import { parentOf, untrainedSource } from './lineage.js';
import { preflight } from './preflight.js';
import { RunRecord, type RunResult } from './record.js';
import { runStage, type Stage } from './stage.js';
import { differencesText } from './text.js';

export interface RunOptions {
  /** Aborting it disposes the plugins, marks the run `interrupted`, and rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  /** Where progress and warnings go, such as `process.stderr`. Default: nowhere. */
  readonly progress?: Output;
}

/** Trains each stage of a recipe in turn, into a new run folder. */
export async function runRecipe(recipe: Recipe, { signal = new AbortController().signal, progress }: RunOptions = {}): Promise<RunResult> {
  const { dir } = recipe.config.run;
  const last = recipe.stages.at(-1)!;
  const destination = dir === null ? timestampedDestination('runs', recipe.name) : givenDestination(dir);
  const run = new RunRecord(recipe, destination, new Display(progress), signal, last);

  return run.conclude(async () => {
    await preflight(run);
    const differences = differencesFromPaper(shownConfig(recipe, last));
    if (differences.length > 0) {
      run.display.note(`${recipe.name}: this run differs from the paper\n${differencesText(differences, 'here', 'paper')}`);
    }

    const results = new Map<Stage, ModelSource>();
    for (const stage of recipe.stages) {
      const parent = parentOf(recipe, stage);
      const source = parent ? results.get(parent)! : untrainedSource(recipe, stage);
      const checkpoint = await runStage(run, stage, source, train);
      results.set(stage, checkpoint ? sourceOf(checkpoint) : source);
    }
  });
}
