// OSWorld's and AgentHijack's Ubuntu desktops, through the `DesktopEnv` of the user's checkout, in one Python process for each machine.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { definePlugin, InputError, type Task } from 'recipe-rl';
import { asInputError, Bridge, BridgePool, interpreter, outerLimits, PYTHON_DIR } from 'recipe-rl/env';
import { ACTIONS } from 'recipe-rl/plugins/env/shared/desktop/pyautogui.js';
import { desktopAliases, readTasks, type TaskConfig } from 'recipe-rl/plugins/env/shared/desktop/task-files.js';
import { checkNoDemonstrations } from 'recipe-rl/plugins/env/shared/no-demonstrations.js';
import type { OsworldOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/osworld.schema.json' with { type: 'json' };
import { Desktop } from './session.js';

const DESKTOP = { provider_name: 'docker', os_type: 'Ubuntu', headless: true, screen_size: [1920, 1080] };
/** Time to stop a machine, which would otherwise outlive the run. */
const GRACE_SECONDS = 60;

function checkout(root: string | null): string {
  if (root !== null && existsSync(join(root, 'desktop_env', 'desktop_env.py'))) return resolve(root);
  const found = root === null ? '' : `, and ${resolve(root)} has no desktop_env/desktop_env.py`;
  throw new InputError(
    `env osworld needs a checkout of OSWorld or AgentHijack${found}\n` +
      '  clone https://github.com/super-jw/AgentHijack, set up its virtual machine, and set env.root',
  );
}

export default definePlugin({
  slot: 'env',
  name: 'osworld',
  schema,
  check: checkNoDemonstrations,
  create(options: OsworldOptions) {
    const root = checkout(options.root);
    const script = join(PYTHON_DIR, 'recipe_osworld.py');
    const program = { name: 'env osworld', python: interpreter(options.python), script, cwd: root, graceSeconds: GRACE_SECONDS };
    const pool = new BridgePool(() => new Bridge(program, { desktop: { ...DESKTOP, ...options.desktop } }, options.reset_timeout));
    const read = (list: string | null): Task[] => (list === null ? [] : readTasks(resolve(root, list), options.max_steps));
    const splits = { train: read(options.train_tasks), test: read(options.test_tasks) };

    return {
      observes: ['screenshot'] as const,
      actions: ACTIONS,
      disturbances: ['second_app', 'stray_touch', 'minimize', 'lock', 'disconnect', 'skip_setup', 'wallpaper'] as const,
      maxParallel: options.max_parallel,
      timeLimits: outerLimits(options),
      start: () => pool.lend(async (_, release) => release()).catch(asInputError),
      tasks: async () => splits,
      aliases: desktopAliases,
      reset: (task: Task) => pool.lend(({ python }, release) => new Desktop(python, task.data as TaskConfig, options, release).open()),
      dispose: () => pool.dispose(),
    };
  },
});
