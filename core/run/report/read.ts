// Reads run folders and sweeps, as far as a report needs them. No plugin is loaded, so any run opens anywhere.
import { existsSync } from 'node:fs';
import { basename, join, relative, resolve } from 'node:path';
import omit from 'lodash/omit.js';
import sumBy from 'lodash/sumBy.js';
import uniqBy from 'lodash/uniqBy.js';
import type { RecipeConfig } from '../../../schemas/options.js';
import { InputError } from '../../base/errors.js';
import { isFolderLocked } from '../../base/folder-lock.js';
import { hiddenRecords } from '../../base/secrets.js';
import { readLines, readRecord } from '../../base/versioned.js';
import { fromPlain, toPlain, type MapNode } from '../../config/node.js';
import { LOCK, readLockFile, SWEEP, type Lock } from '../../recipe/lock-file.js';
import { withoutSecrets } from '../../recipe/secrets.js';
import type { EvaluationPoint } from '../../train/evaluation.js';
import { evaluationName, linesFile } from '../folder/episodes.js';
import { EPISODES, SUMMARY } from '../folder/layout.js';
import { readMetrics, type MetricsLine } from '../folder/metrics.js';
import { readSummary, type StageSummary, type Status, type Summary } from '../folder/summary.js';
import type { PointRecord, SweepRecord } from '../sweep/results.js';

export type Config = Partial<RecipeConfig>;

export interface RunView {
  readonly dir: string;
  readonly label: string;
  /** `died`: its summary says `running`, but no process has locked the folder. */
  readonly status: Status | 'died';
  readonly summary: Summary;
  readonly metrics: readonly MetricsLine[];
  readonly lock: Lock;
  /** The recipe without its stages. */
  readonly config: Config;
  /** The whole config of each stage, begun or not. */
  readonly stages: ReadonlyMap<string, Config>;
  /** The sweep that it was read through, and its place there. */
  readonly sweep?: { readonly dir: string; readonly points: readonly PointRecord[]; readonly point: PointRecord };
}

type Found = Pick<RunView, 'dir' | 'sweep'>;

// The first release hid fewer secrets in what it wrote, and a report is made to be passed on. So what is read goes through the rules by
// which it would be written today: those of a lock file for settings, and `hiddenRecords` for the rest.
function hiddenSettings<T extends object>(settings: T): T {
  return toPlain(withoutSecrets(fromPlain(settings, { kind: 'other', label: LOCK }) as MapNode, {}, false)) as T;
}

function hiddenSummary(summary: Summary): Summary {
  return hiddenRecords([{ ...summary, ...hiddenSettings({ paper_differences: summary.paper_differences }) }])[0]!;
}

/** A step's metrics are written at once, and the summary only now and then. */
function caughtUp(summary: Summary, metrics: readonly MetricsLine[], stages: RunView['stages']): Summary {
  const later = summary.status === 'completed' ? [] : metrics.filter(({ step }) => step > summary.steps);
  const last = later.at(-1);
  if (!last) return summary;
  const total = stages.get(last.stage)?.grpo?.max_num_steps ?? 0;
  return {
    ...summary,
    steps: last.step,
    optimizer_updates: summary.optimizer_updates + sumBy(later, (line) => line.optimizer_updates ?? 0),
    wall_seconds: summary.wall_seconds + sumBy(later, (line) => Number(line['step_seconds'] ?? 0)),
    progress: summary.status === 'running' ? { stage: last.stage, activity: 'training', finished: last.stage_step, total } : undefined,
  };
}

function readRun({ dir, sweep }: Found, label: string): RunView {
  const locked: { lock?: Lock; stages?: Record<string, Config> } = hiddenSettings(readLockFile(join(dir, LOCK)));
  const { lock = {}, stages: own = {}, ...config } = locked;
  // Asked first, since a run writes how it ended before it releases its lock.
  const isLocked = isFolderLocked(dir);
  const summary = readSummary(dir);
  if (!summary) throw new InputError(`${join(dir, SUMMARY)} is missing or damaged`);
  // In a lock file, a stage's sections replace the recipe's whole.
  const names = Object.keys(own).length > 0 ? Object.keys(own) : [summary.stages[0]?.name ?? 'train'];
  const stages = new Map(names.map((name) => [name, { ...omit(config, 'paper'), ...own[name] }]));
  const status = summary.status === 'running' && !isLocked ? 'died' : summary.status;
  const metrics = readMetrics(dir);
  return { dir, label, status, summary: caughtUp(hiddenSummary(summary), metrics, stages), metrics, lock, config, stages, sweep };
}

/** Only the points that `sweep.json` names: the folder's other runs are of earlier commands, or were given up. */
function pointsIn(dir: string): Found[] {
  const { points } = hiddenRecords<Partial<SweepRecord>>([readRecord<SweepRecord>(join(dir, SWEEP)) ?? {}])[0]!;
  if (!Array.isArray(points)) throw new InputError(`${join(dir, SWEEP)} is damaged\n  name the run folders in ${dir} instead`);
  const begun = (points as PointRecord[]).flatMap((point) => {
    const folder = point.dir && join(dir, basename(point.dir));
    if (!folder || ![LOCK, SUMMARY].every((name) => existsSync(join(folder, name)))) return [];
    return [{ dir: folder, sweep: { dir, points, point } }];
  });
  if (begun.length === 0) throw new InputError(`no point of the sweep in ${dir} has begun, so there is nothing to report`);
  return begun;
}

function runsIn(path: string): Found[] {
  const dir = resolve(path);
  if (existsSync(join(dir, LOCK))) return [{ dir }];
  if (existsSync(join(dir, SWEEP))) return pointsIn(dir);
  throw new InputError(`${dir} is not a run folder: it has no ${LOCK}`);
}

/** A sweep's folder stands for its points. */
export function readRuns(paths: readonly string[]): RunView[] {
  const found = uniqBy(paths.flatMap(runsIn), 'dir');
  const names = found.map(({ dir, sweep }) => sweep?.point.overrides.join(' ') || basename(dir));
  const areDistinct = new Set(names).size === names.length;
  return found.map((each, index) => readRun(each, areDistinct ? names[index]! : relative('.', each.dir) || '.'));
}

/** The lines of a stage's evaluation. A `before` that it took over has no files of its own, or only its outcomes. */
export function evaluationLines<T>({ dir }: RunView, stage: StageSummary, when: EvaluationPoint, kind: '' | '.outcomes'): T[] {
  const names = [stage.name, (when === 'before' && stage.eval.before?.measured_in) || stage.name];
  const [own, taken] = names.map((name) => join(dir, EPISODES, linesFile(evaluationName(name, when) + kind)));
  return readLines<T>(existsSync(own!) ? own! : taken!);
}

/** The stage trained on demonstrations, whose success and reward say nothing of the model. */
export function isDemonstrated({ summary }: RunView, stage: string | undefined): boolean {
  return summary.stages.some(({ name, learns_from: source }) => name === stage && source === 'demonstrations');
}
