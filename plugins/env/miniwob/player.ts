import { pathToFileURL } from 'node:url';
import type { BrowserPool } from '../../../core/browser/pool.js';
import { messageOf, RecipeError } from '../../../core/errors.js';
import { replay, type Outcome, type Play } from './replay.js';

/** Plays one task's page. No episode holds the page: each request starts from its seed, so any number can be under way. */
export class Player {
  private queue: Promise<unknown> = Promise.resolve();
  private readonly pending = new Map<string, Promise<Outcome[]>>();

  constructor(
    readonly task: string,
    private readonly file: string,
    private readonly pool: BrowserPool,
  ) {}

  /** Requests run in turn, so the task stays loaded in a single tab. Equal ones, as from a group's rollouts, run once. */
  play(plays: readonly Play[]): Promise<Outcome[]> {
    const key = JSON.stringify(plays);
    let outcomes = this.pending.get(key);
    if (outcomes === undefined) {
      outcomes = this.queue.then(() => this.run(plays)).finally(() => this.pending.delete(key));
      this.pending.set(key, outcomes);
      this.queue = outcomes.catch(() => undefined);
    }
    return outcomes;
  }

  private async run(plays: readonly Play[]): Promise<Outcome[]> {
    const url = pathToFileURL(this.file).href;
    try {
      return await this.pool.use(async (page) => {
        if (page.url().split('#')[0] !== url) await page.goto(url);
        return page.evaluate(replay, plays);
      }, url);
    } catch (error) {
      throw new RecipeError(`the page ${this.file} failed: ${messageOf(error).split('\n')[0]}`, { cause: error });
    }
  }
}
