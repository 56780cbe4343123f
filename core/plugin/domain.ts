// The data of reinforcement learning here, in the order in which it arises:
//
//   Task ─ env ▸ Observation ─ agent ▸ prompt ─ sampler ▸ reply ─ agent ▸ Action ─ env ▸ Observation …
//
// One pass through that is a `Turn`, and the turns of one attempt at a task are an `Episode`. When it ends, the env states the facts
// in a `Verdict`, and the reward says what they are worth in a `Score`. All of it is read-only: to change a value, make a copy.
import type { Json } from '../base/json.js';
import type { Image, Message, Prompt, Tool, ToolCall } from '../model/chat/messages.js';
import type { Completion } from '../model/policy/policy.js';

export type { Json, ToolCall };

/**
 * One problem. It is plain data, and it alone decides an episode's start state.
 *
 * @example { id: 'add-2-3', template: 'addition', maxSteps: 1, data: { question: '2 + 3', answer: '5' } }
 */
export interface Task {
  /** Equal ids mean the same problem, in any split. Under other options of the env, the data must be equal too. */
  readonly id: string;
  /** Where a user's file has it. Errors name it by this, and not by its id. */
  readonly place?: string;
  /** Its kind. Tasks of one template are not independent, so evaluation also gives figures and intervals by template. */
  readonly template: string;
  /** The most turns that an episode may take. */
  readonly maxSteps: number;
  /** Evaluation gives a separate figure for each value of each tag. */
  readonly tags?: Readonly<Record<string, string>>;
  /** Whatever the env needs to set the task up. */
  readonly data: Json;
}

/** A test task that the weights have trained on is left out of the figures. */
export interface TaskSplits {
  readonly train: readonly Task[];
  readonly test: readonly Task[];
  /** What `grpo.val_period` plays. Default: some of `train` are set aside. */
  readonly validation?: readonly Task[];
}

/** The fields of an observation that an env may show and an agent may read. */
export type Modality = 'text' | 'elements' | 'screenshot' | 'messages' | 'tools';

/** A control or a piece of text on a page or a screen. */
export interface PageElement {
  /** What a `click` or a `type` action names. On a screenshot with marks, it is the element's mark. */
  readonly id: number;
  /** Such as `button` or `link`. */
  readonly kind: string;
  readonly text: string;
  readonly checked?: boolean;
  readonly value?: string;
  /** What a `select` action may choose. */
  readonly options?: readonly string[];
}

/** What the env shows at one turn. A plugin may return an `Observation<GivenImage>`; what it is handed always holds an `Image`. */
export interface Observation<Picture = Image> {
  /** What the agent is asked to do. */
  readonly instruction: string;
  /** The state, in words. */
  readonly text?: string;
  readonly elements?: readonly PageElement[];
  readonly screenshot?: Picture;
  /** A chat that the env opens with, for an agent that writes no prompt of its own. */
  readonly messages?: readonly Message<Picture>[];
  /** What a `tools` action may call. */
  readonly tools?: readonly Tool[];
  /** What the last action's calls gave, in their order. */
  readonly results?: readonly string[];
}

/** Fractions of the screen's width and height, from its top left corner. */
export type Point = readonly [x: number, y: number];

/**
 * What an agent reads out of a reply. `done` and `abort` end the episode and never reach the env's `step`. A `noop` spends a turn and
 * changes nothing. An agent and an env may also agree on types of their own, by listing them in their `actions`.
 */
export type Action =
  | { readonly type: 'done' | 'abort'; readonly text?: string }
  | { readonly type: 'back' | 'home' | 'enter' | 'recent' | 'noop' }
  | { readonly type: 'tap' | 'double_tap' | 'long_press' | 'right_click' | 'hover'; readonly point: Point }
  | { readonly type: 'swipe' | 'drag'; readonly from: Point; readonly to: Point }
  | { readonly type: 'scroll'; readonly direction: 'up' | 'down' | 'left' | 'right'; readonly point?: Point }
  | { readonly type: 'type'; readonly text: string; readonly point?: Point; readonly element?: number; readonly clear?: boolean }
  | { readonly type: 'hotkey' | 'key_down' | 'key_up'; readonly keys: readonly string[] }
  | { readonly type: 'open_app'; readonly app: string }
  | { readonly type: 'wait'; readonly seconds: number }
  | { readonly type: 'click'; readonly element: number }
  | { readonly type: 'double_click' | 'mouse_over'; readonly element: number }
  | { readonly type: 'select'; readonly element: number; readonly text: string }
  | { readonly type: 'answer' | 'reply'; readonly text: string }
  | { readonly type: 'tools'; readonly calls: readonly ToolCall[]; readonly text?: string };

