import type { RecipeConfig } from '../../schemas/options.js';
import type { ModelFiles } from '../model/hub/model-files.js';
import type { Recipe } from '../recipe/load.js';
import type { Trainer } from '../train/trainer.js';

/** How an executor speaks to the user. */
export interface Notices {
  note(text: string): void;
  /** Once a topic. */
  warn(topic: string, message: string): void;
  /** Stands in the progress line. */
  status(text: string): void;
}

export interface ExecutorContext {
  readonly recipe: Recipe;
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

/** Without either method, all runs in this process. */
export interface Executor {
  /** Gives what the stage uses in place of its own policy and `play`. */
  takeStage?(stage: LoadedStage): Promise<Pick<Trainer, 'policy' | 'play'>>;
  /** Gives a function that trains a point of a sweep and puts its run in `dir`. It is called for all points at once. */
  takeSweep?(sweep: ExecutorContext): Promise<(point: Recipe, dir: string) => Promise<void>>;
}
