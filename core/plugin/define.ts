// What a plugin is: a slot, a name, a schema of its options, and a function that builds the slot's object.
// slots.ts says what each slot's object must do.
import type { RecipeConfig } from '../../schemas/options.js';
import type { ModelFiles } from '../model/hub/model-files.js';
import type { Episode, Task, TaskSplits } from './domain.js';
import type { Executor, WorkerFlags, WorkerHost } from './executor.js';
import type { ServeFlags, ServeHost } from './serving.js';
import type { Built, TrainerSlots } from './slots.js';

/** What each slot's plugin builds. */
export interface Slots extends TrainerSlots {
  executor: Executor;
}

export type SlotName = keyof Slots;
export type BuiltSlots = Built<Slots>;

/** What any slot's object may also have. */
export interface Lifecycle {
  /** Launches browsers and processes. It is called after that of each slot that the plugin `needs`, and before weights load. */
  start?(): Promise<void>;
  /** Also called when `start` failed or never ran. */
  dispose?(): Promise<void>;
  /** Writes what the plugin has gathered so far into `dir`, an empty folder of its own in a checkpoint. */
  save?(dir: string): Promise<void>;
  /** Reads that folder when a run resumes, after `start`. */
  restore?(dir: string): Promise<void>;
}

/** Episodes to play: `rollouts` of each task. `key` is part of their ids, and keys their randomness with the seed and the task. */
export interface PlayRequest {
  readonly tasks: readonly Task[];
  readonly rollouts: number;
  readonly key: readonly (string | number)[];
}

/** An earlier stage as it ended: its weights, env, agent, reward and sampling settings. They are loaded when they are first needed. */
export interface FrozenStage {
  readonly config: RecipeConfig;
  splits(): Promise<TaskSplits>;
  /** Each task's episodes. One without a `verdict` ended in an `env_error`. */
  play(request: PlayRequest): Promise<Episode[][]>;
  /** The same episodes, each with the `score` of that stage's reward, unless it is masked. */
  score(episodes: readonly Episode[]): Promise<Episode[]>;
  /** Frees the weights and stops the plugins. Call it in `dispose` at the latest. */
  close(): Promise<void>;
}

/** What a plugin may ask of the run that its stage belongs to. */
export interface RunContext {
  /** The name of the plugin's own stage. */
  readonly stage: string;
  /** Call it in `create`, so that a wrong name is refused before the run starts. `key` is the option that holds the name. */
  frozen(name: string, key: string): FrozenStage;
  /** Calls `generate` once and keeps the training tasks in the run folder, where a resumed run finds them. An evaluation gets none. */
  generatedTasks(generate: (progress: (done: number, total: number) => void) => Promise<readonly Task[]>): Promise<readonly Task[]>;
}

/** What `create` gets, beside the slots that it `needs`. */
export interface StageContext {
  /** The stage's resolved config. */
  readonly config: RecipeConfig;
  /** The key that holds the plugin's own options, for its messages: `reward`, or `reward.terms.style` as a part of another. */
  readonly key: string;
  /** The model is opened late: a plugin of the `env`, `corruption`, `agent`, `tasks` or `reward` slot must need `model` to read this. */
  readonly modelFiles: ModelFiles;
  /** The earlier stages, and the run folder's store of generated tasks. */
  readonly run: RunContext;
}

/** What a rule across keys reads, and how it objects. Keys are whole and dotted; a section stands for all of its keys. */
export interface CheckContext {
  /** The stage's resolved config. */
  readonly config: RecipeConfig;
  /** The key that holds the plugin's own options, such as `clipping` or `advantage.estimator`. */
  readonly key: string;
  /** The run does not start. It is reported where one of `keys` was set. */
  error(keys: readonly string[], message: string, hint?: string): void;
  warn(keys: readonly string[], message: string, hint?: string): void;
  /** `keys` do nothing in this stage, given the values of `causes`. The user is told of those that are set and do nothing in any stage. */
  noEffect(keys: readonly string[], causes: readonly string[], reason: string): void;
}

export interface Plugin<S extends SlotName = SlotName, Options = never, Needs extends SlotName = SlotName> {
  readonly slot: S;
  /** What a recipe calls it. Of two with one slot and name, the later counts. */
  readonly name: string;
  /** A JSON Schema of the options, with their defaults and descriptions. */
  readonly schema: Readonly<Record<string, unknown>>;
  /** Other slots, handed to `create` already built. */
  readonly needs?: readonly Needs[];
  /** For an `env`: the plugins, by name, that these slots hold where a recipe names none. */
  readonly defaults?: { readonly agent?: string; readonly reward?: string };
  /** For a `model`: the values of `model_type` in `config.json` that `model: auto` picks it for. */
  readonly modelTypes?: readonly string[];
  /** The option that holds another plugin of this slot, by default the one that this replaced. It arrives built, as `wrapped`. */
  readonly wraps?: string;
  /** The option that holds a map from names to other plugins of this slot. They arrive built, as `parts`. */
  readonly combines?: string;
  /** Rules that the schema cannot state. It is called before a run and by `recipe validate`, in each stage that uses the plugin. */
  check?(options: Options, context: CheckContext): void;
  /** For an `executor`: what `recipe worker` runs. It takes jobs until `host.signal` aborts. */
  work?(flags: WorkerFlags, host: WorkerHost): Promise<void>;
  /** For an `agent`: what `recipe serve` runs. It answers calls until `host.signal` aborts. */
  serve?(flags: ServeFlags, host: ServeHost): Promise<void>;
  /** Gets the options validated, with their defaults. It must be cheap: it also runs when a recipe is only checked. */
  create(
    options: Options,
    context: StageContext & Pick<BuiltSlots, Needs> & { readonly wrapped?: Slots[S]; readonly parts?: Readonly<Record<string, Slots[S]>> },
  ): (Slots[S] & Lifecycle) | Promise<Slots[S] & Lifecycle>;
}

/**
 * Gives the plugin back, with the types of its slot, options and needs inferred.
 *
 * @example
 * export default definePlugin({
 *   slot: 'scheduler',
 *   name: 'linear',
 *   schema: { type: 'object', properties: { floor: { type: 'number', default: 0 } } },
 *   create: ({ floor }) => ({ factor: (step, steps) => Math.max(floor, 1 - step / steps) }),
 * });
 */
export function definePlugin<S extends SlotName, Options, Needs extends SlotName = never>(
  plugin: Plugin<S, Options, Needs>,
): Plugin<S, Options, Needs> {
  return plugin;
}
