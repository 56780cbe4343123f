import { BackendLostError } from '../backend/types.js';
import type { Recipe, Stage } from '../recipe/load.js';
import { evaluateAndRecord, train } from '../train/loop.js';
import { lastWhole, pathInRun, type ModelSource } from './checkpoints.js';
import { departuresNote, departuresOf } from './departures.js';
import { Display, type Output } from './display.js';
import { originOf } from './evaluations.js';
import { newDestination } from './folder.js';
import { parentOf, untrainedSource } from './lineage.js';
import { trainedSource } from './locate.js';
import { preflight } from './preflight.js';
import { RunRecord, type RunResult } from './record.js';
import { stepsBefore } from './rewind.js';
import { checkSpace } from './space.js';
import { runStage, type StageWork } from './stage.js';
import { Survey } from './survey.js';

export interface RunOptions {
  /** Aborting it saves the last step, disposes the plugins, marks the run `interrupted`, and rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  /** Where progress and warnings go, such as `process.stderr`. Default: nowhere. */
  readonly progress?: Output;
}

export type Load = (ref: string, overrides: readonly string[]) => Promise<Recipe>;

/** How often a lost backend is started again while the run gets no further than it had been. */
const MOST_RESTARTS = 2;

/** The weights that a stage starts from, once the stages before it have ended. */
export function sourceFor(run: RunRecord, stage: Stage): ModelSource {
  const parent = parentOf(run.recipe, stage);
  if (!parent) return untrainedSource(run.recipe, stage);
  const checkpoint = run.lastCheckpoint(parent);
  return checkpoint ? trainedSource(run.recipe, checkpoint) : sourceFor(run, parent);
}

/** The stage whose starting weights have yet to be measured for this one's gain. */
function unmeasuredOrigin(run: RunRecord, stage: Stage): Stage | undefined {
  const { before, after } = run.summaryOf(stage)?.eval ?? {};
  return after && !before ? originOf(run, stage) : undefined;
}

/** True if a resumed run has nothing left to do in this stage. The last is always started, to see that its result still holds. */
function hasEnded(run: RunRecord, stage: Stage): boolean {
  const summary = run.summaryOf(stage);
  if (!summary || stage === run.recipe.stages.at(-1)) return false;
  if (run.stages.slice(run.stages.indexOf(summary) + 1).some(({ steps }) => steps > 0)) return true;
  const { max_num_steps: steps, val_at_start, val_at_end, val_period } = stage.config.grpo;
  const { before, after, periodic } = summary.eval;
  if (summary.steps < steps || (val_at_end && !after) || (steps === 0 && val_at_start && !before)) return false;
  if (unmeasuredOrigin(run, stage)) return false;
  const testsLastStep = !val_at_end && steps > 0 && val_period > 0 && steps % val_period === 0;
  return !testsLastStep || periodic.at(-1)?.step === stepsBefore(run.recipe, stage) + steps;
}

async function trainRemaining(run: RunRecord, trainedWith: Recipe | undefined): Promise<void> {
  const { recipe } = run;
  const stages = recipe.stages.filter((stage) => !hasEnded(run, stage));
  const saved = new Map(recipe.stages.map((stage) => [stage.name, run.lastCheckpoint(stage)]));
  const survey = new Survey(run, { recipe, stages, checkpointOf: ({ name }) => saved.get(name), trainedWith });
  const training: StageWork = (trainer, splits, recorder) => {
    if (recorder.done < trainer.config.grpo.max_num_steps) checkSpace(trainer, run.claimFolder());
    return train(trainer, splits, recorder, recorder.done);
  };
  const measuring: StageWork = (trainer, splits, recorder) => {
    recorder.begin();
    return evaluateAndRecord(trainer, splits, recorder, 'before');
  };
  for (const stage of stages) {
    await runStage(run, stage, sourceFor(run, stage), training, { survey });
    const origin = unmeasuredOrigin(run, stage);
    if (origin) await runStage(run, stage, sourceFor(run, origin), measuring, { survey, fromStart: true });
  }
}

/** The weights die with the backend, so the run goes back to its last checkpoint. */
async function trainThroughLosses(run: RunRecord, trainedWith: Recipe | undefined): Promise<void> {
  for (let restarts = 0, furthest = -1; ; restarts++) {
    try {
      return await trainRemaining(run, trainedWith);
    } catch (error) {
      if (!(error instanceof BackendLostError) || run.signal.aborted || run.stages.length === 0) throw error;
      const reached = run.stages.reduce((sum, { steps }) => sum + steps, 0);
      if (reached > furthest) [restarts, furthest] = [0, reached];
      if (restarts >= MOST_RESTARTS) throw error;
      const { checkpoint, damaged } = await lastWhole(run.folder.dir);
      const from = checkpoint ? pathInRun(checkpoint) : 'the start';
      run.warn('', `restart ${reached} ${restarts}`, `${error.message}\n  it is started again, and the run goes on from ${from}`);
      run.rewindTo(checkpoint, damaged);
    }
  }
}

/** Checks the recipe, calls `prepare`, and trains the stages that have not ended. `trainedWith` is the recipe of any steps so far. */
export function trainStages(run: RunRecord, prepare?: () => void, trainedWith?: Recipe): Promise<RunResult> {
  const { recipe, display } = run;
  const work = async (): Promise<void> => {
    await preflight(run);
    const note = departuresNote(recipe, departuresOf(recipe, recipe.stages.at(-1)!));
    if (note !== undefined) display.note(note);
    prepare?.();
    await trainThroughLosses(run, trainedWith);
  };
  return run.conclude(work, (dir) => `to go on: recipe run --resume ${dir}`);
}

/** Trains each stage of a recipe in turn, into a new run folder. */
export async function runRecipe(recipe: Recipe, { signal, progress }: RunOptions = {}): Promise<RunResult> {
  const destination = newDestination(recipe.config.run.dir, 'runs', recipe.name);
  return trainStages(new RunRecord(recipe, destination, new Display(progress), signal, recipe.stages.at(-1)!));
}
