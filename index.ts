// `recipe-rl`: running a recipe, and what every plugin is written with. docs/stability.md has the promise.
import type { Plugin } from './core/plugin/define.js';
import type { EvaluationOptions } from './core/run/evaluate.js';
import type { RunResult } from './core/run/record.js';
import type { RunOptions } from './core/run/run.js';

// Defining a plugin.
export {
  definePlugin, type CheckContext, type FrozenStage, type Lifecycle, type Plugin, type RunContext, type SlotName, type StageContext,
} from './core/plugin/define.js';

// What the plugin of each slot builds, and what it is given. The other slots are in experimental.ts.
export type { Objective, Optimizer, TokenTensors } from './core/model/policy/training.js';
export type { Slots } from './core/plugin/define.js';
export type { StepMetrics } from './core/plugin/domain.js';
export type {
  Advantage, Agent, Batch, Clipping, Corruption, Disturbance, Env, EnvSession, Guard, Kl, LoggedRun, Logger, Reward, SampledReply,
  Scheduler, ScoreContext, Tasks,
} from './core/plugin/slots.js';

// The domain: tasks, episodes and chats.
export type { Image, Message, MessageCall, MessagePart, Tool } from './core/model/chat/messages.js';
export type {
  Action, Ending, Episode, EpisodeAdvantage, Json, Modality, Observation, PageElement, Point, Score, ScoredEpisode, Task, TaskSplits,
  ToolCall, Turn, TurnAdvantage, Verdict,
} from './core/plugin/domain.js';

// Errors, whose class decides the exit code; and the keyed random numbers that make a run repeatable.
export { CheckError, InputError, messageOf, RecipeError } from './core/base/errors.js';
export { Random } from './core/base/random.js';

// Tensor formulas, for a loss or an optimizer.
export { maximum, minimum, where } from './core/tensor/tensor.js';
export type { Tensor } from './core/tensor/tensor.js';

// A run's options and result.
export type { Summary } from './core/run/folder/summary.js';
export type { EvaluationOptions, RunOptions, RunResult };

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

/** Does what `recipe eval <recipe> [overrides]` does. `recipe` may also be a run folder or a checkpoint. */
export async function evaluate(
  recipe: string,
  overrides: readonly string[] = [],
  { plugins = [], ...options }: EvaluationOptions & { readonly plugins?: readonly Plugin[] } = {},
): Promise<RunResult> {
  const { builtins } = await import('./plugins/index.js');
  const { evaluateInRunDirectory } = await import('./core/run/evaluate.js');
  return evaluateInRunDirectory(recipe, overrides, { ...options, plugins: [...builtins, ...plugins] });
}
