// Which members of the `corruption` slot each episode is played under, as `data.corruption` says.
import type { RecipeConfig } from '../../schemas/options.js';
import { Random } from '../base/random.js';

/** What `data.corruption.test` calls playing under no corruption. */
export const CLEAN = 'clean';

/** The members that an episode is played under, by name. Undefined when the slot is empty. */
export type Condition = readonly string[] | undefined;

/** For the training episode with this key, which is played in session number `session` of the env. */
export function trainingCondition(config: RecipeConfig, key: readonly (string | number)[], session: number): Condition {
  const members = Object.keys(config.corruption);
  if (members.length === 0) return undefined;
  const { draw, clean_share: cleanShare, train } = config.data.corruption;
  const pool = members.filter((name) => train?.includes(name) ?? true);
  const random = draw === 'environment' ? new Random(config.seed, 'condition', session) : new Random(...key, 'condition');
  if (pool.length === 0 || random.next() < cleanShare) return [];
  return draw === 'all' ? pool : [random.pick(pool)];
}

/** Evaluation plays every test task once under each of these. */
export function testConditions(config: RecipeConfig): Condition[] {
  const members = Object.keys(config.corruption);
  if (members.length === 0) return [undefined];
  const { draw, test } = config.data.corruption;
  if (test === null && draw === 'all') return [members];
  return (test ?? [CLEAN, ...members]).map((name) => (name === CLEAN ? [] : [name]));
}

/** The episodes of an evaluation of so many tasks. */
export function evaluationSize(config: RecipeConfig, tasks: number): number {
  return tasks * testConditions(config).length * config.grpo.val_num_generations_per_prompt;
}
