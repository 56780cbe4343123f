// MobileGym's simulated phone, from the user's checkout. Its page runs in Chromium, driven from here; its tasks and judges run in Python.
import { join } from 'node:path';
import { CheckError, definePlugin, InputError, messageOf, type Action, type CheckContext, type Task, type TaskSplits } from 'recipe-rl';
import { asInputError, assertGlyphs, Bridge, outerLimits, PYTHON_DIR } from 'recipe-rl/env';
import { checkNoDemonstrations } from 'recipe-rl/plugins/env/shared/no-demonstrations.js';
import type { MobilegymEnvOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/mobilegym.schema.json' with { type: 'json' };
import { lacksMedia, missingData, pythonOf, requireCheckout } from './checkout.js';
import { memoized } from './memoize.js';
import { PhonePool } from './phone-pool.js';
import type { Phone } from './phone.js';
import { drawInstances } from './scripted.js';
import { Session } from './session.js';
import { serveSite, type Site } from './site.js';
import { chooseTasks, type Listed } from './tasks.js';

const ACTIONS = [
  ...['tap', 'double_tap', 'long_press', 'type', 'swipe', 'drag'],
  ...['back', 'home', 'recent', 'enter', 'wait', 'open_app', 'answer', 'noop'],
] as Action['type'][];

/** How many screens `env.memoize` keeps. */
const MEMO_SCREENS = 2000;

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

function check(options: MobilegymEnvOptions, context: CheckContext): void {
  const { key, error, warn, noEffect } = context;
  const keys = (...names: string[]): string[] => names.map((name) => `${key}.${name}`);
  if (!options.instances || !options.marks) checkNoDemonstrations(options, context);
  if (options.instances) {
    noEffect(keys('test_step_limits'), keys('instances'), 'a scripted template has its own step limit');
    if (options.language !== 'en') error(keys('instances', 'language'), 'the scripted templates are in English', `set ${key}.language=en`);
    if (options.test_seed === options.train_seed) {
      error(keys('test_seed', 'train_seed'), 'the test tasks would be those that other runs train on', `set ${key}.test_seed to another`);
    }
  } else {
    noEffect(keys('spare_steps'), keys('instances'), "MobileGym's own splits have their own step limits");
    const finding = "the checkout has no mobilegym-data folder, so screens lack the wallpapers and pictures that the paper's model saw";
    if (lacksMedia(options)) warn(keys('root'), finding, 'unpack the archive of media there, as its README says');
  }
  if (options.memoize && options.clock === null) {
    error(keys('memoize', 'clock'), 'on the real clock, the same actions give other screens', `set ${key}.clock, or ${key}.memoize=false`);
  }
}

export default definePlugin({
  slot: 'env',
  name: 'mobilegym',
  schema,
  check,
  create(options: MobilegymEnvOptions) {
    const root = requireCheckout(options);
    const clock = clockOf(options.clock);
    const limits = outerLimits(options);
    const script = join(PYTHON_DIR, 'recipe_mobilegym.py');
    const program = { name: 'env mobilegym', python: pythonOf(options), script, cwd: root };
    const bridge = new Bridge<Constants>(program, {}, options.reset_timeout);
    let splits: TaskSplits;
    let site: Site | undefined;
    let phones: PhonePool | undefined;

    async function listTasks(): Promise<TaskSplits> {
      if (options.instances) return drawInstances(options.instances, options);
      const { python, started } = await bridge.connect();
      const list = (split: string, seed: number): Promise<Listed[]> => python.call('tasks', { split, seed }, options.reset_timeout);
      const listed = { train: await list('train', options.train_seed), test: await list('test', options.test_seed) };
      return chooseTasks(listed, started.level_steps, missingData(root), options);
    }

    async function open(task: Task): Promise<Session> {
      const { python, started } = await bridge.connect();
      return new Session(await phones!.acquire(), { python, appNames: started.app_names, clock, options }).open(task);
    }

    return {
      observes: options.marks ? (['screenshot', 'elements'] as const) : (['screenshot'] as const),
      actions: options.marks ? [...ACTIONS, 'click' as const] : ACTIONS,
      maxParallel: options.max_parallel,
      // A memoized step may first have to set a phone up, and bring it to where the episode is.
      timeLimits: options.memoize ? { reset: limits.reset + limits.step, step: limits.reset + 2 * limits.step } : limits,

      async start() {
        splits = await listTasks().catch(asInputError);
        site = await serveSite(root, options.url);
        const { started } = await bridge.connect().catch(asInputError);
        const { reset_timeout: seconds, pixel_ratio: scale } = options;
        phones = new PhonePool(site, { userAgent: started.user_agent, clock, loadMs: seconds * 1000, scale });
        await phones.inspect(probeGlyphs).catch((error: unknown) => {
          if (error instanceof CheckError) throw error;
          const hint = options.url === null ? `build ${root} again` : 'start the instance that env.url names';
          throw new InputError(`env mobilegym: ${messageOf(error)}\n  ${hint}`, { cause: error });
        });
      },

      tasks: async () => splits,
      aliases: ({ id }: Task) => [`mobilegym ${id}`],

      reset: options.memoize ? memoized(open, MEMO_SCREENS) : open,

      async dispose() {
        await Promise.all([phones?.dispose(), bridge.dispose()]);
        await site?.close();
      },
    };
  },
});
