import type { Action, Observation, Task } from 'recipe-rl';
import type { Reply } from 'recipe-rl/experimental';
import type { StoredMessage } from 'recipe-rl/plugins/shared/data/chat.js';

/** An observation with its images named, and what was done about it: a reply, or an action for the agent to put into words. */
export type Shown = Omit<Observation, 'screenshot' | 'messages'> & {
  readonly screenshot?: string;
  readonly messages?: readonly StoredMessage[];
  readonly response: string | Reply | Action;
};

export interface Demonstration {
  readonly place: string;
  readonly turns: readonly Shown[];
  /** The task of an episode that a run recorded. */
  readonly recorded?: Pick<Task, 'template' | 'id'>;
}
