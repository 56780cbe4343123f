import { randomUUID } from 'node:crypto';
import { InputError, type Action, type EnvSession, type Observation, type Task, type Verdict } from 'recipe-rl';
import { withDeadline, type PythonProcess } from 'recipe-rl/env';
import type { MobilegymEnvOptions } from 'recipe-rl/schemas';
import type { Lease } from './phone-pool.js';
import type { Marked, Phone } from './phone.js';
import { scriptOf, type Instance, type Parameters, type Script } from './scripted.js';
import * as simulator from './simulator.js';

/** MobileGym's pauses: after it opens an app for a task, and between the tap and the text of a `type`. */
const OPEN_MS = 300;
const FOCUS_MS = 100;
/** The clock cannot stand wholly still: apps make ids from it, and order messages by it. */
const ACTION_MS = 1000;
const MAX_WAIT_SECONDS = 60;
const IN_ENGLISH = { os: { settings: { global: { language: 'en' } } } };

export interface Setting {
  readonly python: PythonProcess;
  /** From each name that an agent may say to the app's id. */
  readonly appNames: Readonly<Record<string, string>>;
  readonly clock: number | null;
  readonly options: MobilegymEnvOptions;
}

/** One episode: the page is driven from here, and its task is set up and judged in Python. */
export class Session implements EnvSession {
  first!: Observation;
  private readonly episode = randomUUID();
  private readonly phone: Phone;
  private task!: Task;
  private script: Script | undefined;
  private instruction!: string;
  private parameters!: Parameters;
  /** Those of the last screenshot, with `env.marks`. */
  private controls: readonly Marked[] = [];
  private clock: number | null;
  private answer: string | null = null;
  private sound = true;
  private busy = false;
  private closed = false;

  constructor(
    private readonly lease: Lease,
    private readonly setting: Setting,
  ) {
    this.phone = lease.phone;
    this.clock = setting.clock;
  }

