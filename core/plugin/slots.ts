// What the plugin of each slot builds, in the order in which a training step calls them:
//
//   tasks ─ rollouts (env ▸ corruption ▸ agent ▸ sampler) ─ reward ─ batch ─ advantage ─ objective (clipping + kl) ─ optimizer
//
// `Objective`, `Optimizer`, `Lora` and `Backend` stand beside the code that runs them, in core/model/ and core/tensor/.
import type { RecipeConfig } from '../../schemas/options.js';
import type { Random } from '../base/random.js';
import type { GivenImage, Image, Message, Reply, ReplySyntax } from '../model/chat/messages.js';
import type { Architecture } from '../model/layers/architecture.js';
import type { Lora } from '../model/lora/adapter.js';
import type { Completion, GenerationRequest, GenerationSettings, Policy } from '../model/policy/policy.js';
import type { Objective, Optimizer, TokenTensors } from '../model/policy/training.js';
import type { Backend } from '../tensor/backend/backend.js';
import type { Tensor } from '../tensor/index.js';
import type {
  Action, Ending, Episode, EpisodeAdvantage, Modality, Observation, Score, ScoredEpisode, StepMetrics, Task, TaskSplits, Turn, Verdict,
} from './domain.js';

/** Something that happens to the machine and is not the agent's doing. */
export type Disturbance =
  /** Another app, one that the task does not use, takes half of the screen. */
  | { readonly type: 'second_app' }
  /** One of the controls on the screen is pressed. */
  | { readonly type: 'stray_touch' }
  | { readonly type: 'minimize' | 'lock' | 'disconnect' }
  /** Asked for before the first action: the last `steps` of the task's set-up did not happen, and the instruction now lists them. */
  | { readonly type: 'skip_setup'; readonly steps: number }
  | { readonly type: 'wallpaper'; readonly image: Image };

/** A turn's reply as it was sampled, for an env that passes it on. `syntax` is absent where a server applies the chat template. */
export interface SampledReply extends Pick<Turn, 'prompt' | 'reply'> {
  readonly syntax?: ReplySyntax;
}

/**
 * An open episode in an env: step it, then ask for its verdict. Whatever it throws is an `env_error`, and the episode is played again,
 * but an `InputError` or a `CheckError` ends the run.
 */
export interface EnvSession<Picture = Image> {
  /** What is seen before any action. */
  readonly first: Observation<Picture>;
  /** The episode has ended without a turn, as `done`. */
  readonly over?: boolean;
  /** Carries out an action. `over` says that the env itself has ended the episode, and `reward` is kept in the turn. */
  step(
    action: Action,
    sampled?: SampledReply,
  ): Promise<{ readonly observation: Observation<Picture>; readonly over: boolean; readonly reward?: number }>;
  /** Called once, at the end. `last` is the action of the last turn, if it parsed, and `reply` its text in any case. */
  verdict(end: { readonly ending: Ending; readonly last?: Action; readonly reply?: string }): Promise<Verdict>;
  /** Takes those in the env's `disturbances`, and gives what is seen afterwards. Whatever it chooses, it draws from `random`. */
  disturb?(disturbance: Disturbance, random: Random): Promise<Observation<Picture>>;
  /** A correct next action, a message for the chat template to write, or the very text to teach, for demonstrations. */
  expert?(): Promise<Action | Reply | string>;
  /** Called however the episode ends. */
  close?(): Promise<void>;
}

/**
 * The `env` slot: the tasks, and the world that they are played in.
 *
 * @example
 * {
 *   observes: [], actions: ['answer'], maxParallel: 64,
 *   tasks: async () => ({ train, test }),
 *   reset: async ({ data }) => ({
 *     first: { instruction: data.question },
 *     step: async () => ({ observation: { instruction: data.question }, over: true }),
 *     verdict: async ({ last }) => ({ goal: last?.text === data.answer, progress: 0, sideEffects: [] }),
 *   }),
 * }
 */
