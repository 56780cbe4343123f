// Where demonstrations come from: files of rows, and the episodes in a run folder.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import get from 'lodash/get.js';
import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import { InputError } from 'recipe-rl';
import { readRows, type BadRows } from 'recipe-rl/env';
import { EPISODES, LOCK, readLockFile, readMetrics } from 'recipe-rl/experimental';
import type { Demonstration } from './demonstration.js';
import { demonstrationsOf } from './rows.js';

export const KEEP_ALL = 'run.keep_train_episodes=null';

const stepFile = (run: string, step: number | string): string => join(run, EPISODES, `step-${step}.jsonl`);

/** A run's training steps alone: its evaluations were of test tasks. */
function filesOf(path: string): string[] {
  if (!statSync(path).isDirectory()) return [path];
  const dir = join(path, EPISODES);
  if (!existsSync(dir)) throw new InputError(`${path} is a folder, but not a run folder\n  name a file of demonstrations in it`);
  const steps = readdirSync(dir).flatMap((name) => /^step-(\d+)\.jsonl$/.exec(name)?.[1] ?? []);
  return sortBy(steps, Number).map((step) => stepFile(path, step));
}

/** A warning for a run folder that lacks some of its training episodes. */
export function partlyKept(path: string): string | undefined {
  if (!existsSync(join(path, LOCK))) return undefined;
  const most = (get(readLockFile(join(path, LOCK)), 'run.keep_train_episodes') as number | null | undefined) ?? Infinity;
  const steps = readMetrics(path);
  const kept = sumBy(steps, ({ step, episodes }) => (existsSync(stepFile(path, step)) ? Math.min(episodes, most) : 0));
  const played = sumBy(steps, 'episodes');
  if (kept >= played) return undefined;
  return `${path} kept ${kept} of its ${played} training episodes, and only the successes among those are taught`;
}

/** Those of a file or a run folder. Of the episodes that a run recorded, only the successes count. */
export async function* demonstrationsIn(path: string, bad: BadRows): AsyncGenerator<Demonstration> {
  const before = bad.lines.length;
  let [rows, kept] = [0, 0];
  for (const file of filesOf(path)) {
    for await (const row of readRows(file, bad.note)) {
      rows++;
      const isRecorded = 'ending' in row.value && 'reward' in row.value;
      if (isRecorded && get(row.value, 'reward.success') !== true) continue;
      kept++;
      yield* (await bad.attempt(() => demonstrationsOf(row, file))) ?? [];
    }
  }
  if (kept > 0 || bad.lines.length > before) return;
  const finding = rows > 0 ? `none of the ${rows} episodes in ${path} succeeded` : `${path} holds no demonstration`;
  throw new InputError(`${finding}\n  write one on each line, or name a run that was made with ${KEEP_ALL}`);
}
