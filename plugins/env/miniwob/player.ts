import { setImmediate as nextTurn } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import type { BrowserPool } from '../../../core/browser/pool.js';
import { messageOf, RecipeError } from '../../../core/errors.js';
import { replay, type Outcome, type Play } from './replay.js';

/** Keeps one call into the page well within the pool's time limit. */
const MAX_BATCH = 200;

interface Batch {
  readonly plays: Play[];
  readonly outcomes: Promise<Outcome[]>;
}

/** Plays one task's page. No episode holds the page: each play starts from its seed, so any number of episodes can be under way. */
export class Player {
  /** Batches run in turn, so the task stays loaded in a single tab. */
  private queue: Promise<unknown> = Promise.resolve();
  private filling?: Batch;

  constructor(
    readonly task: string,
    private readonly file: string,
    private readonly pool: BrowserPool,
  ) {}

  /** Plays that are asked for together share a call into the page. Equal ones, as from a group's rollouts, run once. */
  async play(play: Play): Promise<Outcome> {
    if (this.filling === undefined || this.filling.plays.length === MAX_BATCH) this.filling = this.schedule();
    const { plays, outcomes } = this.filling;
    let index = plays.findIndex(({ seed, clicks }) => seed === play.seed && clicks.join() === play.clicks.join());
    if (index < 0) index = plays.push(play) - 1;
    return (await outcomes)[index]!;
  }

  private schedule(): Batch {
    const plays: Play[] = [];
    const outcomes = this.queue.then(async () => {
      await nextTurn();
      if (this.filling?.plays === plays) this.filling = undefined;
      return this.run(plays);
    });
    this.queue = outcomes.catch(() => undefined);
    return { plays, outcomes };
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
