// What `validate`, `explain`, `diff` and completion work on: a recipe or a plain Hydra config, opened so that errors do not stop them.
import { resolve } from 'node:path';
import { Composer, type ComposeOptions } from '../../config/composer.js';
import { childOf, isMap } from '../../config/node.js';
import type { Problem } from '../../config/problem.js';
import { isFile, type Source } from '../../config/source.js';
import type { Composition } from '../composition.js';
import { isPlainConfig, plainSource } from '../find.js';
import { openRecipe, type LoadOptions, type Recipe } from '../load.js';
import { withoutSecrets } from '../secrets.js';
import { ONLY_STAGE } from '../stages.js';

export type SubjectOptions = LoadOptions & Pick<ComposeOptions, 'dialect'>;

/** A recipe or a plain config, as far as it composes. A plain config has one stage. */
export interface Subject extends Pick<Composition, 'stages' | 'choices' | 'problems' | 'lock' | 'site'> {
  /** Absent for a plain config. */
  readonly recipe?: Recipe;
  /** Those of a plain config's files and resolvers. */
  readonly warnings: readonly Problem[];
  /** The options of a group. */
  options(group: string): string[];
}

function openPlain(source: Source, path: string, overrides: readonly string[], { dialect }: SubjectOptions): Subject {
  const warnings: Problem[] = [];
  const composer = new Composer(path, { source, dialect, onWarning: (problem) => warnings.push(problem) });
  const { tree, layers, choices, resolution } = composer.draft(overrides);
  const resolved = resolution.tree();
  const whole = isMap(resolved) ? withoutSecrets(resolved, process.env, false) : tree;
  const stages = new Map([[ONLY_STAGE, { tree: whole, layers, faults: [] }]]);
  return { stages, choices, problems: resolution.problems, warnings, options: (group) => source.options(group) };
}

/** Throws only when the files or the overrides cannot be read at all; other faults are the subject's `problems`. */
export async function openSubject(ref: string, overrides: readonly string[], options: SubjectOptions): Promise<Subject> {
  const path = resolve(options.cwd ?? '', ref);
  const source = plainSource(path);
  // A file with `recipe: "1"` or `recipe: 2` was meant as a recipe, and the loader says what is wrong with it.
  const isMarked = isFile(path) && /^\d+$/.test(String(childOf(source.read(path).root, 'recipe')?.value));
  if (options.dialect === 'nemo-rl' || (isPlainConfig(path, source) && (!isMarked || options.dialect === 'hydra'))) {
    return openPlain(source, path, overrides, options);
  }
  const files = await openRecipe(ref, options);
  const recipe = files.draft(overrides);
  return { ...recipe.composition, recipe, warnings: [], options: (group) => files.options(group) };
}