  async open(task: Task): Promise<this> {
    const seconds = this.setting.options.reset_timeout;
    try {
      [this.task, this.script] = [task, scriptOf(task)];
      this.first = await this.guarded(seconds, async () => {
        await this.setUp(seconds);
        await this.phone.page.evaluate(simulator.reveal);
        return this.observe();
      });
      // While the model writes its first reply. If the page is lost, the next step will say so.
      this.phone.collectGarbage().catch(() => undefined);
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  step(action: Action): Promise<{ observation: Observation; over: boolean }> {
    return this.guarded(this.setting.options.step_timeout, async () => {
      if (action.type === 'answer') this.answer = action.text;
      else await this.act(this.located(action));
      return { observation: await this.observe(), over: false };
    });
  }

  async verdict(): Promise<Verdict> {
    const seconds = this.setting.options.step_timeout;
    const last = await this.guarded(seconds, () => this.phone.page.evaluate(simulator.read));
    return this.setting.python.call('judge', { episode: this.episode, last, answer: this.answer }, seconds);
  }

  async expert(): Promise<Action> {
    if (!this.script || !this.setting.options.marks) {
      throw new InputError(`env mobilegym has no expert for task ${this.task.id}\n  its experts need env.instances and env.marks`);
    }
    if ((await this.verdict()).goal) return { type: 'done' };
    return { type: 'click', element: this.controls[this.script.next(this.controls, this.parameters)]!.mark };
  }

  async close(): Promise<void> {
    if (this.closed) return;
    this.closed = true;
    this.lease.release(this.sound && !this.busy);
    await this.setting.python.call('forget', { episode: this.episode }, this.setting.options.step_timeout).catch(() => undefined);
  }

  private async observe(): Promise<Observation> {
    const { instruction, phone, task } = this;
    if (!this.setting.options.marks) return { instruction, screenshot: await phone.screenshot() };
    const { screenshot, controls } = await phone.markedScreenshot(task.id);
    this.controls = controls;
    return { instruction, screenshot, elements: controls.map(({ mark, kind, text }) => ({ id: mark, kind, text })) };
  }

  /** An action on a mark is one on its point. A mark that is not shown wastes the turn. */
  private located(action: Action): Action {
    if ((action.type !== 'click' && action.type !== 'type') || action.element === undefined) return action;
    const point = this.controls.find(({ mark }) => mark === action.element)?.point;
    if (!point) return { type: 'noop' };
    return action.type === 'click' ? { type: 'tap', point } : { ...action, point };
  }

  /** The task's parameters are drawn from the page's state, so the instruction is known only after this. */
  private async setUp(seconds: number): Promise<void> {
    const { phone, task, script } = this;
    const { seed } = task.data as Instance;
    const english = this.setting.options.language === 'en';
    let unsettled = true;
    const settle = async (): Promise<void> => {
      if (unsettled) await phone.settle(OPEN_MS);
      unsettled = false;
    };
    let state: Promise<string> | undefined;
    const change = <T>(work: Promise<T>): Promise<T> => (([unsettled, state] = [true, undefined]), work);
    const callbacks = {
      load_data: async ({ apps }: { apps: string[] }) => {
        await change(phone.page.evaluate(simulator.begin, seed, apps));
        if (english) await phone.page.evaluate(simulator.write, IN_ENGLISH, true);
        if (script) await phone.page.evaluate(simulator.write, script.patch(this.clock ?? Date.now()), true);
      },
      async open_apps({ apps }: { apps: string[] }) {
        const home: Action[] = apps.length > 1 ? [{ type: 'home' }] : [];
        for (const action of [...apps.map((app): Action => ({ type: 'open_app', app })), ...home]) {
          await change(phone.perform(action));
          await settle();
        }
      },
      set_state: ({ patch, deep }: { patch: unknown; deep: boolean }) => change(phone.page.evaluate(simulator.write, patch, deep)),
      // The source is the checkout's own, never the model's.
      evaluate: ({ source, argument }: { source: string; argument: unknown }) =>
        change(phone.page.evaluate(`(${source})(${JSON.stringify(argument)})`)),
      read: () => (state ??= settle().then(() => phone.page.evaluate(simulator.read))),
    };
    await this.moveClock(0);
    // Twice the limit: a stuck page is closed at the limit, which ends this call without costing the other episodes their Python.
    const params = { episode: this.episode, name: task.template, seed, english };
    const drawn = await this.setting.python.call<{ instruction: string; parameters: Parameters }>('set_up', params, 2 * seconds, callbacks);
    this.parameters = drawn.parameters;
    this.instruction = script?.instruction(drawn.parameters) ?? drawn.instruction;
    await settle();
  }

  private async act(action: Action): Promise<void> {
    const { appNames, options } = this.setting;
    const waitMs = action.type === 'wait' ? Math.max(0, Math.min(action.seconds, MAX_WAIT_SECONDS)) * 1000 : 0;
    await this.moveClock(ACTION_MS + waitMs);
    if (action.type === 'type' && action.point) {
      await this.phone.perform({ type: 'tap', point: action.point });
      await this.phone.settle(FOCUS_MS);
    }
    if (action.type === 'open_app') {
      const name = action.app.trim();
      const app = Object.hasOwn(appNames, name) ? appNames[name] : Object.values(appNames).find((id) => id === name.toLowerCase());
      if (app) await this.phone.perform({ type: 'open_app', app });
    } else {
      await this.phone.perform(action);
    }
    await this.phone.settle(options.pause * 1000 + waitMs);
  }

  private async moveClock(ms: number): Promise<void> {
    if (this.clock !== null) await this.phone.page.evaluate(simulator.setClock, (this.clock += Math.round(ms)));
  }

  /** After a failure the page's state is unknown, so it is not used again. */
  private async guarded<T>(seconds: number, work: () => Promise<T>): Promise<T> {
    this.busy = true;
    try {
      return await withDeadline(work(), seconds * 1000, "MobileGym's page");
    } catch (error) {
      this.sound = false;
      throw error;
    } finally {
      this.busy = false;
    }
  }
}