export interface Env {
  /** What its observations hold beside the instruction, and the actions that `step` takes. An agent that needs more is refused. */
  readonly observes: readonly Modality[];
  readonly actions: readonly Action['type'][];
  /** What its sessions' `disturb` takes. Default: nothing. */
  readonly disturbances?: readonly Disturbance['type'][];
  /** The most sessions that may be open at once. */
  readonly maxParallel: number;
  /**
   * True if its sessions take a time of their own, as a program or a server does: no episode then waits for another. False keeps them in
   * lockstep, so that a run repeats exactly. Default: in lockstep until the env is seen to keep the model waiting.
   */
  readonly waits?: boolean;
  /** A session's failure cannot reach another, so episodes that failed are played again all together. */
  readonly isolated?: boolean;
  /** The seconds after which a reset, or a step or a verdict, is an `env_error`. Default: `grpo.env_timeout`. */
  readonly timeLimits?: { readonly reset: number; readonly step: number };
  /** It shows recorded data. Every task is checked before the first step, and neither screens nor demonstrations are judged. */
  readonly offline?: boolean;
  /**
   * It is a client of the model, and sends a whole chat at every turn. That is never shortened, and no reply ends the episode: for one
   * that was cut or did not parse, `step` gets a `noop`. If the env then ends the episode, its ending is `truncated` or `unparseable`.
   */
  readonly ownsChat?: boolean;
  /** What a reset would show, where the task alone tells. Every first prompt is then checked before the first step. */
  firstObservation?(task: Task): Observation;
  /** All of its tasks. Equal options must give equal tasks. */
  tasks(): Promise<TaskSplits>;
  /** What makes a task the same problem under another id or in another env, such as its question. The fullest comes first. */
  aliases?(task: Task): readonly string[] | Promise<readonly string[]>;
  /** Opens an episode. Up to `maxParallel` are open at once, also of one task, and they must not affect each other. */
  reset(task: Task): Promise<EnvSession<GivenImage>>;
}

/** The `tasks` slot: where a stage's tasks come from. */
export interface Tasks {
  splits(): Promise<TaskSplits>;
}

/** The `corruption` slot: changes what the agent sees, or what happens to it. Each wraps the session of the one before. */
export interface Corruption {
  /** What the env must show for this corruption to apply. */
  readonly observes: readonly Modality[];
  /** What the env must be able to do to its machine. */
  readonly disturbances?: readonly Disturbance['type'][];
  /** `random` is keyed by the episode. Pictures are shared, so draw on a copy. */
  wrap(session: EnvSession, random: Random): Promise<EnvSession<GivenImage>>;
}

/** The `agent` slot: turns observations into a chat, and replies into actions. It keeps no state, since episodes share it. */
export interface Agent {
  /** What it reads from an observation, and what it may do besides `done` and `abort`. */
  readonly observes: readonly Modality[];
  readonly actions: readonly Action['type'][];
  /** The most screenshots in one prompt, for the memory plan. Default: as many as fit. */
  readonly maxScreenshots?: number;
  /** Its messages describe the observation's tools, so the chat template is given none. */
  readonly describesTools?: boolean;
  /** The whole chat for this turn. Where it would be too long, it is called again with the oldest turns left out of `history`. */
  messages(observation: Observation, history: readonly Turn[]): Message<GivenImage>[];
  /** Undefined when the reply does not parse. `syntax` is the model's own form of reasoning and tool calls. */
  parse(reply: string, observation: Observation, syntax?: ReplySyntax): Action | undefined;
  /** The reply that parses to this action, for demonstrations. */
  format(action: Action, observation: Observation, syntax?: ReplySyntax): string;
}

export interface ScoreContext {
  /** Goes to the terminal and the summary, once a stage for each topic. */
  warn(topic: string, message: string): void;
}

/**
 * The `reward` slot: what an episode is worth.
 *
 * @example { score: (episode, { goal }) => ({ value: Number(goal) - 0.01 * episode.turns.length, success: goal, terms: {} }) }
 */
