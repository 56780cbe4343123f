import type { Image, Prompt } from '../chat/types.js';
import type { Completion } from '../policy/types.js';

export type Json = null | boolean | number | string | readonly Json[] | { readonly [key: string]: Json };

/** One problem. It is plain data, and it alone decides an episode's start state. */
export interface Task {
  /** Equal ids mean the same problem, in either split. */
  readonly id: string;
  readonly template: string;
  /** The most turns that an episode may take. */
  readonly maxSteps: number;
  /** Evaluation gives a separate figure for each value of each tag. */
  readonly tags?: Readonly<Record<string, string>>;
  /** Whatever the env needs to set the task up. */
  readonly data: Json;
}

export interface TaskSplits {
  readonly train: readonly Task[];
  readonly test: readonly Task[];
}

export type Modality = 'text' | 'elements' | 'screenshot';

export interface PageElement {
  /** What a `click` action names. */
  readonly id: number;
  readonly kind: string;
  readonly text: string;
  readonly checked?: boolean;
  readonly value?: string;
}

export interface Observation {
  /** What the agent is asked to do. */
  readonly instruction: string;
  readonly text?: string;
  readonly elements?: readonly PageElement[];
  readonly screenshot?: Image;
}

/** Fractions of the screen's width and height, from its top left corner. */
export type Point = readonly [x: number, y: number];

/** `done` and `abort` end the episode and never reach the env. */
export type Action =
  | { readonly type: 'done' | 'abort' | 'back' | 'home' }
  | { readonly type: 'tap'; readonly point: Point }
  | { readonly type: 'swipe'; readonly from: Point; readonly to: Point }
  | { readonly type: 'type'; readonly text: string }
  | { readonly type: 'click'; readonly element: number };

/** Facts about an episode's last state. What they are worth is the reward's business. */
export interface Verdict {
  /** Every check of the task passed. */
  readonly goal: boolean;
  /** The share of checks that passed. */
  readonly progress: number;
  /** Changes that the task did not ask for. */
  readonly sideEffects: readonly string[];
}

/** `done` covers both the agent's saying so and the env's ending the episode. */
export type Ending = 'done' | 'abort' | 'step_limit' | 'loop' | 'truncated' | 'unparseable' | 'env_error';

export interface Turn {
  readonly observation: Observation;
  readonly prompt: Prompt;
  readonly reply: Completion;
  /** Absent when the reply was cut or did not parse. */
  readonly action?: Action;
}

export interface Episode {
  readonly task: Task;
  /** Which of the step's prompts this episode belongs to, and which of its rollouts it is. */
  readonly group: number;
  readonly rollout: number;
  readonly turns: readonly Turn[];
  readonly ending: Ending;
  /** Absent after an `env_error`. */
  readonly verdict?: Verdict;
  readonly error?: string;
}

export interface Score {
  readonly value: number;
  readonly success: boolean;
  /** What the value was made from, for people to read. */
  readonly terms: Readonly<Record<string, number>>;
}

/** An episode that counts. One without a verdict or a finite reward is masked and never gets here. */
export interface ScoredEpisode extends Episode {
  readonly verdict: Verdict;
  readonly score: Score;
}
