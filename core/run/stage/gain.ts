// Keeps a stage's evaluations comparable: a gain is given only between two with the same protocol and the same episodes, and one that
// was made otherwise is dropped, so that it is measured again.
import { isDeepStrictEqual } from 'node:util';
import pickBy from 'lodash/pickBy.js';
import { counted } from '../../base/format.js';
import type { Task, TaskSplits } from '../../plugin/domain.js';
import type { Trainer } from '../../plugin/trainer.js';
import { lineageOf } from '../../recipe/lineage.js';
import type { Recipe, Stage } from '../../recipe/load.js';
import { skippedText } from '../../train/bad-tasks.js';
import { compare, summarize, type Outcome, type Setting } from '../../train/figures.js';
import { isPeriodic, overlapText, playsTestTasks, UNRECORDED, type Division } from '../../train/splits.js';
import { episodeKey } from '../folder/episode-choice.js';
import { evaluationName } from '../folder/episodes.js';
import type { StageEvaluations } from '../folder/summary.js';
import type { RunRecord } from '../record.js';
import { protocolSettings } from './protocol.js';

/** Of a stage's evaluations before and after training, and of those between. */
export interface EvaluationSettings {
  readonly test: Setting;
  readonly periodic: Setting;
}

/** It warns of tasks that are not used as they were `given`. `skipped` has a line for each bad row. */
export function evaluationSettings(
  { config, warn }: Pick<Trainer, 'config' | 'warn'>,
  division: Division,
  protocol: (tasks: readonly Task[]) => string,
  given: TaskSplits,
  skipped: readonly string[] = [],
): EvaluationSettings {
  const { splits, overlap, unfitToValidate: unfit, validatesOnTrained: met } = division;
  const { validation } = splits;
  const { test_on_train: counts, val_on_test: isAsked } = config.data;
  if (skipped.length > 0) warn('skipped rows', skippedText(skipped));
  if (overlap.length > 0 && playsTestTasks(config, splits)) {
    const outcome = counts ? 'with data.test_on_train they count, so the result is not held out' : 'they are left out of the result';
    warn('overlap', `${overlapText(division, config)}\n  ${outcome}`);
  }
  if (unfit > 0) warn('validation', `left out of validation: ${counted(unfit, 'task')} that the weights train on, or are tested on`);
  if (met > 0) {
    const finding = `the starting weights trained on ${met} of ${counted(validation!.length, 'validation task')}, for want of others`;
    warn('validation', `${finding}\n  best is still chosen without the test tasks; env.val_file and its like give fresh ones`);
  }
  if (isPeriodic(config) && !validation && !isAsked) {
    const finding = 'no task can be kept out of training for validation, so grpo.val_period plays the test tasks, and names no best';
    warn('no validation', `${finding}\n  give the env validation tasks, as env.val_file does`);
  }
  const isUnchecked = division.trained.has(UNRECORDED);
  if (isUnchecked && playsTestTasks(config, splits)) {
    const finding = "these weights go back to a checkpoint that does not record its training tasks, and its run's files do not give them";
    warn('unrecorded', `${finding}\n  the result is not called held out; put that run's data back, and work in the run's directory`);
  }
  const [leftOut, trainedOn] = counts ? [0, overlap.length] : [overlap.length, 0];
  const rows = skipped.length > 0 && { skipped_rows: skipped.length };
  const remarks = { ...(isUnchecked && { unchecked: true as const }), ...rows };
  const test: Setting = { split: 'test', left_out: leftOut, trained_on: trainedOn, ...remarks, protocol: protocol(given.test) };
  if (!validation) return { test, periodic: test };
  return { test, periodic: { split: 'validation', left_out: unfit, trained_on: met, ...rows, protocol: protocol(validation) } };
}

/** Gives true if it dropped any. A `before` may stay with fewer tasks left out, since the others' outcomes are on file. */
export function dropIncomparable(made: StageEvaluations, now: Setting): boolean {
  const { before, after } = made;
  if (before && before.protocol !== now.protocol) made.before = null;
  if (after && (['protocol', 'left_out', 'trained_on'] as const).some((key) => after[key] !== now[key])) made.after = null;
  if (!made.before || !made.after) made.gain = null;
  return before !== made.before || after !== made.after;
}

/** The stages that `stage` goes back to and that evaluate with its settings, nearest first. */
function measuredAlike(recipe: Recipe, stage: Stage): Stage[] {
  const settings = ({ config }: Stage): unknown[] => [config.env, protocolSettings(config)];
  return lineageOf(recipe, stage.name).slice(1).filter((each) => isDeepStrictEqual(settings(each), settings(stage)));
}

/** The stage whose starting weights the `before` of `stage` is of: itself, or the nearest behind it that was measured alike. */
export function originOf(run: RunRecord, stage: Stage): Stage | undefined {
  if (stage.config.grpo.val_at_start) return stage;
  const nearest = measuredAlike(run.recipe, stage).find((each) => run.summaryOf(each)?.eval.before);
  const first = nearest && run.summaryOf(nearest)!.eval.before!.measured_in;
  return run.recipe.stages.find(({ name }) => name === first) ?? nearest;
}

function keyOf({ task, rollout = 0, corruptions }: Outcome): string {
  return episodeKey(task, { rollout, corruptions });
}

/** Sets the gain, and gives `before` the tasks of `after`. Where it lacks some, it is dropped. */
export function computeGain(run: RunRecord, stage: Stage): void {
  const made = run.summaryOf(stage)!.eval;
  const { episodes } = run.folder;
  const origin = made.before ? stage : originOf(run, stage);
  const before = origin && run.summaryOf(origin)!.eval.before;
  if (!made.after || !before) return;
  const { split, left_out, trained_on, unchecked, skipped_rows, protocol } = made.after;
  const second = episodes.outcomes(evaluationName(stage.name, 'after'));
  const tasks = new Set(second?.map(({ task }) => task));
  const first = episodes.outcomes(evaluationName(origin.name, 'before'))?.filter(({ task }) => tasks.has(task));
  if (!first || !second || before.protocol !== protocol || first.map(keyOf).join() !== second.map(keyOf).join()) {
    [made.before, made.gain] = [null, null];
    return;
  }
  if (origin !== stage) episodes.writeLines(`${evaluationName(stage.name, 'before')}.outcomes`, first);
  const measuredIn = origin === stage ? before.measured_in : origin.name;
  const remarks = pickBy({ unchecked, skipped_rows, measured_in: measuredIn });
  made.before = { ...summarize(first), split, left_out, trained_on, protocol, ...remarks };
  made.gain = compare(first, second);
}
