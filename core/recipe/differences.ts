// The settings in which a config differs from another, or from the values that `paper.sources` cites.
import { isDeepStrictEqual } from 'node:util';
import get from 'lodash/get.js';
import isPlainObject from 'lodash/isPlainObject.js';
import type { RecipeConfig } from '../../schemas/options.js';
import { table } from '../base/format.js';
import type { Recipe, Stage } from './load.js';
import { shownConfig } from './secrets.js';

/** A setting whose value is not the one it is compared with. Null stands for a key that is absent. */
export interface Difference {
  readonly key: string;
  readonly value: unknown;
  readonly expected: unknown;
}

export type StageDifference = Difference & { readonly stage: string };

/** The keys of `paper.sources` whose value here is neither the paper's nor that of the paper's code. */
export function differencesFromPaper(config: RecipeConfig): Difference[] {
  return Object.entries(config.paper.sources).flatMap(([key, source]) => {
    const published: unknown[] = [source.paper, source.code].filter((value) => value !== undefined);
    const found: unknown = get(config, key) ?? null;
    // A name in a slot is short for `{plugin: name}`.
    const value: unknown = typeof published[0] === 'string' ? get(found, 'plugin', found) : found;
    if (published.length === 0 || published.some((each) => isDeepStrictEqual(each, value))) return [];
    return [{ key, value, expected: published[0] }];
  });
}

export function differencesBetween(value: unknown, expected: unknown, key = ''): Difference[] {
  if (isDeepStrictEqual(value, expected)) return [];
  if (!isPlainObject(value) || !isPlainObject(expected)) return [{ key, value: value ?? null, expected: expected ?? null }];
  const [ours, theirs] = [new Map(Object.entries(value as object)), new Map(Object.entries(expected as object))];
  const names = new Set([...theirs.keys(), ...ours.keys()]);
  return [...names].flatMap((name) => differencesBetween(ours.get(name), theirs.get(name), key ? `${key}.${name}` : name));
}

export function differencesText(differences: readonly Difference[], here: string, there: string): string {
  const shown = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
  return table([['', here, there], ...differences.map(({ key, value, expected }) => [key, shown(value), shown(expected)])]);
}

/** What overrides have changed in one stage of a run's `own` recipe. Where the run is written does not count. */
export function overriddenIn(stage: Pick<Stage, 'name'>, recipe: Recipe, own: Recipe): StageDifference[] {
  const differences = differencesBetween(shownConfig(recipe, stage), shownConfig(own, stage));
  return differences.filter(({ key }) => key !== 'run.dir').map((difference) => ({ ...difference, stage: stage.name }));
}