export interface Reward {
  /** The most calls of `score` under way at once. Default: the plugin's option `concurrency` if it has one, else 32. */
  readonly concurrency?: number;
  /** When no call of `score` has ended for this many seconds, the episodes that are left are masked. Default: `grpo.env_timeout`. */
  readonly timeLimit?: number;
  /** Called first, with all that are about to be scored, for work that is best done on them together. What it throws ends the run. */
  prepare?(episodes: readonly Episode[]): Promise<void>;
  /** If it throws, or its value is not finite, the episode is masked: it is not trained on, and fails in an evaluation. */
  score(episode: Episode, verdict: Verdict, context?: ScoreContext): Score | Promise<Score>;
}

export interface BatchContext {
  /** Keyed by the stage, the plugin and the step. */
  readonly random: Random;
  /** Plays and scores another round of this step's size, on new tasks and under new group numbers. */
  more(): Promise<ScoredEpisode[]>;
}

/** The `batch` slot: filters, reshapes or adds to a step's episodes, before advantages. Each gets what the one before returned. */
export interface Batch {
  /** The episodes to learn from, given the step's. One that is changed keeps its `id`. */
  revise(episodes: readonly ScoredEpisode[], context: BatchContext): readonly ScoredEpisode[] | Promise<readonly ScoredEpisode[]>;
}

/** The `advantage` slot: how much better each episode did than its peers, or each of its turns or tokens. */
export interface Advantage {
  /** One entry per episode, in order. */
  estimate(episodes: readonly ScoredEpisode[], random: Random): readonly EpisodeAdvantage[];
  /** Episodes with equal keys are compared with each other. Default: the episode's `group`. */
  groupOf?(episode: ScoredEpisode): string | number;
}

/**
 * The `clipping` slot. `ratio` is exp(logprobs − oldLogprobs).
 *
 * @example { objective: ({ ratio, advantage }) => minimum(ratio, 2).mul(advantage) }
 */
export interface Clipping {
  /** The surrogate of each token, to be maximised. */
  objective(tokens: TokenTensors & { readonly ratio: Tensor }): Tensor;
  /** 1 for a token that a bound acts on, else 0. Default: where the surrogate is not ratio × advantage. */
  clipped?(tokens: TokenTensors & { readonly ratio: Tensor }): Tensor;
}

/** The `kl` slot: the penalty for moving away from the reference. */
export interface Kl {
  /** At 0 the reference is not computed. */
  readonly coef: number;
  /** The estimate for each token, before `coef`. */
  estimate(tokens: TokenTensors): Tensor;
}

/** The `model` slot: the layers that a checkpoint's `config.json` describes. */
export interface Model {
  readonly architecture: Architecture;
}

/** `variables… words… options…`. In `words` and `options` all is literal text; `true` is an option without a value. */
export interface ServerCommand {
  /** Each is set to a text, or to the value of another variable. */
  readonly variables: Readonly<Record<string, string | { readonly from: string }>>;
  readonly words: readonly string[];
  /** Where several stages have the same `words`, the largest number serves all, and a text outranks a number. */
  readonly options: Readonly<Record<string, string | number | true>>;
}

/** What `recipe doctor` knows of a stage before anything starts. */
export interface ServerUse {
  /** Absent for a model that only the server has. */
  readonly architecture?: Architecture;
  /** Whether it learns from rollouts. */
  readonly trains: boolean;
  readonly usesTools: boolean;
}

