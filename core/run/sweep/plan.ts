// Expands a sweep's overrides into points, and checks each before any is run.
import { resolve } from 'node:path';
import isPlainObject from 'lodash/isPlainObject.js';
import omit from 'lodash/omit.js';
import sortBy from 'lodash/sortBy.js';
import { hashOfText } from '../../base/disk.js';
import { counted } from '../../base/format.js';
import { collecting, ConfigError, fail, problemText, type Problem } from '../../config/problem.js';
import { checkRecipe } from '../../recipe/check/index.js';
import type { Recipe, RecipeFiles } from '../../recipe/load.js';
import { typedDirectory } from '../../recipe/run-directory.js';
import { shownConfig } from '../../recipe/secrets.js';
import { isPeriodic } from '../../train/splits.js';

export interface Point {
  /** The command's overrides, with one value each. */
  readonly overrides: readonly string[];
  /** Those of them that differ between points. */
  readonly swept: readonly string[];
  /** Of its resolved config, which is what makes it the same point next time. */
  readonly hash: string;
}

export interface SweepPlan {
  readonly files: RecipeFiles;
  readonly name: string;
  readonly overrides: readonly string[];
  readonly dir: string;
  readonly points: readonly Point[];
  /** How many points were left out because an earlier one has the same config. */
  readonly repeats: number;
}

/** Faults that are reported before the rest are only counted. */
const MOST_FAULTS = 20;

/** The maps in which order counts. */
const ORDERED: readonly string[] = ['corruption', 'batch'];

/** Of what each stage trains, so that a recipe and its lock file have the same. Where it is run and written does not count. */
export function hashOf(recipe: Recipe): string {
  const stages = recipe.stages.map((stage) => {
    const idle = isPeriodic(stage.config) ? [] : ['data.val_on_test', 'data.val_size'];
    return [stage.name, stage.from, omit(shownConfig(recipe, stage), 'run', 'executor', ...idle)];
  });
  const canonical = (key: string, value: unknown): unknown => {
    if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))) return String(value);
    if (!isPlainObject(value) || ORDERED.includes(key)) return value;
    return Object.fromEntries(sortBy(Object.entries(value as object), 0));
  };
  return hashOfText(JSON.stringify(stages, canonical), 12);
}

/** Each fault once, with the first point that has it. */
function refusal(faults: ReadonlyMap<string, { problem: Problem; points: Point['swept'][] }>, total: number): ConfigError {
  const problems = [...faults.values()].map(({ problem, points: [first, ...others] }): Problem => {
    const where = `in the point ${first!.join(' ')}${others.length > 0 ? ` and ${counted(others.length, 'other')}` : ''}`;
    return others.length + 1 === total ? problem : { ...problem, message: `${problem.message} (${where})` };
  });
  const more = problems.length > MOST_FAULTS ? `and ${counted(problems.length - MOST_FAULTS, 'more fault')}; ` : '';
  return new ConfigError([...problems.slice(0, MOST_FAULTS), { message: `${more}no point of the sweep was run` }]);
}

/** Expands a sweep and checks all of its points. It writes nothing. */
export async function planSweep(files: RecipeFiles, overrides: readonly string[], cwd: string = typedDirectory()): Promise<SweepPlan> {
  const jobs = files.jobs(overrides);
  if (jobs.length === 0) fail(undefined, 'the sweep has no points', 'one of its ranges or globs is empty');
  const varies = jobs[0]!.map((first, column) => jobs.some((job) => job[column] !== first));
  const faults = new Map<string, { problem: Problem; points: Point['swept'][] }>();
  const points = new Map<string, Point>();
  const dirs = new Set<string | null>();
  let name = '';

  for (const job of jobs) {
    const swept = job.filter((_, column) => varies[column]);
    const problems: Problem[] = [];
    const recipe = collecting(problems, () => files.draft(job));
    if (recipe) problems.push(...(await checkRecipe(recipe)).errors);
    for (const [text, problem] of new Map(problems.map((each) => [problemText(each), each]))) {
      if (!faults.has(text)) faults.set(text, { problem, points: [] });
      faults.get(text)!.points.push(swept);
    }
    if (!recipe || problems.length > 0) continue;
    const hash = hashOf(recipe);
    if (!points.has(hash)) points.set(hash, { overrides: job, swept, hash });
    dirs.add(recipe.config.run.dir);
    name = recipe.name;
  }
  if (faults.size > 0) throw refusal(faults, jobs.length);
  if (dirs.size > 1) fail(undefined, 'run.dir differs between points', "give the sweep's one folder; each point gets its own inside it");

  const dir = resolve(cwd, [...dirs][0] ?? resolve(cwd, 'runs', `${name}-sweep-${hashOfText(JSON.stringify(overrides), 8)}`));
  return { files, name, overrides, dir, points: [...points.values()], repeats: jobs.length - points.size };
}
