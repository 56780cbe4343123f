// GridSim's battery trading: given a day's prices, the agent submits an hourly schedule, which is graded against the best one.
import { createHash } from 'node:crypto';
import { definePlugin, type Task } from 'recipe-rl';
import { BadRows, checkExists } from 'recipe-rl/env';
import type { GridsimOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/gridsim.schema.json' with { type: 'json' };
import { drawDays, readDays, type Split } from './days.js';
import type { Day } from './market.js';
import { MAX_TURNS, openSession } from './session.js';

const SPLITS = ['train', 'test'] as const;

function taskOf(day: Day): Task {
  const digest = createHash('sha256').update(JSON.stringify(day)).digest('hex');
  return { id: `day-${digest.slice(0, 16)}`, template: 'day', maxSteps: MAX_TURNS, data: day };
}

async function tasksOf(options: GridsimOptions, split: Split, bad: BadRows): Promise<Task[]> {
  const { size, [`${split}_file` as const]: file, [`${split}_seed` as const]: seed, [`${split}_size` as const]: count } = options;
  return (file === null ? drawDays(size, split, seed, count) : await readDays(file, size, bad)).map(taskOf);
}

export default definePlugin({
  slot: 'env',
  name: 'gridsim',
  schema,
  check(options: GridsimOptions, { key, noEffect }) {
    for (const split of SPLITS.filter((each) => options[`${each}_file`] !== null)) {
      noEffect([`${key}.${split}_size`, `${key}.${split}_seed`], [`${key}.${split}_file`], 'every day of the file is used');
    }
  },
  create(options: GridsimOptions) {
    for (const split of [...SPLITS, 'val'] as const) checkExists(`env.${split}_file`, options[`${split}_file`]);
    return {
      observes: ['messages', 'tools'] as const,
      actions: ['tools'] as const,
      maxParallel: Infinity,
      waits: false,
      async tasks() {
        const bad = new BadRows();
        return bad.checked({
          train: await tasksOf(options, 'train', bad),
          validation: options.val_file === null ? undefined : (await readDays(options.val_file, options.size, bad)).map(taskOf),
          test: await tasksOf(options, 'test', bad),
        });
      },
      firstObservation: (task: Task) => openSession(task.data as Day, false).first,
      reset: async (task: Task) => openSession(task.data as Day, options.size === 'full'),
    };
  },
});
