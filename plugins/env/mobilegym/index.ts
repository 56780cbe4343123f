import { join } from 'node:path';
import { assertGlyphs } from '../../../core/browser/glyphs.js';
import { checkExpertless } from '../../../core/check/expertless.js';
import { CheckError, InputError, messageOf } from '../../../core/errors.js';
import { definePlugin } from '../../../core/plugin/define.js';
import { asInputError, Bridge, outerLimits } from '../../../core/python/bridge.js';
import { PYTHON_DIR } from '../../../core/python/process.js';
import type { Action, Task, TaskSplits } from '../../../core/train/types.js';
import schema from '../../../schemas/env/mobilegym.schema.json' with { type: 'json' };
import type { MobilegymEnvOptions } from '../../../schemas/options.js';
import { lacksMedia, missingData, pythonOf, requireCheckout } from './checkout.js';
import type { Phone } from './phone.js';
import { Rack } from './rack.js';
import { Session } from './session.js';
import { serveSite, type Site } from './site.js';
import { chooseTasks, type Listed } from './tasks.js';

const ACTIONS = [
  ...['tap', 'double_tap', 'long_press', 'type', 'swipe', 'drag'],
  ...['back', 'home', 'recent', 'enter', 'wait', 'open_app', 'answer', 'noop'],
] as Action['type'][];

/** The constants of the checkout's own env. */
interface Constants {
  readonly app_names: Record<string, string>;
  readonly user_agent: string;
  readonly level_steps: Record<string, number>;
}

/** The page ships no Chinese font, and its tasks pass their judges without one: only the model would notice. */
async function probeGlyphs({ page }: Phone): Promise<void> {
  await assertGlyphs(page, '微信设置天气', await page.evaluate(() => getComputedStyle(document.body).fontFamily));
}

function clockOf(option: string | null): number | null {
  const time = option === null ? null : new Date(option.replace(' ', 'T')).getTime();
  if (Number.isNaN(time)) throw new InputError(`env.clock: ${option} is not a time\n  write it as 2026-05-26T10:00`);
  return time;
}

export default definePlugin({
  slot: 'env',
  name: 'mobilegym',
  schema,
  check(options: MobilegymEnvOptions, context) {
    checkExpertless(options, context);
    const { key, warn } = context;
    const finding = "the checkout has no mobilegym-data folder, so screens lack the wallpapers and pictures that the paper's model saw";
    if (lacksMedia(options)) warn([`${key}.root`], finding, 'unpack the archive of media there, as its README says');
  },
  create(options: MobilegymEnvOptions) {
    const root = requireCheckout(options);
    const clock = clockOf(options.clock);
    const script = join(PYTHON_DIR, 'recipe_mobilegym.py');
    const program = { name: 'env mobilegym', python: pythonOf(options), script, cwd: root };
    const bridge = new Bridge<Constants>(program, {}, options.reset_timeout);
    let splits: TaskSplits;
    let site: Site | undefined;
    let rack: Rack | undefined;

    async function listTasks(): Promise<TaskSplits> {
      const { python, started } = await bridge.connect();
      const list = (split: string, seed: number): Promise<Listed[]> => python.call('tasks', { split, seed }, options.reset_timeout);
      const listed = { train: await list('train', options.train_seed), test: await list('test', options.test_seed) };
      return chooseTasks(listed, started.level_steps, missingData(root), options);
    }

    return {
      observes: ['screenshot'] as const,
      actions: ACTIONS,
      maxParallel: options.max_parallel,
      timeLimits: outerLimits(options),

      async start() {
        splits = await listTasks().catch(asInputError);
        site = await serveSite(root, options.url);
        const { started } = await bridge.connect();
        rack = new Rack(site, { userAgent: started.user_agent, clock, loadMs: options.reset_timeout * 1000 });
        await rack.inspect(probeGlyphs).catch((error: unknown) => {
          if (error instanceof CheckError) throw error;
          const hint = options.url === null ? `build ${root} again` : 'start the instance that env.url names';
          throw new InputError(`env mobilegym: ${messageOf(error)}\n  ${hint}`, { cause: error });
        });
      },

      tasks: async () => splits,

      async reset(task: Task) {
        const { python, started } = await bridge.connect();
        return new Session(await rack!.lend(), { python, appNames: started.app_names, clock, options }).open(task);
      },

      async dispose() {
        await Promise.all([rack?.dispose(), bridge.dispose()]);
        await site?.close();
      },
    };
  },
});
