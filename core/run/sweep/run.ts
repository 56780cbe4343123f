// `recipe run --multirun`: trains the points of a sweep that have not completed, one after another, or all at once on an executor's
// workers.
import { setMaxListeners } from 'node:events';
import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import memoize from 'lodash/memoize.js';
import { untilAborted } from '../../base/deadline.js';
import { Display } from '../../base/display.js';
import { CheckError, messageOf, RecipeError } from '../../base/errors.js';
import { lockFolderWhenFree } from '../../base/folder-lock.js';
import { counted } from '../../base/format.js';
import { escapeInterpolation } from '../../config/interpolation.js';
import { quote } from '../../config/override.js';
import { Graph } from '../../plugin/graph.js';
import { secretOverrides } from '../../recipe/check/lost-secrets.js';
import { LOCK } from '../../recipe/lock-file.js';
import { shownConfig } from '../../recipe/secrets.js';
import { readSummary, type Summary } from '../folder/summary.js';
import { Crashed, Interrupted } from '../interrupt.js';
import { resumeRun } from '../resume.js';
import { runRecipe, type Load, type RunOptions } from '../run.js';
import { noticesOf } from '../stage/stage.js';
import { prepareFolder, SweepFolder } from './folder.js';
import { InputWatch } from './outdated.js';
import type { Point, SweepPlan } from './plan.js';
import { figuresOf, groupsOf, mixesProtocols, type PointRecord, type SweepRecord } from './results.js';

function recordOf(point: Point, folder: SweepFolder): PointRecord {
  const finished = folder.finished(point);
  const pending = { overrides: point.swept, config_hash: point.hash, status: 'pending', dir: null } as const;
  return finished ? { ...pending, status: 'completed', dir: finished.name, figures: figuresOf(finished.summary) } : pending;
}

type Outcome = Omit<PointRecord, 'overrides' | 'config_hash'>;

type Train = (point: Point, dir: string) => Promise<Summary>;

function trainHere(plan: SweepPlan, options: RunOptions): Train {
  const reopen: Load = (file, overrides) => Promise.resolve(plan.files.sibling(file).load(overrides));
  return async (point, dir) => {
    if (existsSync(join(dir, LOCK))) {
      const secrets = secretOverrides(plan.files.load(point.overrides));
      return (await resumeRun(dir, secrets, reopen, options)).summary;
    }
    return (await runRecipe(plan.files.load([...point.overrides, `run.dir=${quote(escapeInterpolation(dir))}`]), options)).summary;
  };
}

/** Hands `work` the executor's way to train a point, if it takes whole points. */
async function withExecutor(plan: SweepPlan, display: Display, work: (train: Train | undefined) => Promise<void>): Promise<void> {
  const recipe = plan.files.load(plan.points[0]!.overrides);
  const graph = new Graph(recipe.stages[0]!.config, recipe.plugins, () => Promise.reject(new Error('an executor cannot need the model')));
  const warn = memoize((_topic: string, message: string) => display.note(`warning: ${message}`));
  try {
    const executor = await graph.buildAlone('executor');
    if (!executor.takeSweep) return await work(undefined);
    await graph.start();
    const train = await executor.takeSweep({ recipe, dir: plan.dir, notices: noticesOf(display, warn) });
    await work(async (point, dir) => {
      const own = plan.files.load(point.overrides);
      await train({ ...own, stages: own.stages.map((stage) => ({ ...stage, shown: shownConfig(own, stage) })) }, dir);
      return readSummary(dir)!;
    });
  } finally {
    await graph.dispose();
  }
}

/** However the point ends, that is its result and no error. */
async function outcomeOf(dir: string, train: () => Promise<Summary>, options: RunOptions): Promise<Outcome> {
  const name = basename(dir);
  try {
    return { status: 'completed', dir: name, figures: figuresOf(await train()) };
  } catch (error) {
    const failure = error instanceof CheckError ? 'stopped' : 'failed';
    const isInterrupted = (options.signal?.aborted && !(error instanceof Crashed)) || error instanceof Interrupted;
    const status = isInterrupted ? 'interrupted' : failure;
    const shown = error instanceof Error && !(error instanceof RecipeError) ? error.stack : messageOf(error);
    if (!options.signal?.aborted) new Display(options.progress).note(`the point ${isInterrupted ? 'was ' : ''}${status}: ${shown}`);
    return { status, dir: existsSync(dir) ? name : null, error: messageOf(error) };
  }
}