/** Facts about an episode's last state. What they are worth is the reward's business. */
export interface Verdict {
  /** Every check of the task passed. */
  readonly goal: boolean;
  /** The share of checks that passed. */
  readonly progress: number;
  /** Changes that the task did not ask for. */
  readonly sideEffects: readonly string[];
  /** What the env proposes for the whole episode, turns' rewards included. `reward=score` adopts it; nothing trains on it otherwise. */
  readonly score?: number;
  /** The answer that was given, where that is not simply the last reply. Rewards that compare answers read it. */
  readonly answer?: string;
  /** Whatever else this env knows, for the rewards that are written for it. */
  readonly facts?: Readonly<Record<string, Json>>;
}

/**
 * Why an episode ended.
 * - `done`: the agent said so, or the env ended it.
 * - `abort`: the agent gave up.
 * - `step_limit`: it used up the task's `maxSteps`, or `grpo.max_rollout_turns`.
 * - `loop`: it reached `grpo.loop_limit` equal actions, or `grpo.stuck_limit` equal screenshots.
 * - `truncated`: a reply was cut at the limit on tokens.
 * - `unparseable`: the agent found no action in a reply.
 * - `env_error`: the env failed in every attempt. Only such an episode has no verdict.
 */
export type Ending = 'done' | 'abort' | 'step_limit' | 'loop' | 'truncated' | 'unparseable' | 'env_error';

/** One prompt and its reply. Both hold the very token ids that the sampler read and drew, which are the ones that train. */
export interface Turn {
  readonly observation: Observation;
  readonly prompt: Prompt;
  readonly reply: Completion;
  /** Absent when the reply was cut or did not parse. */
  readonly action?: Action;
  /** What the env's `step` proposed for the action, if anything. `reward=score` adopts it; nothing trains on it otherwise. */
  readonly reward?: number;
}

/** One attempt at a task, from the env's reset to a named ending. */
export interface Episode {
  /**
   * Where in the run it was played: `<stage>/step-3/group-2/rollout-5`, or `<stage>/eval-after/…`, and then its corruptions if it has
   * any. Steps count from 1 within the stage. It is the same after resuming and on any executor.
   */
  readonly id: string;
  readonly task: Task;
  /** Which of the step's prompts this episode belongs to, and which of its rollouts it is. */
  readonly group: number;
  readonly rollout: number;
  readonly turns: readonly Turn[];
  readonly ending: Ending;
  /** Absent after an `env_error`. */
  readonly verdict?: Verdict;
  /** Why it is masked: what the env or the reward threw. */
  readonly error?: string;
  /** The corruptions that it was played under. */
  readonly corruptions?: readonly string[];
}

/**
 * What the reward plugin says an episode is worth.
 *
 * @example { value: 0.5, success: false, terms: { progress: 0.5 }, formula: 'progress' }
 */
export interface Score {
  /** The reward, from which advantages are computed. */
  readonly value: number;
  /** What the success rate counts. */
  readonly success: boolean;
  /** What the value was made from, for people to read. */
  readonly terms: Readonly<Record<string, number>>;
  /** How the terms make the value, such as `score + 0.5 × format`. The report fills in their values. */
  readonly formula?: string;
  /** How much of `value` each turn earned, for an advantage that credits turns. What is left of `value` falls to the last turn. */
  readonly turns?: readonly number[];
  /** Why, in words, such as a judge's reasons. The report shows it. */
  readonly explanation?: string;
}

/** An episode that counts. One without a verdict or a finite reward is masked and never gets here. */
export interface ScoredEpisode extends Episode {
  readonly verdict: Verdict;
  readonly score: Score;
  /** Its reward enters its group's baseline, but its tokens stay out of the loss. */
  readonly excluded?: boolean;
  /** It was played at an earlier step, so its sampled log-probabilities are those of older weights. */
  readonly replayed?: boolean;
}

/** One value for all tokens of a turn's reply, or one for each. */
export type TurnAdvantage = number | readonly number[];

/**
 * One value for the whole episode, or one for each of its turns.
 *
 * @example 0.5, or [1, -0.2] for two turns, or [1, [0, 0.3, -1]] where the second reply has three tokens
 */
export type EpisodeAdvantage = number | readonly TurnAdvantage[];

/** A step's line in `metrics.jsonl`. Null means that it was not measured. On a CPU, only `*_seconds` vary between equal runs. */
export interface StepMetrics {
  readonly reward_mean: number | null;
  readonly success_rate: number | null;
  /** The mean of each term of the reward. The first release wrote none. */
  readonly reward_terms?: Readonly<Record<string, number>>;
  readonly loss: number | null;
  readonly grad_norm: number | null;
  /** The share of groups in which no episode had an advantage. */
  readonly zero_advantage_fraction: number;
  readonly truncated_fraction: number;
  /** The mean of |the sampler's − the trainer's| log-probability of a token. */
  readonly logprob_gap: number | null;
  readonly episodes: number;
  readonly endings: Readonly<Partial<Record<Ending, number>>>;
  readonly optimizer_updates: number;
  /** The other fields of the line, among them the objective's own metrics. */
  readonly [name: string]: unknown;
}
