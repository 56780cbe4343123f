// Which tasks a stage trains on, validates on and tests on. A task that the weights have trained on is in no held-out figure, and
// tasks are told apart by keys: hashes of their id and data, and of their env's aliases, by which a demonstration matches its question.
import { createHash } from 'node:crypto';
import clamp from 'lodash/clamp.js';
import sortBy from 'lodash/sortBy.js';
import uniq from 'lodash/uniq.js';
import type { RecipeConfig } from '../../schemas/options.js';
import { InputError } from '../base/errors.js';
import type { Task, TaskSplits } from '../plugin/domain.js';
import type { Env } from '../plugin/slots.js';
import { evaluationSize } from './corruptions.js';

/** The default share of the training tasks that validation takes, and the most tasks. */
const VAL_SHARE = 0.1;
const VAL_MOST = 256;
const MOST_EPISODES_IN_EVALUATION = 1_000_000;

/** Among the keys of what weights have trained on, it stands for tasks that are not on record. */
export const UNRECORDED = 'unrecorded';

export interface KeyedTask {
  readonly task: Task;
  /** What training on it leaves behind. */
  readonly keys: readonly string[];
  /** With any of these behind them, weights have trained on it. */
  readonly matches: readonly string[];
}

export type Listing = Readonly<Record<keyof TaskSplits, readonly KeyedTask[]>>;