/** The folder, without the runs whose inputs have changed since. */
async function currentFolder(plan: SweepPlan, display: Display, { signal }: RunOptions): Promise<SweepFolder> {
  const folder = new SweepFolder(plan);
  const watch = new InputWatch(signal ?? new AbortController().signal);
  const changes = new Set<string>();
  let outdated = 0;
  for (const point of plan.points) {
    const found = await folder.dropOutdated(point, (dir) => watch.changesSince(dir, plan.files.load(point.overrides)));
    if (found.length === 0 || folder.begun(point)) continue;
    outdated++;
    for (const change of found) changes.add(change);
  }
  if (outdated > 0) display.note(`${counted(outdated, 'point')} will run again, in new folders:\n  ${[...changes].join('\n  ')}`);
  return folder;
}

async function runPoints(plan: SweepPlan, folder: SweepFolder, display: Display, options: RunOptions): Promise<SweepRecord> {
  const points = plan.points.map((point) => recordOf(point, folder));
  const save = (status: SweepRecord['status']): SweepRecord => {
    const headline = points.some(({ figures }) => figures?.headline === 'mean_reward') ? 'mean_reward' : 'success_rate';
    const record = { format: 1, recipe: plan.name, overrides: plan.overrides, status, headline, points, groups: groupsOf(points) } as const;
    folder.write(record);
    return record;
  };

  const skipped = points.filter(({ status }) => status === 'completed').length;
  display.note(`sweep of ${counted(points.length, 'point')} in ${plan.dir}${skipped > 0 ? `; skipping ${skipped} finished before` : ''}`);
  if (plan.repeats > 0) display.note(`left out: ${counted(plan.repeats, 'point')} with the same config as an earlier one`);

  const runPoint = async (index: number, name: string, train: Train): Promise<void> => {
    const [point, record, dir] = [plan.points[index]!, points[index]!, join(plan.dir, name)];
    points[index] = { ...record, status: 'running', dir: name };
    save('running');
    // Written at once, since the process may have to exit before the point's plugins have stopped.
    const interrupt = (): void => {
      points[index] = { ...record, status: 'interrupted', dir: existsSync(dir) ? name : null };
      save('interrupted');
    };
    options.signal?.addEventListener('abort', interrupt);
    points[index] = { ...record, ...(await outcomeOf(dir, () => train(point, dir), options)) };
    options.signal?.removeEventListener('abort', interrupt);
  };
  const labelOf = (index: number): string => `point ${index + 1} of ${points.length}  ${plan.points[index]!.swept.join(' ')}`.trimEnd();
  const open = [...points.keys()].filter((index) => points[index]!.status !== 'completed');

  const inTurn = async (): Promise<void> => {
    for (const index of open) {
      if (options.signal?.aborted) return;
      display.note(`\n${labelOf(index)}`);
      await runPoint(index, folder.begun(plan.points[index]!) ?? folder.nextName(plan.points[index]!), trainHere(plan, options));
    }
  };
  const atOnce = async (train: Train): Promise<void> => {
    const { signal = new AbortController().signal } = options;
    setMaxListeners(0, signal);
    const send = async (index: number): Promise<void> => {
      await runPoint(index, folder.nextName(plan.points[index]!), (point, dir) => untilAborted(signal, () => train(point, dir)));
      if (signal.aborted) return;
      save('running');
      display.note(`${labelOf(index)}: ${points[index]!.status}`);
    };
    await Promise.all(open.map(send));
  };
  if (open.length > 0) await withExecutor(plan, display, (train) => (train ? atOnce(train) : inTurn()));

  if (options.signal?.aborted) {
    save('interrupted');
    display.note('the same command goes on with the points that have not finished');
    throw options.signal.reason;
  }
  return save(points.every(({ status }) => status === 'completed') ? 'completed' : 'failed');
}

async function runLocked(plan: SweepPlan, display: Display, options: RunOptions): Promise<SweepRecord> {
  const record = await runPoints(plan, await currentFolder(plan, display, options), display, options);
  if (!mixesProtocols(record.points)) return record;
  // Either the seed draws the test tasks, or a file was changed while the sweep ran.
  const folder = await currentFolder(plan, display, options);
  const isOutdated = plan.points.some((point, index) => record.points[index]!.status === 'completed' && !folder.finished(point));
  return isOutdated ? runPoints(plan, folder, display, options) : record;
}

/** Runs or resumes the points that have not completed. An abort rejects with the signal's reason. */
export async function runSweep(plan: SweepPlan, options: RunOptions = {}): Promise<SweepRecord> {
  const display = new Display(options.progress);
  prepareFolder(plan.dir);
  const release = await lockFolderWhenFree(plan.dir, (text) => display.note(text), options.signal);
  return runLocked(plan, display, options).finally(release);
}
