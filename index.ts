import type { Plugin } from './core/plugin/define.js';
import type { RunResult } from './core/run/record.js';
import type { RunOptions } from './core/run/run.js';

export { CheckError, InputError, RecipeError } from './core/base/errors.js';
export { definePlugin } from './core/plugin/define.js';
export { maximum, minimum, where } from './core/tensor/index.js';

export type { Image, Message } from './core/model/chat/messages.js';
export type { CheckContext, Slots } from './core/plugin/define.js';
export type { EnvSession } from './core/plugin/slots.js';
export type { Summary } from './core/run/folder/summary.js';
export type { Tensor } from './core/tensor/index.js';
export type { Action, Episode, Observation, Score, ScoredEpisode, Task, Turn, Verdict } from './core/plugin/domain.js';
export type { Plugin, RunOptions, RunResult };

/**
 * Does what `recipe run <recipe> [overrides]` does. `plugins` join the built-in ones and the project's.
 * A lock file is run in its own run's directory, which is the process's working directory until the run ends.
 * The trainer is imported here, so that a file which only defines a plugin stays quick to load.
 */
export async function run(
  recipe: string,
  overrides: readonly string[] = [],
  { plugins = [], ...options }: RunOptions & { readonly plugins?: readonly Plugin[] } = {},
): Promise<RunResult> {
  const { builtins } = await import('./plugins/index.js');
  const { loadToRun } = await import('./core/recipe/check/index.js');
  const { runRecipe } = await import('./core/run/run.js');
  const { inRunDirectory } = await import('./core/recipe/run-directory.js');
  const loading = { plugins: [...builtins, ...plugins], progress: options.progress };
  return inRunDirectory(recipe, loading, async (ref) => runRecipe(await loadToRun(ref, overrides, loading), options));
}
