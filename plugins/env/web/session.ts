// An episode on the app: it opens the task's page in a visit of its own, shows it, acts on it and judges it.
import { setTimeout as sleep } from 'node:timers/promises';
import omit from 'lodash/omit.js';
import range from 'lodash/range.js';
import {
  messageOf, RecipeError, type Action, type Disturbance, type EnvSession, type Observation, type Random, type Task, type Verdict,
} from 'recipe-rl';
import { decodeImage, markNumbers } from 'recipe-rl/env';
import { withMarksAt } from 'recipe-rl/plugins/shared/browser/marks.js';
import type { WebOptions } from 'recipe-rl/schemas';
import { perform } from './actions.js';
import { callHook, judge, TaskFault, type HookContext, type Hooks } from './judge.js';
import type { WebTask, WebTaskData } from './tasks.js';
import { View } from './view.js';
import type { Visit } from './visit.js';

const MARK = { width: 10, height: 15 };
const EXIT_MS = 500;
/** How a call into a page fails when the page closes or navigates under it. */
const PAGE_WENT = /context was destroyed|Cannot find context|Target closed|Session closed|detached|find object|navigated or/i;

export interface Site {
  readonly options: WebOptions;
  readonly hooks: Hooks;
  readonly url: URL;
  /** Throws if the app's server has ended since the episode began. */
  readonly assertAlive?: () => void;
}

export function webTaskOf({ id, data }: Task): WebTask {
  const task = (data as Partial<WebTaskData> | null)?.$web;
  if (!task) throw new RecipeError(`task ${id} is not from a task file of env web`);
  return task;
}

export class WebSession implements EnvSession {
  first!: Observation;
  private view?: View;
  /** What the agent calls each item of the view. */
  private ids: readonly number[] = [];
  private state: unknown;
  private teardown?: HookContext;

  constructor(
    readonly visit: Visit,
    private readonly task: Task,
    private readonly site: Site,
  ) {}

  async start(): Promise<void> {
    await this.visit.start();
    this.state = await callHook(this.site.hooks, 'setup', this.contextOf(this.task));
    this.teardown = this.contextOf(this.task);
    await this.load(webTaskOf(this.task)).catch(this.explained);
    this.first = await this.observe();
  }

  async step(action: Action): Promise<{ observation: Observation; over: boolean }> {
    const observation = await this.act(action).then(() => this.observe()).catch(this.explained);
    this.site.assertAlive?.();
    if (!this.site.options.stop_on_success) return { observation, over: false };
    // A check that throws on the way has not passed yet. Only at the end is that a fault.
    const results = await this.results(this.task).catch((error: unknown) => (error instanceof TaskFault ? [false] : Promise.reject(error)));
    return { observation, over: results.every(Boolean) };
  }

  async verdict({ last }: { readonly last?: Action }): Promise<Verdict> {
    this.site.assertAlive?.();
    const answer = last?.type === 'done' ? last.text : undefined;
    const results = await this.results(this.task, answer).catch((error: unknown) => {
      throw error instanceof TaskFault ? new RecipeError(`${this.task.place}  ${error.message}`) : error;
    });
    const { downloads, refused } = this.visit;
    const facts = { path: this.path, downloads, refused: [...refused].sort() };
    const progress = results.filter(Boolean).length / results.length;
    return { goal: progress === 1, progress, sideEffects: [], facts, ...(answer !== undefined && { answer }) };
  }

  /** The only disturbance is a stray touch. */
  async disturb(_: Disturbance, random: Random): Promise<Observation> {
    const controls = this.ids.filter((_, index) => this.view!.items[index]!.description.kind !== 'text');
    if (controls.length > 0) await this.act({ type: 'click', element: random.pick(controls) });
    return this.observe();
  }

  async close(): Promise<void> {
    const { teardown } = this;
    this.teardown = undefined;
    await (teardown ? callHook(this.site.hooks, 'teardown', teardown) : Promise.resolve()).finally(() => this.visit.close());
  }

  /** Whether each check of `task` passes now. It may be any task that starts as this one does. */
  results(task: Task, answer = ''): Promise<boolean[]> {
    return this.steadily(() => judge(webTaskOf(task).checks, this.site.hooks, this.contextOf(task, answer)));
  }

