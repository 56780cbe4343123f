import { existsSync } from 'node:fs';
import { basename, join, relative, resolve } from 'node:path';
import type { RecipeConfig } from '../../schemas/options.js';
import { InputError } from '../errors.js';
import { namesIn } from '../run/disk.js';
import { LOCK, SUMMARY, SWEEP } from '../run/folder.js';
import { readLockFile, type Lock } from '../run/lock.js';
import { readMetrics, type MetricsLine } from '../run/metrics-file.js';
import { readSummary, type Summary } from '../run/summary.js';

/** A run folder, as far as a report reads it. No plugin is loaded, so any run opens anywhere. */
export interface RunView {
  readonly dir: string;
  readonly label: string;
  readonly colour: string;
  readonly summary: Summary;
  readonly metrics: readonly MetricsLine[];
  readonly lock: Lock;
  readonly config: Partial<RecipeConfig>;
}

/** Okabe and Ito's colours, which the colour-blind can tell apart. */
const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9', '#8c6d31', '#7f7f7f'];

function readRun(dir: string, label: string, index: number): RunView {
  const { lock = {}, ...config } = readLockFile(join(dir, LOCK));
  const summary = readSummary(dir);
  if (!summary) throw new InputError(`${join(dir, SUMMARY)} is missing or damaged`);
  return { dir, label, colour: COLOURS[index % COLOURS.length]!, summary, metrics: readMetrics(dir), lock, config };
}

function runsIn(path: string): string[] {
  const dir = resolve(path);
  if (existsSync(join(dir, LOCK))) return [dir];
  const points = existsSync(join(dir, SWEEP)) ? namesIn(dir).map((name) => join(dir, name)) : [];
  const runs = points.filter((point) => existsSync(join(point, LOCK)));
  if (runs.length === 0) throw new InputError(`${dir} is not a run folder: it has no ${LOCK}`);
  return runs;
}

/** A sweep's folder stands for its points. */
export function readRuns(paths: readonly string[]): RunView[] {
  const dirs = [...new Set(paths.flatMap(runsIn))];
  const areDistinct = new Set(dirs.map((dir) => basename(dir))).size === dirs.length;
  return dirs.map((dir, index) => readRun(dir, areDistinct ? basename(dir) : relative('.', dir), index));
}
