// `recipe eval`: evaluates a checkpoint or an untrained model, into a run folder of its own. `--by` gives a figure for each value of a
// field of the tasks.
import { join, resolve } from 'node:path';
import get from 'lodash/get.js';
import isPlainObject from 'lodash/isPlainObject.js';
import { Display } from '../base/display.js';
import { InputError } from '../base/errors.js';
import { keyLike } from '../base/json.js';
import { suggestion } from '../config/suggest.js';
import type { Plugin } from '../plugin/define.js';
import type { Task, TaskSplits } from '../plugin/domain.js';
import { checkEvaluation, evaluatingOnly } from '../recipe/check/index.js';
import { differencesText, overriddenIn } from '../recipe/differences.js';
import { RELEASED } from '../recipe/fill-defaults.js';
import { untrainedSource, type ModelSource } from '../recipe/lineage.js';
import { loadRecipe, type Recipe, type Stage } from '../recipe/load.js';
import { LOCK, readLockFile, type Lock } from '../recipe/lock-file.js';
import { inRunDirectory, typedDirectory } from '../recipe/run-directory.js';
import { evaluateAndRecord } from '../train/loop.js';
import type { Checkpoint } from './checkpoints/checkpoint.js';
import { isTrained, locateCheckpoint, namesMovedModel, stageOf, trainedSource } from './checkpoints/locate.js';
import { newDestination } from './folder/layout.js';
import { RunRecord, type RunResult } from './record.js';
import { preflight, type Load, type RunOptions } from './run.js';
import { runStage, type StageWork } from './stage/stage.js';
import { haveSameTasks, TaskSurvey } from './stage/task-survey.js';

/** Every evaluation has these breakdowns, the second if it has corruptions. */
const BUILT_IN = ['template', 'corruption'];
/** The row of the tasks that lack a field. */
const ABSENT = '(none)';

