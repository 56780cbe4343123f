import { setImmediate as nextTurn } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import type { Page } from 'puppeteer-core';
import { messageOf, RecipeError, type Image } from 'recipe-rl';
import { decodeImage, withMarks, type BrowserPool } from 'recipe-rl/env';
import { limiter } from 'recipe-rl/experimental';
import { withDescribe } from 'recipe-rl/plugins/shared/browser/controls.js';
import { makeRoom, replay, type Outcome, type Play } from './replay.js';

/** Keeps one call into the page well within the pool's time limit. */
const MAX_BATCH = 200;
/** A task's area. Its text has 10 pixels, which is too small for a model to read. */
export const SCREEN = { width: 160, height: 210, deviceScaleFactor: 3 };
const MARK = { width: 7, height: 11 };

interface Batch {
  readonly plays: Play[];
  readonly outcomes: Promise<Outcome[]>;
}

function replayIn(page: Page, plays: readonly Play[]): Promise<Outcome[]> {
  return page.evaluate(withDescribe(replay, plays)) as Promise<Outcome[]>;
}

/** Plays one task's page. No episode holds the page: each play starts from its seed, so any number of episodes can be under way. */
export class TaskPage {
  /** Batches run in turn, so the task stays loaded in a single tab. */
  private readonly inTurn = limiter(1);
  private filling?: Batch;
  /** The screenshots that are being taken. */
  private readonly taking = new Map<string, Promise<Image>>();

  constructor(
    readonly task: string,
    private readonly file: string,
    private readonly pool: BrowserPool,
  ) {}

  /** Plays that are asked for together share a call into the page. Equal ones, as from a group's rollouts, run once. */
  async play(play: Play): Promise<Outcome> {
    if (this.filling === undefined || this.filling.plays.length === MAX_BATCH) this.filling = this.schedule();
    const { plays, outcomes } = this.filling;
    let index = plays.findIndex(({ seed, moves }) => seed === play.seed && isDeepStrictEqual(moves, play.moves));
    if (index < 0) index = plays.push(play) - 1;
    return (await outcomes)[index]!;
  }

  /** The page after `play`, with `numbers` beside the elements of its listing. Equal ones that are asked for together are taken once. */
  screenshot(play: Play, numbers: readonly number[]): Promise<Image> {
    const key = JSON.stringify([play, numbers]);
    const capture = async (page: Page): Promise<Uint8Array> => {
      await replayIn(page, [play]);
      const elements = await page.evaluateHandle(makeRoom, MARK.width + 5);
      return withMarks(page, elements, { numbers, size: MARK }, () => page.screenshot({ captureBeyondViewport: false }));
    };
    if (!this.taking.has(key)) {
      const taken = this.inTurn(() => this.onPage(capture)).then(decodeImage);
      this.taking.set(key, taken.finally(() => this.taking.delete(key)));
    }
    return this.taking.get(key)!;
  }

  private schedule(): Batch {
    const plays: Play[] = [];
    const outcomes = this.inTurn(async () => {
      await nextTurn();
      if (this.filling?.plays === plays) this.filling = undefined;
      return this.onPage((page) => replayIn(page, plays));
    });
    return { plays, outcomes };
  }

  private async onPage<T>(work: (page: Page) => Promise<T>): Promise<T> {
    const url = pathToFileURL(this.file).href;
    try {
      return await this.pool.use(async (page) => {
        if (page.url().split('#')[0] !== url) await page.goto(url);
        return work(page);
      }, url);
    } catch (error) {
      throw new RecipeError(`the page ${this.file} failed: ${messageOf(error).split('\n')[0]}`, { cause: error });
    }
  }
}
