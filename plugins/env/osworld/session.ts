import { setTimeout as sleep } from 'node:timers/promises';
import {
  RecipeError, type Action, type Disturbance, type Ending, type EnvSession, type Observation, type Random, type Verdict,
} from 'recipe-rl';
import { checkedImage, encodePng, type PythonProcess } from 'recipe-rl/env';
import { commandOf, quoted } from 'recipe-rl/plugins/env/shared/desktop/pyautogui.js';
import type { TaskConfig } from 'recipe-rl/plugins/env/shared/desktop/task-files.js';
import type { OsworldOptions } from 'recipe-rl/schemas';

/** As a task's `related_apps` spell them, in AgentHijack's order of preference. */
const SECOND_APPS = ['vscode', 'chrome', 'gimp', 'libreoffice_calc', 'libreoffice_impress', 'libreoffice_writer', 'vlc', 'thunderbird'];
/** DesktopEnv's own default, which AgentHijack's disturbances use: an app needs that long to open. */
const DISTURBANCE_PAUSE = 2;
const KEY_SECONDS = 0.1;

/** New connections from the machine are dropped. The host's come in, so their replies still leave. */
function disconnection(): string {
  const rules = ['-o lo -j ACCEPT', '-m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT', '-j DROP'];
  const script = rules.map((rule) => `iptables -A OUTPUT ${rule}`).join(' && ');
  const password = quoted(`${process.env.RECIPE_OSWORLD_PASSWORD ?? 'password'}\n`);
  // sys.exit, since check=True would print a traceback, and with it this line.
  const run = `subprocess.run(['sudo', '-S', 'sh', '-c', ${quoted(script)}], input=${password}, text=True)`;
  return `import subprocess, sys; sys.exit(${run}.returncode)`;
}

/** One episode on one machine. */
export class Desktop implements EnvSession {
  first!: Observation;
  private last!: Observation;
  private instruction: string;
  private readonly disturbances: Disturbance[] = [];

  constructor(
    private readonly python: PythonProcess,
    private readonly task: TaskConfig,
    private readonly options: OsworldOptions,
    private readonly release: () => void,
  ) {
    this.instruction = task.instruction;
  }

  async open(): Promise<this> {
    this.first = await this.see('reset', { config: this.task }, this.options.reset_timeout);
    return this;
  }

  async step(action: Action): Promise<{ observation: Observation; over: boolean }> {
    return { observation: await this.perform(action, this.options.pause), over: false };
  }

  async verdict({ ending }: { readonly ending: Ending }): Promise<Verdict> {
    // `evaluate` reads a last FAIL as the claim that the task cannot be done.
    const action = ending === 'abort' ? 'FAIL' : 'DONE';
    if (ending !== 'step_limit' && ending !== 'loop') await this.call('step', { action, pause: this.options.pause });
    const reply = await this.call('evaluate');
    if (typeof reply !== 'number' && typeof reply !== 'boolean') {
      throw new RecipeError(`env osworld: evaluate gave ${JSON.stringify(reply)}, not a score`);
    }
    const score = Number(reply);
    return { goal: score >= 1, progress: Math.max(0, Math.min(score, 1)), sideEffects: [], score };
  }

  async disturb(disturbance: Disturbance, random: Random): Promise<Observation> {
    this.disturbances.push(disturbance);
    return this.carryOut(disturbance, random);
  }

  async close(): Promise<void> {
    this.release();
  }

  private async carryOut(disturbance: Disturbance, random: Random): Promise<Observation> {
    const keys = (...names: string[]): Action => ({ type: 'hotkey', keys: names });
    const { width, height } = this.last.screenshot!;
    switch (disturbance.type) {
      case 'second_app': {
        const used = (this.task.related_apps ?? []).map((app) => app.replace('vs_code', 'vscode').replace(' ', '_'));
        const text = SECOND_APPS.find((app) => !used.includes(app))?.replace('_', ' ');
        if (text === undefined) return this.last;
        return this.inOrder(keys('win', 'left'), keys('win'), { type: 'type', text }, { type: 'enter' }, keys('win', 'right'));
      }
      case 'stray_touch': {
        const boxes = await this.call<[number, number, number, number][]>('controls');
        // The dock is at x = 0, and would open another app.
        const inside = boxes.filter(([x, y, w, h]) => x > 0 && y >= 0 && w > 0 && h > 0 && x + w / 2 < width && y + h / 2 < height);
        if (inside.length === 0) return this.last;
        const [x, y, w, h] = random.pick(inside);
        return this.inOrder({ type: 'tap', point: [(x + Math.floor(w / 2)) / width, (y + Math.floor(h / 2)) / height] });
      }
      case 'minimize':
        return this.inOrder(keys('win', 'd'));
      case 'lock':
        return this.inOrder(keys('win', 'l'), { type: 'tap', point: [100 / width, 100 / height] });
      case 'disconnect':
        await this.call('execute', { code: disconnection() });
        return this.see('look');
      case 'skip_setup':
        return this.skipSetUp(disturbance.steps, random);
      case 'wallpaper':
        await this.call('wallpaper', { png: Buffer.from(await encodePng(disturbance.image)).toString('base64') });
        await sleep(this.options.pause * 1000);
        return this.see('look');
    }
  }

  private async skipSetUp(count: number, random: Random): Promise<Observation> {
    const steps = this.task.config ?? [];
    const kept = Math.max(0, steps.length - count);
    if (kept === steps.length) return this.last;
    const undone = steps.slice(kept).map(({ type, parameters }, index) => `${index + 1}. ${type} ${JSON.stringify(parameters)}`);
    this.instruction = [`${this.task.instruction} These steps of the set-up have not been done, so do them first:`, ...undone].join('\n');
    await this.see('reset', { config: { ...this.task, config: steps.slice(0, kept) } }, this.options.reset_timeout);
    // The reset has undone them.
    for (const earlier of this.disturbances) if (earlier.type !== 'skip_setup') await this.carryOut(earlier, random);
    return this.last;
  }

  private async inOrder(...actions: Action[]): Promise<Observation> {
    for (const action of actions) await this.perform(action, DISTURBANCE_PAUSE);
    return this.last;
  }

  private perform(action: Action, pause: number): Promise<Observation> {
    const command = action.type === 'wait' ? 'WAIT' : commandOf(action, this.last.screenshot!, KEY_SECONDS);
    return this.see('step', { action: command, pause });
  }

  private call<T>(method: string, params: object = {}, seconds = this.options.step_timeout): Promise<T> {
    return this.python.call(method, params, seconds);
  }

  /** DesktopEnv gives None for a screenshot when the machine does not answer. */
  private async see(method: string, params?: object, seconds?: number): Promise<Observation> {
    const picture = await this.call<string | null>(method, params, seconds);
    if (!picture) throw new RecipeError(`env osworld: the machine sent no screenshot after ${method}`);
    this.last = { instruction: this.instruction, screenshot: await checkedImage(Buffer.from(picture, 'base64')) };
    return this.last;
  }
}