/** A tag, or a dotted path into the task's `data` or the task. So a row's own `id` wins over the task's. */
function fieldOf(task: Task, field: string): string | undefined {
  const own: unknown = [task.tags, task.data, task].map((part) => get(part, field) as unknown).find((each) => each !== undefined);
  const key = own === undefined && isPlainObject(task.data) ? keyLike(task.data as object, field) : undefined;
  const value: unknown = key === undefined ? own : (get(task.data, [key]) ?? undefined);
  if (value === undefined || typeof value === 'function') return undefined;
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function checkFields({ test }: TaskSplits, fields: readonly string[], hasCorruptions: boolean): void {
  if (fields.includes('corruption') && !hasCorruptions && test.every((task) => fieldOf(task, 'corruption') === undefined)) {
    throw new InputError('--by corruption needs corruptions, but this evaluation has none\n  add some with corruption=[<name>,…]');
  }
  const unknown = fields.find((field) => !BUILT_IN.includes(field) && test.every((task) => fieldOf(task, field) === undefined));
  if (unknown === undefined) return;
  const own = test.flatMap(({ tags = {}, data }) => [...Object.keys(tags), ...(isPlainObject(data) ? Object.keys(data as object) : [])]);
  const known = [...new Set([...BUILT_IN, 'id', 'maxSteps', ...own])];
  throw new InputError(`--by names ${unknown}, which no test task has\n  ${suggestion(unknown, known, 'fields')}`);
}

/** The task with each field as a tag, since evaluations give a figure for each value of a tag. */
export function withFields(task: Task, fields: readonly string[]): Task {
  const tags = fields.filter((field) => !BUILT_IN.includes(field)).map((field) => [field, fieldOf(task, field) ?? ABSENT] as const);
  return tags.length > 0 ? { ...task, tags: { ...task.tags, ...Object.fromEntries(tags) } } : task;
}

/** What to evaluate. */
interface Subject {
  readonly recipe: Recipe;
  readonly stage: Stage;
  readonly source: ModelSource;
  /** The run folder that the weights are from. */
  readonly runDir?: string;
  readonly checkpoint?: Checkpoint;
  readonly trainedWith?: Recipe;
  /** What the result's lock says was evaluated, and the facts that are compared. */
  readonly lock: Lock;
}

export interface EvaluationOptions extends RunOptions {
  /** Episodes per task. Default: `grpo.val_num_generations_per_prompt`. */
  readonly samples?: number;
  /** Fields of the tasks to give separate figures for. */
  readonly by?: readonly string[];
}

/** Keys that say which weights are loaded. In a run folder, the checkpoint has settled that. */
const WEIGHT_KEYS = /^(policy\.(model_name|revision|from_scratch)|lora)(\.|$)/;

async function trainedSubject(path: string, overrides: readonly string[], load: Load, display: Display): Promise<Subject> {
  const { runDir, checkpoint } = await locateCheckpoint(path, display);
  const file = join(runDir, LOCK);
  const own = await load(file, []);
  let recipe = await load(file, overrides);
  // A run of the first release keeps its own split, but never said that it may be tested on its training tasks in another.
  const isReleased = recipe.origin('data.test_on_train', checkpoint.record.stage)?.history.at(-1)?.origin === RELEASED;
  if (isReleased && !haveSameTasks(stageOf(recipe, checkpoint), stageOf(own, checkpoint))) {
    recipe = await load(file, [...overrides, 'data.test_on_train=false']);
  }
  const stage = stageOf(recipe, checkpoint);
  const differences = overriddenIn(stage, recipe, own);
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
  const changed = differences.map((difference) => ({ step: checkpoint.record.step, ...difference }));
  const lock = { versions, platform, stages: known, evaluated: checkpoint.dir, changes: [...resumes, ...changed] };
  return { recipe, stage, source, runDir, checkpoint, trainedWith: own, lock };
}

function untrainedSubject(recipe: Recipe): Subject {
  const stage = recipe.stages.at(-1)!;
  const source = untrainedSource(recipe, stage);
  return { recipe, stage, source, lock: { evaluated: source.name } };
}

/** The weights and settings that a checkpoint, a run folder or a recipe stands for. */
export async function subjectOf(ref: string, overrides: readonly string[], load: Load, display: Display): Promise<Subject> {
  return isTrained(ref) ? trainedSubject(ref, overrides, load, display) : untrainedSubject(await load(ref, overrides));
}

/** Evaluates a checkpoint, or a run's last, with the run's own settings; or a recipe's untrained model with those of its last stage. */
export async function evaluateRecipe(
  ref: string,
  given: readonly string[],
  load: Load,
  { signal, progress, samples, by = [] }: EvaluationOptions = {},
): Promise<RunResult> {
  const overrides = samples === undefined ? given : [...given, `grpo.val_num_generations_per_prompt=${samples}`];
  const display = new Display(progress);
  const { recipe, stage, source, runDir, checkpoint, trainedWith, lock } = await subjectOf(ref, overrides, load, display);
  const run = new RunRecord(recipe, newDestination(recipe, runDir && join(runDir, 'evals'), '-eval'), display, signal, stage);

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
    const when = checkpoint ? 'after' : 'before';
    const work: StageWork = (trainer, splits, recorder) => {
      checkFields(splits, by, trainer.slots.corruption.length > 0);
      recorder.begin();
      return evaluateAndRecord(trainer, { ...splits, test: splits.test.map((task) => withFields(task, by)) }, recorder, when);
    };
    const survey = new TaskSurvey(run, { recipe, stages: [evaluatingOnly(stage)], checkpointOf: () => checkpoint, trainedWith });
    await runStage(run, stage, source, work, { survey, evaluation: { of: runDir } });
  });
}

/** All that `recipe eval` does but print. `plugins` are those that need no project. A run is evaluated in its own directory. */
export function evaluateInRunDirectory(
  ref: string,
  overrides: readonly string[],
  { plugins, ...options }: EvaluationOptions & { readonly plugins: readonly Plugin[] },
): Promise<RunResult> {
  const load: Load = (file, settings) => loadRecipe(file, settings, { plugins });
  const where = { plugins, isPath: isTrained(resolve(typedDirectory(), ref)), progress: options.progress };
  return inRunDirectory(ref, where, (path) => evaluateRecipe(path, overrides, load, options));
}
