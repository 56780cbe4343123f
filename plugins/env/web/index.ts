// Any web app, in Chromium, with tasks from a file. Each episode has a browser context of its own, which reaches only the app's origins.
import { availableParallelism } from 'node:os';
import {
  definePlugin, InputError, type CheckContext, type Env, type Lifecycle, type Observation, type Task, type TaskSplits,
} from 'recipe-rl';
import { BrowserPool, checkExists, withDeadline, type BadRows } from 'recipe-rl/env';
import { limiter } from 'recipe-rl/experimental';
import { checkNoDemonstrations } from 'recipe-rl/plugins/env/shared/no-demonstrations.js';
import { checkRowFiles, rowSplits } from 'recipe-rl/plugins/env/shared/row-splits.js';
import type { WebOptions } from 'recipe-rl/schemas';
import schema from 'recipe-rl/schemas/env/web.schema.json' with { type: 'json' };
import { ACTIONS } from './actions.js';
import { openApp, type App } from './app.js';
import { Confinement, CONFINING_FLAGS } from './confinement.js';
import { loadHooks, type Hooks } from './judge.js';
import { WebSession, webTaskOf } from './session.js';
import { surveyTasks } from './survey.js';
import { aliasOf, readTasks } from './tasks.js';
import { Visit } from './visit.js';

function check(options: WebOptions, context: CheckContext): void {
  const { key, error, noEffect } = context;
  const at = (...names: (keyof WebOptions)[]): string[] => names.map((name) => `${key}.${name}`);
  const { url, root, command, origins } = options;
  checkNoDemonstrations(options, context);
  if ((url ?? root ?? command) === null) error([key], 'env web has no app', `set ${at('url', 'root', 'command').join(' or ')}`);
  if (root !== null && (url ?? command) !== null) {
    error(at('root', 'url', 'command'), `${key}.root is served here, so it goes with no url or command`, 'set one of them to null');
  }
  if (url !== null && !URL.canParse(url)) error(at('url'), `${key}.url is no address`, 'write it like http://localhost:3000/');
  for (const origin of origins.filter((each) => !URL.canParse(each))) error(at('origins'), `${key}.origins: ${origin} is no address`);
  if (options.train_file === null && options.test_file === null) error([key], 'env web has no tasks', `set ${key}.train_file`);
  if (options.test_file !== null) noEffect(at('test_fraction'), at('test_file'), 'the test rows have a file of their own');
  if (command === null) noEffect(at('start_timeout'), at('command'), 'no server is started');
}

function create(options: WebOptions, timeLimit: number): Env & Lifecycle {
  for (const name of ['root', 'module'] as const) checkExists(`env.${name}`, options[name]);
  checkRowFiles(options);
  // Puppeteer loses the frames of a page that comes back from that cache.
  const pool = new BrowserPool({ pages: 1, flags: [...CONFINING_FLAGS, '--disable-back-forward-cache'] });
  const confinement = new Confinement();
  // Starting a renderer is most of an episode's work, and too many at once would starve the pages that are settling.
  const opening = limiter(4 * availableParallelism());
  const firsts = new Map<string, Observation>();
  let app: App | undefined;
  let hooks: Hooks = {};
  let splits: Promise<TaskSplits> | undefined;

  async function open(task: Task): Promise<WebSession> {
    const url = await app!.address();
    const site = { options, hooks, url, assertAlive: app!.watch?.() };
    const origins = [url, ...options.origins].map((each) => new URL(each).origin);
    const session = new WebSession(new Visit(await confinement.newContext(await pool.browser(), origins), origins, options), task, site);
    try {
      await withDeadline(session.start(), 1000 * timeLimit, `the first page of ${task.place ?? task.id}`);
      return session;
    } catch (error) {
      // That also ends whatever a page that hangs has left waiting.
      await session.close().catch(() => {});
      throw error;
    }
  }

  async function soundTasks(file: string, bad: BadRows): Promise<Task[]> {
    const tasks = await readTasks(file, options, hooks.check !== undefined, bad);
    const survey = await surveyTasks(tasks, { options, hasSetup: hooks.setup !== undefined, seconds: timeLimit, open }, bad);
    for (const [{ id }, first] of survey.firsts) firsts.set(id, first);
    if (survey.refused.size > 0) {
      const origins = [...survey.refused].sort().join(', ');
      process.stderr.write(`warning: the app's requests to ${origins} are refused\n  if it needs them, add them to env.origins\n`);
    }
    return tasks.filter((task) => survey.firsts.has(task));
  }

  async function checkIgnore(selector: string): Promise<void> {
    const [blank] = await (await pool.browser()).pages();
    const isValid = await blank!.evaluate((each) => void document.querySelector(each), selector).then(() => true, () => false);
    if (!isValid) throw new InputError(`env.ignore is no CSS selector: ${selector}\n  write it like "footer, .advert"`);
  }

  return {
    observes: options.marks ? ['text', 'elements', 'screenshot'] : ['text', 'elements'],
    actions: ACTIONS,
    disturbances: ['stray_touch'],
    maxParallel: options.max_parallel,

    async start() {
      hooks = await loadHooks(options.module);
      app = await openApp(options);
      await confinement.start();
      await app.address();
      await pool.browser();
      if (options.ignore !== null) await checkIgnore(options.ignore);
    },

    tasks: () => (splits ??= rowSplits(options, soundTasks)),
    aliases: (task) => (options.module === null ? [aliasOf(webTaskOf(task))] : []),
    firstObservation: (task) => firsts.get(task.id) ?? { ...[...firsts.values()][0], instruction: webTaskOf(task).instruction },
    reset: (task) => opening(() => open(task)),

    async dispose() {
      await Promise.all([pool.dispose(), app?.close?.()]);
      confinement.close();
    },
  };
}

export default definePlugin({
  slot: 'env',
  name: 'web',
  schema,
  check,
  create: (options: WebOptions, { config }) => create(options, config.grpo.env_timeout),
});
