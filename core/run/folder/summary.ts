// `summary.json`: how a run stands, and its result. A summary of the first release (format 1) is converted as it is read: that left masked
// episodes out of its figures, and chose `best` on the test tasks.
import { existsSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import compact from 'lodash/compact.js';
import get from 'lodash/get.js';
import mapValues from 'lodash/mapValues.js';
import { readLines, readRecord } from '../../base/versioned.js';
import type { Objective } from '../../model/policy/training.js';
import type { Difference } from '../../recipe/differences.js';
import { LOCK, readLockFile, type Lock } from '../../recipe/lock-file.js';
import type { EvaluationPoint } from '../../train/evaluation.js';
import { compare, summarize, type Breakdown, type Evaluation, type Gain, type Outcome, type Rate } from '../../train/figures.js';
import { bearsOnProtocol } from '../stage/protocol.js';
import { evaluationName, linesFile } from './episodes.js';
import { EPISODES, SUMMARY } from './layout.js';

/** `stopped`: by a check. `running` is what a process that was killed leaves behind. */
export type Status = 'running' | 'completed' | 'failed' | 'stopped' | 'interrupted';

/** Null where the stage did not evaluate. */
export interface StageEvaluations {
  before: Evaluation | null;
  after: Evaluation | null;
  gain: Breakdown<Gain> | null;
  /** Those of `grpo.val_period`; `step` counts over the whole run. */
  readonly periodic: (Evaluation & { readonly step: number })[];
}

/** The best of a stage's checkpoints by `checkpointing.metric_name`. */
export interface Best {
  readonly checkpoint: string;
  readonly metric: string;
  readonly value: number;
}

export interface StageSummary {
  readonly name: string;
  /** As the stage's objective says. The success and reward of demonstrations say nothing of the model. */
  learns_from?: Objective['learnsFrom'];
  steps: number;
  optimizer_updates: number;
  /** The stage's last, relative to the run folder. */
  checkpoint: string | null;
  best: Best | null;
  readonly eval: StageEvaluations;
}

export type Headline = 'success_rate' | 'mean_reward';

/** What a run is doing. */
export interface Progress {
  readonly stage: string;
  readonly activity: string;
  readonly finished: number;
  readonly total: number;
}

/** `summary.json` */
export interface Summary {
  readonly format: 2;
  readonly recipe: string;
  readonly status: Status;
  readonly error?: string;
  /** ISO 8601. A run that is going rewrites its summary about once a minute, or more often. */
  readonly written_at: string;
  /** Only while it is `running`. */
  readonly progress?: Progress;
  /** The figure that is the run's result. */
  readonly headline: Headline;
  /** Over all stages. */
  readonly steps: number;
  /** Absent from a summary of the first release. */
  readonly planned_steps?: number;
  readonly optimizer_updates: number;
  /** Summed over resumptions. */
  readonly wall_seconds: number;
  /** That of the recipe's last stage. */
  readonly best: Best | null;
  /** That of the recipe's last stage, so `before` follows any warm start. `recipe eval` also has its one result here. */
  readonly eval: StageEvaluations & Partial<Rate>;
  /** Those that have started. */
  readonly stages: readonly StageSummary[];
  readonly paper_differences: readonly Difference[];
  readonly warnings: readonly string[];
}

/** In today's format. Undefined if the folder has none that can be read. */
export function readSummary(dir: string): Summary | undefined {
  const summary = readRecord<Summary>(join(dir, SUMMARY), 2);
  if (!Array.isArray(summary?.stages)) return undefined;
  return summary.format === 2 ? summary : fromFormat1(summary, dir);
}

export function noEvaluations(): StageEvaluations {
  return { before: null, after: null, gain: null, periodic: [] };
}

/** Mean reward leads where the recipe ranks checkpoints by it, and where rewards vary though no episode is a success. */
export function headlineOf(metric: string | null | undefined, { before, after }: StageEvaluations): Headline {
  const made = compact([before, after]);
  const onlyRewards = made.every(({ success_rate: rate }) => !rate) && made.some(({ reward_range: seen }) => seen && seen[0] < seen[1]);
  return metric === 'val:mean_reward' || onlyRewards ? 'mean_reward' : 'success_rate';
}

/** The release's warning of test tasks that it trained on and counted. */
const OVERLAP = /^(\d+) of \d+ test tasks are also training tasks/;

/** Its warnings, on resuming, of what makes "before" and "after" unlike. */
const CHANGED =
  /^since the run's lock file was written, the (test tasks|files of the model|code of the plugin (env|agent|reward|corruption))/;

function eachOf<T>({ by_template, by_tag, by_corruption, ...all }: Breakdown<T>, convert: (figure: T) => T): Breakdown<T> {
  return {
    ...convert(all as T),
    by_template: mapValues(by_template, convert),
    by_tag: mapValues(by_tag, (values) => mapValues(values, convert)),
    ...(by_corruption && { by_corruption: mapValues(by_corruption, convert) }),
  };
}

/** Where the outcomes are lost, the counts still give the rate. A masked episode's reward is taken to be 0. */
function withMasked(rate: Rate): Rate {
  const { success_rate: successRate, mean_reward: reward, interval, episodes: scored, masked } = rate;
  if (masked === 0) return { ...rate, template_interval: null };
  const share = scored / (scored + masked);
  return {
    ...rate,
    success_rate: (successRate ?? 0) * share,
    interval: [interval[0] * share, interval[1] * share + 1 - share],
    template_interval: null,
    mean_reward: reward === null ? null : reward * share,
    reward_interval: null,
    episodes: scored + masked,
  };
}

function evaluationsOf({ name, eval: old }: StageSummary, summary: Summary, dir: string, lock: Lock): StageEvaluations {
  const fileOf = (when: EvaluationPoint, kind = ''): string => join(dir, EPISODES, linesFile(evaluationName(name, when) + kind));
  const outcomesOf = (when: EvaluationPoint, evaluation: Evaluation | null): Outcome[] | undefined => {
    const outcomes = readLines<Outcome>(fileOf(when, '.outcomes'));
    return evaluation && outcomes.length === evaluation.episodes + evaluation.masked ? outcomes : undefined;
  };
  // The release compared a stage's test tasks with its own training tasks alone.
  const isChecked = lock.evaluated === undefined && summary.stages.length === 1;
  const warnings = lock.evaluated === undefined ? summary.warnings : [];
  const trainedOn = Number(warnings.map((text) => OVERLAP.exec(text)?.[1]).findLast(Boolean) ?? 0);
  const convert = (evaluation: Evaluation, outcomes: Outcome[] | undefined): Evaluation => ({
    ...(outcomes ? summarize(outcomes) : { ...evaluation, ...eachOf<Rate>(evaluation, withMasked), reward_range: null, terms: {} }),
    split: 'test',
    left_out: 0,
    trained_on: trainedOn,
    ...(!isChecked && { unchecked: true }),
  });

  const [before, after] = [outcomesOf('before', old.before), outcomesOf('after', old.after)];
  const origin = summary.stages.find((stage) => isDeepStrictEqual(stage.eval.before, old.before))!.name;
  const wasCopied = origin !== name && !existsSync(fileOf('before'));
  const wasAlike = !lock.changes?.some(({ stage, key, step }) => stage === name && step > 0 && bearsOnProtocol(key));
  let gain = wasAlike && !summary.warnings.some((text) => CHANGED.test(text)) ? old.gain : null;
  if (gain && before && after) gain = compare(before, after);
  else if (old.before?.masked || old.after?.masked) gain = null;
  else gain &&= eachOf<Gain>(gain, (each) => ({ ...each, template_interval: null, masked: 0 }));
  return {
    before: old.before && { ...convert(old.before, before), ...(wasCopied && { measured_in: origin }) },
    after: old.after && convert(old.after, after),
    gain,
    periodic: old.periodic.map((each) => ({ step: each.step, ...convert(each, outcomesOf(each.step, each)) })),
  };
}

function fromFormat1(summary: Summary, dir: string): Summary {
  const locked = existsSync(join(dir, LOCK)) ? readLockFile(join(dir, LOCK)) : {};
  const bestOf = (best: Best | null | undefined): Best | null => (best?.metric.startsWith('train:') ? best : null);
  // That release did not record it, and had one objective that learns from demonstrations.
  const objectiveOf = (name: string): unknown => get(locked, ['stages', name, 'objective', 'plugin'], get(locked, 'objective.plugin'));
  const stages = summary.stages.map((stage): StageSummary => ({
    ...stage,
    learns_from: objectiveOf(stage.name) === 'sft' ? 'demonstrations' : 'rollouts',
    best: bestOf(stage.best),
    eval: evaluationsOf(stage, summary, dir, locked.lock ?? {}),
  }));
  const result = stages[summary.stages.findLastIndex((stage) => isDeepStrictEqual(stage.eval, summary.eval))]?.eval ?? summary.eval;
  const headline = headlineOf(get(locked, 'checkpointing.metric_name'), result);
  const writtenAt = statSync(join(dir, SUMMARY)).mtime.toISOString();
  return { ...summary, format: 2, written_at: writtenAt, headline, best: bestOf(summary.best), eval: result, stages };
}
