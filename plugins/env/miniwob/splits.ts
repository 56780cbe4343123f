// Draws training and test tasks from a page by trying seeds, so that no problem is in both.
import { createHash } from 'node:crypto';
import { InputError, type Task, type TaskSplits } from 'recipe-rl';
import type { MiniwobOptions } from 'recipe-rl/schemas';
import type { Listing } from './replay.js';
import type { TaskPage } from './task-page.js';

const SEEDS_AT_ONCE = 100;

/** A page is taken to have no more listings once this many seeds in a row bring nothing new. */
const PATIENCE = 500;

/** Many seeds give the same problem, so a task is named after what the agent sees. */
function taskId(template: string, listing: Listing): string {
  return `${template}/${createHash('sha256').update(JSON.stringify(listing)).digest('hex').slice(0, 16)}`;
}

/** The test listings are drawn first, so they do not depend on how many are trained on. */
export async function drawSplits(page: TaskPage, options: MiniwobOptions): Promise<TaskSplits> {
  const template = page.task;
  const maxSteps = options.max_clicks[template] ?? 1;
  const taken = new Set<string>();

  async function draw(count: number, firstSeed: number): Promise<Task[]> {
    const tasks: Task[] = [];
    let lastNew = firstSeed;
    for (let from = firstSeed; tasks.length < count; from += SEEDS_AT_ONCE) {
      if (from - lastNew >= PATIENCE) throw tooFew(template, taken.size, options);
      const plays = Array.from({ length: SEEDS_AT_ONCE }, (_, i) => page.play({ seed: from + i, moves: [] }));
      for (const [i, { first }] of (await Promise.all(plays)).entries()) {
        const id = taskId(template, first);
        if (tasks.length === count || taken.has(id)) continue;
        taken.add(id);
        lastNew = from + i;
        tasks.push({ id, template, maxSteps, data: { seed: lastNew } });
      }
    }
    return tasks;
  }

  const test = await draw(options.test_listings, options.first_test_seed);
  return { train: await draw(options.train_listings, 0), test };
}

function tooFew(template: string, found: number, options: MiniwobOptions): InputError {
  return new InputError(
    `${template} has too few different listings: found ${found}, and env.train_listings and env.test_listings ask for ` +
      `${options.train_listings} and ${options.test_listings}\n  lower them, or take the task out of env.tasks`,
  );
}