  /** A server's end says more than the failed request that it caused, and is reported a moment later. */
  private readonly explained = async (error: unknown): Promise<never> => {
    if (this.site.assertAlive) await sleep(EXIT_MS).then(this.site.assertAlive);
    throw error;
  };

  private contextOf({ data }: Task, answer = ''): HookContext {
    const { page, downloads } = this.visit;
    return { page, row: omit(data as WebTaskData, '$web'), url: this.site.url.href, state: this.state, answer, downloads };
  }

  /** Without the origin, whose port may differ from run to run. */
  private get path(): string {
    const { pathname, search, hash } = new URL(this.visit.page.url());
    return pathname + search + hash;
  }

  private async load({ path, storage }: WebTask): Promise<void> {
    const { page, refused } = this.visit;
    const url = new URL(path, this.site.url);
    const store = (origin: string, entries: [string, string][]): void => {
      if (window === top && location.origin === origin) for (const [key, value] of entries) localStorage.setItem(key, value);
    };
    const seeding = Object.keys(storage).length > 0 && (await page.evaluateOnNewDocument(store, url.origin, Object.entries(storage)));
    const response = await page.goto(url.href, { waitUntil: 'domcontentloaded', timeout: 0 }).catch((error: unknown) => {
      if (refused.size > 0) throw new TaskFault(`its page leads to ${[...refused][0]}`, 'if that is the app, add it to env.origins');
      const reason = messageOf(error).replace(/ at \S+$/, '');
      throw new RecipeError(`${url.origin}${url.pathname} did not load: ${reason}\n  check that the app is running there`);
    });
    if (seeding) await page.removeScriptToEvaluateOnNewDocument(seeding.identifier);
    const status = response?.status() ?? 200;
    if (status >= 400) throw new TaskFault(`the app answers ${url.pathname} with status ${status}`, "check the row's path");
    await this.visit.settle();
  }

  private async act(action: Action): Promise<void> {
    // A click may close its own window, or land as the page is replaced.
    await perform(this.visit, this.view!, this.ids, action).catch((error: unknown) => {
      if (!PAGE_WENT.test(messageOf(error))) throw error;
    });
    await this.visit.settle();
  }

  /** An app may navigate by itself at any time, so `look` gets a second try. */
  private async steadily<T>(look: () => Promise<T>): Promise<T> {
    try {
      return await look();
    } catch (error) {
      if (!PAGE_WENT.test(messageOf(error))) throw error;
      await this.visit.settle();
      return look();
    }
  }

  private async observe(): Promise<Observation> {
    const { marks, max_elements } = this.site.options;
    const [view, screenshot] = await this.steadily(async () => [await this.read(), marks ? await this.screenshot() : undefined] as const);
    const text = [
      ...this.visit.takeNotices(),
      ...(view.items.length === max_elements ? [`Only the first ${max_elements} elements are numbered.`] : []),
      ...(view.directions.length > 0 ? [`You can scroll ${view.directions.join(' or ')}.`] : []),
    ].join('\n');
    const elements = view.items.map(({ description }, index) => ({ id: this.ids[index]!, ...description }));
    return { instruction: webTaskOf(this.task).instruction, text, elements, ...(screenshot && { screenshot }) };
  }

  private async read(): Promise<View> {
    const { marks, ignore, max_elements, viewport } = this.site.options;
    const { page, origins } = this.visit;
    if (page.url().startsWith('chrome-error:')) throw new RecipeError('the app did not answer, and the browser shows its error page');
    this.view?.release();
    this.view = await View.of(page, { origins, ignore, most: max_elements }, viewport);
    const count = this.view.items.length;
    this.ids = marks ? markNumbers(count, this.task.id) : range(1, count + 1);
    return this.view;
  }

  private async screenshot(): Promise<Observation['screenshot']> {
    const { page } = this.visit;
    const layout = { screen: this.site.options.viewport, labels: this.view!.items.map(({ label }) => label), texts: [] };
    await page.bringToFront();
    const capture = (): Promise<Uint8Array> => page.screenshot({ captureBeyondViewport: false });
    return decodeImage(await withMarksAt(page, layout, { numbers: this.ids, size: MARK }, capture));
  }
}
