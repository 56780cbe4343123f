// The tasks of the search envs: a solver answers a question, and a proposer writes one from a passage.
import type { CheckContext, Random, Task } from 'recipe-rl';

export interface Passage {
  readonly title: string;
  readonly text: string;
}

export interface Retriever {
  /** For each query, its best passages, best first. */
  search(queries: readonly string[]): Promise<Passage[][]>;
}

/** The `data` of a solver's task. */
export type Question = { readonly question: string; readonly answers: readonly string[] };

/** The `data` of a proposer's task: the passage to start from, and how many hops the question is to have. */
export type ProposerData = { readonly title: string; readonly text: string; readonly hops: number };

/** Each role's user message, with `{question}`, or with `{hops}` and `{passage}`, to be filled in. */
export interface Prompts {
  readonly solver: string;
  readonly proposer: string;
}

/** Replies in an episode, so at most four rounds of search. */
export const MAX_TURNS = 5;

/** A hop count from 1, with these weights. */
export function drawHops(ratio: readonly number[], random: Random): number {
  let left = random.next() * ratio.reduce((sum, weight) => sum + weight, 0);
  return 1 + ratio.findIndex((weight) => (left -= weight) < 0);
}

export function proposerTask(id: string, { title, text }: Passage, hops: number): Task {
  const data: ProposerData = { title, text, hops };
  return { id, template: 'propose', maxSteps: MAX_TURNS, tags: { hops: String(hops) }, data };
}

/** `set` names the question's origin. Evaluation gives a figure for each. */
export function solverTask(id: string, set: string, data: Question): Task {
  return { id, template: set, maxSteps: MAX_TURNS, data };
}

export function isProposerData(data: Task['data']): data is ProposerData {
  return typeof (data as Partial<ProposerData> | null)?.hops === 'number';
}

export function checkRatio(ratio: readonly number[], option: string, { key, error }: CheckContext): void {
  if (ratio.some((weight) => weight > 0)) return;
  error([`${key}.${option}`], `${key}.${option} gives no hop count any weight`, 'raise one of them above 0');
}
