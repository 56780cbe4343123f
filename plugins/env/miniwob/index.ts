// MiniWoB++'s web tasks, in Chromium. An episode is a seed and a list of moves, replayed from the start, so it holds no tab.
import { definePlugin, RecipeError, type TaskSplits } from 'recipe-rl';
import { BrowserPool } from 'recipe-rl/env';
import type { MiniwobOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/miniwob.schema.json' with { type: 'json' };
import { findPages } from './pages.js';
import { openSession } from './session.js';
import { drawSplits } from './splits.js';
import { SCREEN, TaskPage } from './task-page.js';

/** Each task keeps a tab, up to this many. */
const MAX_TABS = 8;

export default definePlugin({
  slot: 'env',
  name: 'miniwob',
  schema,
  create: (options: MiniwobOptions) => {
    const pool = new BrowserPool({ pages: Math.min(options.tasks.length, MAX_TABS), viewport: options.marks ? SCREEN : undefined });
    const pages = new Map<string, TaskPage>();
    let splits: Promise<TaskSplits> | undefined;

    async function drawAll(): Promise<TaskSplits> {
      const drawn = await Promise.all([...pages.values()].map((page) => drawSplits(page, options)));
      return { train: drawn.flatMap(({ train }) => train), test: drawn.flatMap(({ test }) => test) };
    }

    return {
      observes: options.marks ? (['elements', 'screenshot'] as const) : (['elements'] as const),
      actions: options.typing ? (['click', 'type'] as const) : (['click'] as const),
      maxParallel: Infinity,
      waits: false,

      async start() {
        await pool.start();
        for (const [task, file] of await findPages(options)) pages.set(task, new TaskPage(task, file, pool));
      },

      tasks: () => (splits ??= drawAll()),
      aliases: ({ id }) => [`miniwob ${id}`],

      async reset(task) {
        const page = pages.get(task.template);
        if (!page) throw new RecipeError(`task ${task.id} needs the page ${task.template}; add it to env.tasks`);
        return openSession(page, task, options);
      },

      dispose: () => pool.dispose(),
    };
  },
});
