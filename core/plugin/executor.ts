// The `executor` slot: where rollouts, gradients and the runs of a sweep are computed. It is experimental.
import type { RecipeConfig } from '../../schemas/options.js';
import type { ModelFiles } from '../model/hub/model-files.js';
import type { Policy } from '../model/policy/policy.js';
import type { Agent, Sampler } from './slots.js';
import type { Actor, Assignment, Rollouts, Trainer } from './trainer.js';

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

/** Whether a worker may have `own` for a key that its run has set to `sent`. */
export type MayDiffer = (key: string, own: unknown, sent: unknown) => boolean;

/** A stage's env, corruptions and agent, started on a worker. */
export interface HostedEnv {
  play(assignments: readonly Assignment[], actor: Actor, sampler: Sampler, warn: Trainer['warn']): Promise<Rollouts>;
  dispose(): Promise<unknown>;
}

/** A stage's policy, loaded on a worker with the weights that the stage started from. */
export interface HostedPolicy {
  readonly policy: Policy;
  dispose(): Promise<unknown>;
}

/** What `recipe worker` gives an executor's `work`, to do jobs with on this machine. */
export interface WorkerHost {
  readonly plugins: readonly PluginCode[];
  /** It aborts when the worker is told to stop. */
  readonly signal: AbortSignal;
  note(text: string): void;
  /**
   * A config that came from a run, validated, with the worker's own settings laid over it. `part` says which plugins will be started.
   * It throws if the config would choose code for them to run (an option marked `perMachine`), or lacks a secret that they need.
   */
  configOf(sent: object, part: 'env' | 'policy' | 'run', mayDiffer: MayDiffer): RecipeConfig;
  openEnv(config: RecipeConfig, files: ModelFiles, stage: { readonly name: string; readonly contextLength: number }): Promise<HostedEnv>;
  openPolicy(
    config: RecipeConfig,
    files: ModelFiles,
    stage: Pick<LoadedStage, 'fromScratch' | 'adapterDir'> & Pick<Agent, 'observes' | 'maxScreenshots'>,
  ): Promise<HostedPolicy>;
  /** Gives a function that trains a run of a sweep into `<scratch>/run`. */
  openRun(run: ReceivedRun, scratch: string): Promise<() => Promise<unknown>>;
}

export type ReceivedRun = Omit<SweepRun, 'stages'> & { readonly stages: readonly Omit<SweepRun['stages'][number], 'shown'>[] };

/** The flags of `recipe worker`, as they were typed. */
export type WorkerFlags = { readonly url: string; readonly take: string; readonly store?: string; readonly timeout: string };
