// The `executor` slot: where rollouts, gradients and the runs of a sweep are computed. It is experimental.
import type { RecipeConfig } from '../../schemas/options.js';
import type { ModelFiles } from '../model/hub/model-files.js';
import type { Trainer } from './trainer.js';

/** How an executor speaks to the user. */
export interface Notices {
  note(text: string): void;
  /** Once a topic. */
  warn(topic: string, message: string): void;
  /** Stands in the progress line. */
  status(text: string): void;
}

/** As much of a plugin as tells whether another process has the same one. */
export interface PluginCode {
  readonly slot: string;
  readonly name: string;
  readonly create: (...args: never[]) => unknown;
}

export interface ExecutorContext {
  /** Its `plugins` are all that it could choose from: the built-in ones and the project's. */
  readonly recipe: { readonly name: string; readonly plugins: readonly PluginCode[] };
  /** The run's folder, or the sweep's. */
  readonly dir: string;
  readonly notices: Notices;
}

/** A stage whose policy is loaded. */
export interface LoadedStage extends ExecutorContext {
  readonly trainer: Trainer;
  /** Its config without secrets. */
  readonly shown: RecipeConfig;
  /** Absent for a model that is only served. */
  readonly files?: ModelFiles;
  readonly fromScratch?: boolean;
  readonly adapterDir?: string;
}

/** One run of a sweep. */
export interface SweepRun {
  readonly name: string;
  readonly scale?: string;
  /** `from` is an earlier stage or a model, and `shown` the config without secrets. */
  readonly stages: readonly Readonly<{ name: string; from?: string; config: RecipeConfig; shown: RecipeConfig }>[];
}

/** The `executor` slot. Without either method, everything runs in this process. */
export interface Executor {
  /** Gives what the stage uses in place of its own policy and `play`. */
  takeStage?(stage: LoadedStage): Promise<Pick<Trainer, 'policy' | 'play'>>;
  /** Gives a function that trains a point of a sweep and puts its run in `dir`. It is called for all points at once. */
  takeSweep?(sweep: ExecutorContext): Promise<(point: SweepRun, dir: string) => Promise<void>>;
}
