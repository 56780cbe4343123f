// `recipe run`: checks the recipe, and trains its stages in order. If the backend's process dies, the run goes on from its last checkpoint.
import sumBy from 'lodash/sumBy.js';
import { untilAborted } from '../base/deadline.js';
import { Display, type Output } from '../base/display.js';
import { InputError } from '../base/errors.js';
import { ConfigError, problemText } from '../config/problem.js';
import { openModel } from '../model/hub/open.js';
import { checkRecipe, type Report } from '../recipe/check/index.js';
import type { ModelOpener } from '../recipe/check/stage.js';
import { departuresNote, departuresOf } from '../recipe/departures.js';
import { stepsBefore, type ModelSource } from '../recipe/lineage.js';
import type { Recipe, Stage } from '../recipe/load.js';
import { BackendLostError } from '../tensor/backend/backend.js';
import { evaluateAndRecord, train } from '../train/loop.js';
import { planChecked } from '../train/memory/plan.js';
import { lastIntact, pathInRun } from './checkpoints/checkpoint.js';
import { checkSpace } from './checkpoints/disk-space.js';
import { latestSource } from './checkpoints/locate.js';
import { newDestination } from './folder/layout.js';
import { RunRecord, type RunResult } from './record.js';
import { originOf } from './stage/gain.js';
import { runStage, type StageWork } from './stage/stage.js';
import { TaskSurvey } from './stage/task-survey.js';

type Check = (open?: ModelOpener) => Promise<Report>;

/** A model that is not on this machine is fetched, and checked, only once all else is sound. An abort does not wait for that. */
export async function checkThenFetch(check: Check, display: Display, signal: AbortSignal): Promise<Report> {
  const report = await check();
  signal.throwIfAborted();
  if (report.errors.length + report.obstacles.length > 0 || report.unopened.length === 0) return report;
  return untilAborted(signal, () => check(({ name, revision }) => openModel(name, { revision, onProgress: display.download })));
}

/** The checks of `recipe validate`, by default on every stage, so that a mistake in the last does not wait for the first. */
export async function preflight(run: RunRecord, check: Check = (open) => checkRecipe(run.recipe, open)): Promise<void> {
  const { errors, obstacles, warnings, stages } = await checkThenFetch(check, run.display, run.signal);
  for (const text of warnings.map(problemText)) run.warn('', text, text);
  if (errors.length + obstacles.length > 0) throw new ConfigError([...errors, ...obstacles]);
  // The first stage plans its memory in a moment anyway.
  for (const later of stages.slice(1)) {
    const plan = await planChecked(later);
    if (plan?.fault) throw new InputError(plan.fault);
    if (plan?.fits === false) throw new InputError(`stage ${later.stage.name}: ${plan.text}`);
  }
}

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
  return latestSource(run.recipe, stage, (each) => (each.name === stage.name ? undefined : run.lastCheckpoint(each)));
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
  const survey = new TaskSurvey(run, { recipe, stages, checkpointOf: ({ name }) => saved.get(name), trainedWith });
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
async function trainWithRestarts(run: RunRecord, trainedWith: Recipe | undefined): Promise<void> {
  for (let restarts = 0, furthest = -1; ; restarts++) {
    try {
      return await trainRemaining(run, trainedWith);
    } catch (error) {
      if (!(error instanceof BackendLostError) || run.signal.aborted || run.stages.length === 0) throw error;
      const reached = sumBy(run.stages, 'steps');
      if (reached > furthest) [restarts, furthest] = [0, reached];
      if (restarts >= MOST_RESTARTS) throw error;
      const { checkpoint, damaged } = await lastIntact(run.folder.dir);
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
    await trainWithRestarts(run, trainedWith);
  };
  return run.conclude(work, (dir) => `to go on: recipe run --resume ${dir}`);
}

/** Trains each stage of a recipe in turn, into a new run folder. */
export async function runRecipe(recipe: Recipe, { signal, progress }: RunOptions = {}): Promise<RunResult> {
  return trainStages(new RunRecord(recipe, newDestination(recipe), new Display(progress), signal));
}