/** The `sampler` slot: what generates replies. */
export interface Sampler {
  /** One reply for each request, in order. */
  generate(policy: Policy, requests: readonly GenerationRequest[], settings: GenerationSettings): Promise<Completion[]>;
  /** Whether `generate` may be called while earlier calls are under way, as for a server that batches by itself. */
  readonly concurrent?: boolean;
  /** Called before the first step of a stage that learns from rollouts. It throws if the sampler could not follow the weights. */
  prepareToTrain?(policy: Policy): Promise<void>;
  /** Once `prepareToTrain` has run: whether its log-probabilities are shares of what top-k and top-p keep. The trainer undoes that. */
  renormalizes?(): boolean;
  /** Called after a step's updates: a sampler with its own copy of the weights must refresh it before it samples again. */
  weightsChanged?(): void;
  /** What multiplies each token's surrogate, to correct for a sampler whose probabilities are not quite the trainer's. */
  correction?(tokens: TokenTensors): Tensor;
  /** What starts a server that suits the stage, for `recipe doctor` to print. */
  serverCommand?(use: ServerUse): Promise<ServerCommand>;
  /** A model that only the sampler has. It takes the place of the local one, and can be evaluated but not trained. */
  readonly served?: Policy & { readonly name: string };
}

/** The `scheduler` slot. All updates of a step share its factor. */
export interface Scheduler {
  /** What multiplies the learning rate at training step `step` (from 0) of `steps`. */
  factor(step: number, steps: number): number;
}

export interface WatchedStep {
  /** The stage's lines of `metrics.jsonl`, up to the last 1,000, ending with this step's. A resumed run has them too. */
  readonly history: readonly StepMetrics[];
  /** All that this step played. Those that count have a `score`. */
  readonly episodes: readonly (Episode | ScoredEpisode)[];
}

export interface Alarm {
  /** What was seen, then on indented lines the evidence and the remedy. */
  readonly message: string;
  /** True saves a checkpoint and ends the run with exit code 3. False warns, once a stage. */
  readonly stops: boolean;
}

/** The `guard` slot: stops a run that cannot learn, or warns of it. */
export interface Guard {
  /** The values of a step's metrics above which it stops a run. `recipe doctor` holds its dry run to them. */
  readonly limits?: { readonly truncated_fraction?: number; readonly logprob_gap?: number };
  /** Called after each step that learns from rollouts. */
  watch(step: WatchedStep): Alarm | undefined;
}

export interface LoggedRun {
  /** The run folder. What a logger keeps from stage to stage, or for a resumed run, goes under `logs/<its name>` in it. */
  readonly dir: string;
  readonly recipe: string;
  readonly stage: string;
  /** The stage's, with secrets as references. */
  readonly config: RecipeConfig;
  /** The steps of the whole run that are done. Any later one that was logged before is about to be taken again. */
  readonly step: number;
}

/**
 * The `logger` slot: where metrics are sent. Its calls come one at a time, beside training. One that fails or hangs is a warning, so
 * connect in `open`, not in `start`.
 */
export interface Logger {
  open?(run: LoggedRun): void | Promise<void>;
  /** Names are `train/<field of metrics.jsonl>`, `val/<figure>` and, for test tasks, `eval/<figure>`. Steps count over the whole run. */
  log(step: number, values: Readonly<Record<string, number>>): void | Promise<void>;
  /** At the end of the stage, however it ends. */
  close?(status: 'completed' | 'failed' | 'stopped' | 'interrupted'): void | Promise<void>;
}

/** What the plugin of each slot builds, but for the `executor`, which is itself handed all of these. */
export interface TrainerSlots {
  env: Env;
  tasks: Tasks;
  corruption: Corruption;
  agent: Agent;
  reward: Reward;
  batch: Batch;
  advantage: Advantage;
  objective: Objective;
  clipping: Clipping;
  kl: Kl;
  lora: Lora;
  model: Model;
  backend: Backend;
  sampler: Sampler;
  optimizer: Optimizer;
  scheduler: Scheduler;
  guard: Guard;
  logger: Logger;
}

/** These slots hold a map of plugins, keyed by name. */
export const SEVERAL = ['corruption', 'batch', 'guard', 'logger'] as const;

export function holdsSeveral(slot: string): boolean {
  return (SEVERAL as readonly string[]).includes(slot);
}

/** Slots as others receive them: one that holds several plugins is a list, in the recipe's order. */
export type Built<T> = { readonly [S in keyof T]: S extends (typeof SEVERAL)[number] ? readonly T[S][] : T[S] };
