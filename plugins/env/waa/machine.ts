// A client for one Windows Agent Arena machine: its own server, and OpenAdapt's evaluation server.
import omit from 'lodash/omit.js';
import { InputError, messageOf, RecipeError, type Image } from 'recipe-rl';
import { checkedImage, Service, ServiceError } from 'recipe-rl/env';
import type { SetUpStep, TaskConfig } from 'recipe-rl/plugins/env/shared/desktop/task-files.js';
import type { WaaOptions } from 'recipe-rl/schemas';

/** For requests that may be repeated. An action or a set-up is sent once, since one that timed out may still have happened. */
export const ATTEMPTS = 3;
export const PROBE_SECONDS = 5;

/** A reply's fields. Whatever is not an object has none. */
function fieldsOf(reply: unknown): Record<string, unknown> {
  return Object(reply) as Record<string, unknown>;
}

function unexpected(route: string, reply: unknown, wanted: string): RecipeError {
  return new RecipeError(`env waa: ${route} gave ${JSON.stringify(reply).slice(0, 300)}, not ${wanted}`);
}

/** The routes of the two servers. */
export class Machine {
  private readonly windows: Service;
  private readonly judge: Service;

  constructor(private readonly options: WaaOptions) {
    const { url, evaluate_url: evaluateUrl, step_timeout: timeout } = options;
    if (url === null || evaluateUrl === null) {
      throw new InputError(
        'env waa needs a running Windows Agent Arena machine, and the addresses of its two servers\n' +
          '  set env.url and env.evaluate_url, and name the tasks in env.train_tasks; see docs/environments/gui-benchmarks.md',
      );
    }
    this.windows = new Service({ key: 'env.url', url, timeout });
    this.judge = new Service({ key: 'env.evaluate_url', url: evaluateUrl, timeout });
  }

  async probe(): Promise<void> {
    const timeout = Math.min(PROBE_SECONDS, this.options.step_timeout);
    const [windows, judge] = await Promise.all([this.windows, this.judge].map((server) => server.get('/probe', { timeout })));
    if (fieldsOf(windows).service === 'evaluate_server' || fieldsOf(judge).service !== 'evaluate_server') {
      throw new InputError(
        `env waa: the servers at ${this.windows.address} and ${this.judge.address} are not the two that it needs\n` +
          "  env.url is the machine's own server, and env.evaluate_url is OpenAdapt's evaluate_server.py",
      );
    }
  }

  task(id: string): Promise<unknown> {
    return this.judge.get(`/task/${encodeURIComponent(id)}`, { attempts: ATTEMPTS });
  }

  /** The server answers 200 for a step that it does not know and has skipped. */
  async setUp(steps: readonly SetUpStep[]): Promise<void> {
    if (steps.length === 0) return;
    const reply = await this.judge.post('/setup', { config: steps }, { timeout: this.options.reset_timeout });
    const { results } = fieldsOf(reply);
    if (!Array.isArray(results) || results.length !== steps.length || results.some((result) => fieldsOf(result).status !== 'ok')) {
      throw unexpected('/setup', reply, 'an ok for each step');
    }
  }

  /** The server runs it with none of its own imports in scope. pyautogui's fail-safe would refuse all input after a click in a corner. */
  async run(command: string): Promise<void> {
    const reply = await this.windows.post('/execute_windows', { command: `import pyautogui; pyautogui.FAILSAFE = False; ${command}` });
    if (fieldsOf(reply).status !== 'success') throw unexpected('/execute_windows', reply, 'success');
  }

  async screenshot(): Promise<Image> {
    const { bytes } = await this.windows.request('/screenshot', { attempts: ATTEMPTS });
    try {
      return await checkedImage(bytes);
    } catch (error) {
      throw new ServiceError(`env waa: /screenshot gave ${bytes.length} bytes that are no picture: ${messageOf(error)}`);
    }
  }

  /** `/evaluate` passes over most kinds of step in `postconfig`, such as the one that saves the document, so `/setup` runs them. */
  async grade(task: TaskConfig): Promise<number> {
    await this.setUp(task.evaluator.postconfig ?? []);
    return this.score(task);
  }

  /** Of the machine as it is, without `postconfig`. */
  async score(task: TaskConfig): Promise<number> {
    const evaluator = omit(task.evaluator, 'postconfig');
    const patience = { timeout: this.options.evaluate_timeout, attempts: ATTEMPTS };
    const reply = await this.judge.post('/evaluate', { ...task, evaluator }, patience);
    const { score } = fieldsOf(reply);
    if (typeof score !== 'number') throw unexpected('/evaluate', reply, 'a score');
    return score;
  }

  close(): void {
    this.windows.close();
    this.judge.close();
  }
}
