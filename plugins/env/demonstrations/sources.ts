import { existsSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import get from 'lodash/get.js';
import sortBy from 'lodash/sortBy.js';
import sumBy from 'lodash/sumBy.js';
import type { BadRows } from '../../../core/data/bad-rows.js';
import { readRows } from '../../../core/data/rows.js';
import { InputError } from '../../../core/errors.js';
import { EPISODES } from '../../../core/run/folder.js';
import { readMetrics } from '../../../core/run/metrics-file.js';
import { demonstrationsOf, type Demonstration } from './rows.js';

const KEEP_ALL = 'run.keep_train_episodes=null';

const stepFile = (run: string, step: number | string): string => join(run, EPISODES, `step-${step}.jsonl`);

/** A run's training steps alone: its evaluations were of test tasks. */
function filesOf(path: string): string[] {
  if (!statSync(path).isDirectory()) return [path];
  const dir = join(path, EPISODES);
  if (!existsSync(dir)) throw new InputError(`${path} is a folder, but not a run folder\n  name a file of demonstrations in it`);
  const steps = readdirSync(dir).flatMap((name) => /^step-(\d+)\.jsonl$/.exec(name)?.[1] ?? []);
  return sortBy(steps, Number).map((step) => stepFile(path, step));
}

/** `kept` counts the successes in each file. The run's metrics tell how many each step had. */
function refusePartial(run: string, kept: ReadonlyMap<string, number>): void {
  const steps = readMetrics(run).map(({ step, success_rate: rate, episodes, masked_episodes: masked }) => {
    const had = Math.round((rate ?? 0) * (episodes - Number(masked ?? 0)));
    return { had, kept: Math.min(had, kept.get(stepFile(run, step)) ?? 0) };
  });
  const [had, found] = [sumBy(steps, 'had'), sumBy(steps, 'kept')];
  if (found === had) return;
  const remedy = `make the run with ${KEEP_ALL} and no run.keep_episodes_mb, or set env.allow_partial=true to train on those alone`;
  throw new InputError(`${run} kept only ${found} of the run's ${had} successes\n  ${remedy}`);
}

/** Those of a file or a run folder. Of the episodes that a run recorded, only the successes count. */
export async function* demonstrationsIn(path: string, allowsPartial: boolean, bad: BadRows): AsyncGenerator<Demonstration> {
  const kept = new Map<string, number>();
  const before = bad.lines.length;
  let rows = 0;
  for (const file of filesOf(path)) {
    for await (const row of readRows(file, bad.note)) {
      rows++;
      const isRecorded = 'ending' in row.value && 'reward' in row.value;
      if (isRecorded && get(row.value, 'reward.success') !== true) continue;
      kept.set(file, (kept.get(file) ?? 0) + 1);
      yield* (await bad.attempt(() => demonstrationsOf(row, file))) ?? [];
    }
  }
  if (bad.lines.length > before) return;
  if (!allowsPartial && statSync(path).isDirectory()) refusePartial(path, kept);
  if (kept.size > 0) return;
  const finding = rows > 0 ? `none of the ${rows} episodes in ${path} succeeded` : `${path} holds no demonstration`;
  throw new InputError(`${finding}\n  write one on each line, or name a run that was made with ${KEEP_ALL}`);
}
