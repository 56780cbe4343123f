// One episode as the viewer gets it: its turns, shortened, and why it scored what it did.
import compact from 'lodash/compact.js';
import get from 'lodash/get.js';
import max from 'lodash/max.js';
import min from 'lodash/min.js';
import { withoutMiddle } from '../../base/format.js';
import type { Ending, Json } from '../../plugin/domain.js';
import type { EpisodeRecord } from '../folder/episodes.js';
import type { Config } from './read.js';

type TurnRecord = EpisodeRecord['turns'][number];
type Reason = readonly [name: string, text: string];

interface ShownTurn extends Pick<TurnRecord, 'screenshot' | 'prompt' | 'prompt_tokens' | 'reply' | 'finish' | 'action'> {
  /** Its own reward and advantage, where it has any. */
  readonly credit?: string;
}

export interface ShownEpisode {
  readonly reasons: readonly Reason[];
  /** The task's data. */
  readonly task: string;
  readonly instruction?: string;
  /** A `screenshot` is a key of the viewer's `pictures`. */
  readonly turns: readonly ShownTurn[];
}

const [PROMPT_CHARACTERS, FACT_CHARACTERS] = [3000, 1000];

const ENDINGS: Readonly<Record<Ending, string>> = {
  done: 'the agent said so, or the env ended the episode',
  abort: 'the agent gave up',
  step_limit: 'it ran out of turns',
  loop: 'it kept repeating itself',
  truncated: 'it ran out of tokens',
  unparseable: 'a reply did not parse',
  env_error: 'the env failed',
};

export function figure(value: number): string {
  return String(Number.isInteger(value) ? value : Number(Number(value).toPrecision(4)));
}

function factText(value: unknown): string {
  const text = typeof value === 'number' ? figure(value) : typeof value === 'string' && value ? value : JSON.stringify(value ?? null);
  return withoutMiddle(text, FACT_CHARACTERS);
}

/** An env's `checks` are listed one by one, those that failed first. */
function factReasons([name, value]: [string, Json]): Reason[] {
  const isCheck = (item: Json): boolean => typeof get(item, 'passed') === 'boolean';
  if (!Array.isArray(value) || value.length === 0 || !value.every(isCheck)) return [[name, factText(value)]];
  const checks = (value as { passed: boolean }[]).toSorted((a, b) => Number(a.passed) - Number(b.passed));
  return checks.map(({ passed, ...check }) => [passed ? 'check passed' : 'check failed', factText(check)]);
}

function verdictReasons({ task, verdict }: EpisodeRecord): Reason[] {
  const { answers, ...facts } = verdict?.facts ?? {};
  const expected: unknown = answers ?? get(task.data, 'answers') ?? get(task.data, 'answer') ?? [];
  const options = [expected].flat().map(factText).join(' or ');
  const reasons: (Reason | false | undefined)[] = [
    verdict && ['goal', `${verdict.goal ? 'reached' : 'not reached'}, progress ${figure(verdict.progress)}`],
    verdict?.answer !== undefined && ['answer', factText(verdict.answer)],
    options !== '' && ['expected answer', withoutMiddle(options, FACT_CHARACTERS)],
    ...Object.entries(facts).flatMap(factReasons),
    verdict?.score !== undefined && ["env's score", figure(verdict.score)],
    ...(verdict?.sideEffects ?? []).map((effect): Reason => ['side effect', factText(effect)]),
  ];
  return compact(reasons);
}

/** The reward's formula, and the same with the terms' values. Without one, the plugin and its options say how the terms count. */
function rewardReasons({ reward, advantage, turns }: EpisodeRecord, config: Config | undefined): Reason[] {
  if (!reward) return [];
  const { value, terms = {}, formula, explanation } = reward;
  const { plugin, ...options } = config?.reward ?? {};
  const maker = [plugin, ...Object.entries(options).map(([name, option]) => `${name} ${factText(option)}`)].filter(Boolean).join(', ');
  const filled = String(formula).replace(/[\p{L}_][\p{L}\d_]*/gu, (name) => (Object.hasOwn(terms, name) ? figure(terms[name]!) : name));
  const listed = Object.entries(terms).map(([name, term]) => `${name} ${figure(term)}`);
  const byTurn = turns.flatMap((turn) => turn.advantage ?? []).map(figure);
  const reasons: (Reason | false)[] = [
    listed.length > 0 && ['terms', listed.join(', ')],
    ['reward', formula ? [...new Set([formula, filled, figure(value)])].join(' = ') : `${figure(value)}${maker && `, by reward ${maker}`}`],
    typeof explanation === 'string' && ['explanation', withoutMiddle(explanation, PROMPT_CHARACTERS)],
    advantage !== undefined && ['advantage', figure(advantage)],
    byTurn.length > 0 && ['advantage by turn', withoutMiddle(byTurn.join(', '), FACT_CHARACTERS)],
  ];
  return compact(reasons);
}

function creditText({ reward, advantage, token_advantages: tokens }: TurnRecord): string | undefined {
  const range = tokens?.length ? ` on average, from ${figure(min(tokens)!)} to ${figure(max(tokens)!)} by token` : '';
  const texts = [reward !== undefined && `reward ${figure(reward)}`, advantage !== undefined && `advantage ${figure(advantage)}${range}`];
  return compact(texts).join(', ') || undefined;
}

/** The first picture of a chat that the env opened with. */
function pictureIn({ messages }: TurnRecord): string | undefined {
  const parts = Array.isArray(messages) ? messages.flatMap(({ content }) => content as { image?: string }[]) : [];
  return parts.find((part) => typeof part?.image === 'string')?.image;
}

/** `config` is its stage's. A demonstration has no verdict or reward to explain. */
export function shownEpisode(episode: EpisodeRecord, config: Config | undefined, isDemonstration: boolean): ShownEpisode {
  const { task, ending, error, turns } = episode;
  const reasons: Reason[] = [
    ['ending', `${ending}: ${ENDINGS[ending]}`],
    ...(error ? [['masked', factText(error)] as const] : []),
    ...verdictReasons(episode),
    ...rewardReasons(episode, config),
  ];
  return {
    reasons: isDemonstration ? [] : reasons,
    task: factText(task.data),
    instruction: turns[0] && withoutMiddle(turns[0].instruction, PROMPT_CHARACTERS),
    turns: turns.map((turn) => {
      const { screenshot = pictureIn(turn), prompt, prompt_tokens, reply, finish, action } = turn;
      const credit = creditText(turn);
      return { screenshot, prompt: withoutMiddle(prompt, PROMPT_CHARACTERS), prompt_tokens, reply, finish, action, credit };
    }),
  };
}
