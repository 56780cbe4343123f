import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { checkEvaluation, evaluatingOnly } from '../check/index.js';
import { InputError } from '../errors.js';
import { RELEASED } from '../recipe/fill.js';
import type { Recipe, Stage } from '../recipe/load.js';
import { shownConfig } from '../recipe/secrets.js';
import { evaluateAndRecord, type Moment } from '../train/loop.js';
import type { Checkpoint, ModelSource } from './checkpoints.js';
import { differencesBetween } from './differences.js';
import { Display } from './display.js';
import { checkFields, withFields } from './fields.js';
import { LOCK, newDestination } from './folder.js';
import { untrainedSource } from './lineage.js';
import { isTrained, locateCheckpoint, namesMovedModel, trainedSource } from './locate.js';
import { readLockFile, type Lock } from './lock.js';
import { preflight } from './preflight.js';
import { RunRecord, type RunResult } from './record.js';
import type { Load, RunOptions } from './run.js';
import { runStage, type StageWork } from './stage.js';
import { Survey } from './survey.js';
import { differencesText } from './text.js';

/** What to evaluate, and under which folder to write the result. */
interface Subject {
  readonly recipe: Recipe;
  readonly stage: Stage;
  readonly source: ModelSource;
  readonly moment: Moment;
  readonly parent: string;
  /** The run folder that the weights are from. */
  readonly runDir?: string;
  readonly checkpoint?: Checkpoint;
  readonly trainedWith?: Recipe;
  /** What the result's lock says was evaluated, and the facts that are compared. */
  readonly lock: Lock;
}

export interface EvaluationOptions extends RunOptions {
  /** Fields of the tasks to give separate figures for. */
  readonly by?: readonly string[];
}

/** Keys that say which weights are loaded. In a run folder, the checkpoint has settled that. */
const WEIGHT_KEYS = /^(policy\.(model_name|revision|from_scratch)|lora)(\.|$)/;

async function trainedSubject(path: string, overrides: readonly string[], load: Load, display: Display): Promise<Subject> {
  const { runDir, checkpoint } = await locateCheckpoint(path, display);
  const file = join(runDir, LOCK);
  const stageOf = (recipe: Recipe): Stage => {
    const stage = recipe.stages.find(({ name }) => name === checkpoint.record.stage);
    if (!stage) throw new InputError(`${checkpoint.dir} is of stage ${checkpoint.record.stage}, which ${file} does not have`);
    return stage;
  };
  const own = await load(file, []);
  let recipe = await load(file, overrides);
  // A run of the first release keeps its own split, but never said that it may be tested on its training tasks in another.
  const tasksOf = ({ config }: Stage): unknown[] => [config.env, config.tasks, config.seed];
  const isUnsaid = recipe.origin('data.test_on_train', checkpoint.record.stage)?.history.at(-1)?.origin === RELEASED;
  if (isUnsaid && !isDeepStrictEqual(tasksOf(stageOf(recipe)), tasksOf(stageOf(own)))) {
    recipe = await load(file, [...overrides, 'data.test_on_train=false']);
  }
  const stage = stageOf(recipe);
  const differences = differencesBetween(shownConfig(recipe, stage), shownConfig(own, stageOf(own))).filter(({ key }) => key !== 'run.dir');
  for (const difference of differences) {
    if (!WEIGHT_KEYS.test(difference.key) || (await namesMovedModel(difference))) continue;
    const instead = `evaluate an untrained model with \`recipe eval ${file}\``;
    throw new InputError(`${difference.key} cannot change, since the weights are those of ${checkpoint.dir}\n  ${instead}`);
  }

  const changes = `these settings differ from the run's\n${differencesText(differences, 'here', 'in the run')}`;
  display.note(differences.length > 0 ? changes : "every setting is the run's own");
  const { versions, platform, stages = {}, changes: resumes = [] } = readLockFile(file).lock ?? {};
  const source = trainedSource(recipe, checkpoint);
  const facts = stages[stage.name];
  // A whole model's checkpoint stands in for the model that the stage opened.
  const known = facts && { [stage.name]: source.adapterDir === undefined ? { ...facts, model: { name: source.name } } : facts };
  const changed = differences.map((difference) => ({ step: checkpoint.record.step, stage: stage.name, ...difference }));
  const lock = { versions, platform, stages: known, evaluated: checkpoint.dir, changes: [...resumes, ...changed] };
  return { recipe, stage, source, moment: 'after', parent: join(runDir, 'evals'), runDir, checkpoint, trainedWith: own, lock };
}

function untrainedSubject(recipe: Recipe): Subject {
  const stage = recipe.stages.at(-1)!;
  const source = untrainedSource(recipe, stage);
  return { recipe, stage, source, moment: 'before', parent: 'runs', lock: { evaluated: source.name } };
}

/** Evaluates a checkpoint, or a run's last, with the run's own settings; or a recipe's untrained model with those of its last stage. */
export async function evaluateRecipe(
  ref: string,
  overrides: readonly string[],
  load: Load,
  { signal, progress, by = [] }: EvaluationOptions = {},
): Promise<RunResult> {
  const display = new Display(progress);
  const { recipe, stage, source, moment, parent, runDir, checkpoint, trainedWith, lock } = isTrained(ref)
    ? await trainedSubject(ref, overrides, load, display)
    : untrainedSubject(await load(ref, overrides));
  const run = new RunRecord(recipe, newDestination(recipe.config.run.dir, parent, `${recipe.name}-eval`), display, signal, stage);

  return run.conclude(async () => {
    let served: string | undefined;
    await preflight(run, async (open) => {
      const report = await checkEvaluation(recipe, stage, source, open);
      served = report.stages[0]!.slots.sampler?.served?.name;
      return report;
    });
    run.compareWith(served === undefined ? lock : { ...lock, evaluated: `the served model ${served}` });
    if (served !== undefined && checkpoint) {
      run.warn('', 'served', `these figures are of the served model ${served}: the weights of ${checkpoint.dir} are not used`);
    }
    const work: StageWork = (trainer, splits, recorder) => {
      checkFields(splits, by, trainer.slots.corruption.length > 0);
      recorder.begin();
      return evaluateAndRecord(trainer, { ...splits, test: splits.test.map((task) => withFields(task, by)) }, recorder, moment);
    };
    const survey = new Survey(run, { recipe, stages: [evaluatingOnly(stage)], checkpointOf: () => checkpoint, trainedWith });
    await runStage(run, stage, source, work, { survey, evaluation: { of: runDir } });
  });
}
