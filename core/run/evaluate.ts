import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { checkEvaluation } from '../check/index.js';
import { InputError } from '../errors.js';
import type { Recipe } from '../recipe/load.js';
import { shownConfig } from '../recipe/secrets.js';
import { checkSplits } from '../train/findings.js';
import { evaluateAndRecord, type Moment } from '../train/loop.js';
import { lastCheckpoint, sourceOf, type ModelSource } from './checkpoints.js';
import { differencesBetween } from './differences.js';
import { Display } from './display.js';
import { givenDestination, LOCK, timestampedDestination } from './folder.js';
import { untrainedSource } from './lineage.js';
import { preflight } from './preflight.js';
import { RunRecord, type RunResult } from './record.js';
import type { RunOptions } from './run.js';
import { runStage, type Stage } from './stage.js';
import { differencesText } from './text.js';

/** What to evaluate, and under which folder to write the result. */
interface Subject {
  readonly recipe: Recipe;
  readonly stage: Stage;
  readonly source: ModelSource;
  readonly moment: Moment;
  readonly parent: string;
}

type Load = (ref: string, overrides: readonly string[]) => Promise<Recipe>;

/** Keys that say which weights are loaded. In a run folder, the checkpoint has settled that. */
const WEIGHT_KEYS = /^(policy\.(model_name|revision|from_scratch)|lora)(\.|$)/;

async function trainedSubject(dir: string, overrides: readonly string[], load: Load, display: Display): Promise<Subject> {
  const lock = join(dir, LOCK);
  const instead = `evaluate an untrained model with \`recipe eval ${lock}\``;
  const checkpoint = lastCheckpoint(dir);
  if (!checkpoint) throw new InputError(`the run ${dir} has no checkpoint\n  ${instead}`);

  const stageOf = (recipe: Recipe): Stage => {
    const stage = recipe.stages.find(({ name }) => name === checkpoint.record.stage);
    if (!stage) throw new InputError(`${checkpoint.dir} is of stage ${checkpoint.record.stage}, which ${lock} does not have`);
    return stage;
  };
  const recipe = await load(lock, overrides);
  const stage = stageOf(recipe);
  const own = await load(lock, []);
  const differences = differencesBetween(shownConfig(recipe, stage), shownConfig(own, stageOf(own))).filter(({ key }) => key !== 'run.dir');
  const settled = differences.find(({ key }) => WEIGHT_KEYS.test(key));
  if (settled) throw new InputError(`${settled.key} cannot change, since the weights are those of ${checkpoint.dir}\n  ${instead}`);

  const changes = `these settings differ from the run's\n${differencesText(differences, 'here', 'in the run')}`;
  display.note(differences.length > 0 ? changes : "every setting is the run's own");
  return { recipe, stage, source: sourceOf(checkpoint), moment: 'after', parent: join(dir, 'evals') };
}

function untrainedSubject(recipe: Recipe): Subject {
  const stage = recipe.stages.at(-1)!;
  return { recipe, stage, source: untrainedSource(recipe, stage), moment: 'before', parent: 'runs' };
}

/** Evaluates a run folder's last checkpoint with the run's own settings, or a recipe's untrained model with those of its last stage. */
export async function evaluateRecipe(ref: string, overrides: readonly string[], load: Load, options: RunOptions = {}): Promise<RunResult> {
  const display = new Display(options.progress);
  const { recipe, stage, source, moment, parent } = existsSync(join(ref, LOCK))
    ? await trainedSubject(resolve(ref), overrides, load, display)
    : untrainedSubject(await load(ref, overrides));
  const { dir } = recipe.config.run;
  const destination = dir === null ? timestampedDestination(parent, `${recipe.name}-eval`) : givenDestination(dir);
  const run = new RunRecord(recipe, destination, display, options.signal ?? new AbortController().signal, stage);

  return run.conclude(async () => {
    await preflight(run, (open) => checkEvaluation(recipe, stage, source, open));
    await runStage(run, stage, source, (trainer, splits, recorder) => {
      checkSplits(trainer, splits, { train: false, test: true });
      return evaluateAndRecord(trainer, splits, recorder, moment);
    });
  });
}