function hashed(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

/** The alias of a demonstration that was recorded as an episode of this task. */
export function recordedAlias({ template, id }: Pick<Task, 'template' | 'id'>): string {
  return JSON.stringify(['episode of', template, id]);
}

/** Options that choose an env's tasks, or say how many run at once. With equal others, its ids name the same problems. */
const CHOOSING = /^(train_|val_|test_|max_parallel$)/;

async function keyed(tasks: readonly Task[], env: Env, options: RecipeConfig['env']): Promise<KeyedTask[]> {
  const scope = hashed(JSON.stringify(sortBy(Object.entries(options).filter(([name]) => !CHOOSING.test(name)), 0)));
  const aliases: string[][] = [];
  for (const task of tasks) aliases.push(((await env.aliases?.(task)) ?? []).map(hashed));
  // An alias that different problems share, such as "Answer in one word.", names none of them.
  const owners = new Map<string, string | null>();
  for (const [fullest, ...others] of aliases) {
    for (const key of others) owners.set(key, owners.has(key) && owners.get(key) !== fullest ? null : fullest!);
  }
  return tasks.map((task, index) => {
    const own = [[scope, task.id], [options.plugin, task.id, task.data]].map((parts) => hashed(JSON.stringify(parts)));
    const telling = aliases[index]!.filter((key, place) => place === 0 || owners.get(key) !== null);
    return { task, keys: [...own, ...aliases[index]!], matches: [...own, ...telling, hashed(recordedAlias(task))] };
  });
}

export async function listingOf({ train, test, validation = [] }: TaskSplits, env: Env, options: RecipeConfig['env']): Promise<Listing> {
  const each = (tasks: readonly Task[]): Promise<KeyedTask[]> => keyed(tasks, env, options);
  return { train: await each(train), test: await each(test), validation: await each(validation) };
}

export function keysOf(tasks: readonly KeyedTask[]): string[] {
  return tasks.flatMap(({ keys }) => keys);
}

const isAmong = ({ matches }: KeyedTask, keys: ReadonlySet<string>): boolean => matches.some((key) => keys.has(key));

export function isPeriodic({ grpo }: RecipeConfig): boolean {
  return grpo.val_period > 0 && grpo.val_period <= grpo.max_num_steps;
}

export function evaluates(config: RecipeConfig): boolean {
  return config.grpo.val_at_start || config.grpo.val_at_end || isPeriodic(config);
}

/** The training tasks that become the validation split: by their hash and no seed, but those that the weights have not met first. */
export function setAside(config: RecipeConfig, { train, test, validation }: Listing, behind: ReadonlySet<string>): KeyedTask[] {
  if (!isPeriodic(config) || config.data.val_on_test || validation.length > 0) return [];
  const distinct = new Map(train.map((each) => [each.task.id, each]));
  const { val_size: given } = config.data;
  if (given !== null && given >= distinct.size && distinct.size > 0) {
    throw new InputError(`data.val_size is ${given}, which leaves none of the ${distinct.size} training tasks\n  lower it`);
  }
  const tested = new Set(keysOf(test));
  const free = [...distinct.values()].filter((each) => !isAmong(each, tested));
  const size = given ?? clamp(Math.round(VAL_SHARE * distinct.size), 1, VAL_MOST);
  return sortBy(
    free,
    (each) => isAmong(each, behind),
    ({ task }) => hashed(JSON.stringify([config.env.plugin, task.id])),
  ).slice(0, Math.min(size, distinct.size - 1));
}

export interface Division {
  /** Without `validation`, periodic evaluation plays the test tasks. */
  readonly splits: TaskSplits;
  /** The keys of all that the stage's weights have trained on, once it has ended. */
  readonly trained: ReadonlySet<string>;
  /** The test tasks among those, whether or not they are left out. */
  readonly overlap: readonly Task[];
  /** How many of the env's own validation tasks are training or test tasks too. */
  readonly unfitToValidate: number;
  /** How many of those set aside the starting weights had trained on. */
  readonly validatesOnTrained: number;
}

/** `behind`: the keys that the starting weights trained on. `withheld`: the validation tasks of the stages that continue this one. */
export function divide(config: RecipeConfig, listing: Listing, behind: ReadonlySet<string>, withheld: readonly KeyedTask[]): Division {
  const aside = setAside(config, listing, behind);
  const barred = new Set([...aside, ...withheld].flatMap(({ matches }) => matches));
  const train = listing.train.filter(({ keys }) => !keys.some((key) => barred.has(key)));
  const trained = new Set([...behind, ...(config.grpo.max_num_steps > 0 ? keysOf(train) : [])]);

  const given = isPeriodic(config) && !config.data.val_on_test ? listing.validation : [];
  const tested = new Set(keysOf(listing.test));
  const fit = given.filter((each) => !isAmong(each, trained) && !isAmong(each, tested));
  const tasks = (some: readonly KeyedTask[]): Task[] => some.map(({ task }) => task);
  const validation = tasks([...aside, ...fit]);
  const overlap = listing.test.filter((each) => isAmong(each, trained));
  const test = config.data.test_on_train ? listing.test : listing.test.filter((each) => !isAmong(each, trained));
  const splits = { train: tasks(train), test: tasks(test), ...(validation.length > 0 && { validation }) };
  const validatesOnTrained = aside.filter((each) => isAmong(each, behind)).length;
  return { splits, trained, overlap: tasks(overlap), unfitToValidate: given.length - fit.length, validatesOnTrained };
}

export function playsTestTasks(config: RecipeConfig, { validation }: TaskSplits): boolean {
  return config.grpo.val_at_start || config.grpo.val_at_end || (isPeriodic(config) && !validation);
}

export function overlapText({ splits, overlap }: Division, config: RecipeConfig): string {
  const total = splits.test.length + (config.data.test_on_train ? 0 : overlap.length);
  const examples = uniq(overlap.slice(0, 3).map(({ place, id }) => place ?? id)).join(', ');
  return `${overlap.length} of ${total} test tasks are also training tasks of these weights, such as ${examples}`;
}

/** Refuses a split that the stage needs and that is empty, or has no task left. */
export function refuseEmptySplits(config: RecipeConfig, division: Division, generates = false): void {
  const { splits, overlap } = division;
  const source = `tasks ${config.tasks.plugin} on env ${config.env.plugin}`;
  const choosing = Object.entries(config.env).filter(([name]) => /^(train|test)_/.test(name));
  const options = choosing.map(([name, value]) => `env.${name}=${JSON.stringify(value)}`).join(' ') || 'their options';
  if (config.grpo.max_num_steps > 0 && splits.train.length === 0 && !generates) {
    throw new InputError(`${source} gives no training task\n  check ${options}`);
  }
  if (splits.test.length > 0 || !playsTestTasks(config, splits) || (generates && !config.grpo.val_at_start && !config.grpo.val_at_end))
    return;
  if (overlap.length === 0) {
    throw new InputError(`${source} gives no test task\n  check ${options}, or turn off grpo.val_at_start, val_at_end and val_period`);
  }
  const remedy = 'test on other tasks, or take these out of the training data of every stage, demonstrations included';
  const paper = 'for a paper that tests on its training tasks, set data.test_on_train=true';
  throw new InputError(`${overlapText(division, config)}, so no held-out task remains\n  ${remedy}\n  ${paper}`);
}

/** An evaluation's episodes are all held in memory. */
export function refuseHugeEvaluation(config: RecipeConfig, splits: TaskSplits): void {
  const tasks = Math.max(playsTestTasks(config, splits) ? splits.test.length : 0, splits.validation?.length ?? 0);
  const episodes = evaluationSize(config, tasks);
  if (episodes <= MOST_EPISODES_IN_EVALUATION) return;
  const finding = `an evaluation of ${tasks} tasks would play ${episodes} episodes, above the limit of ${MOST_EPISODES_IN_EVALUATION}`;
  throw new InputError(`${finding}\n  evaluate fewer tasks, or lower --samples or grpo.val_num_generations_per_prompt`);
}
