// The pages of one headless Chromium, lent to one episode at a time. A page that failed, and a browser that died, are replaced when next
// needed.
import type { Browser, Page, Viewport } from 'puppeteer-core';
import { RecipeError } from 'recipe-rl';
import { limiter, withDeadline, type Limiter } from 'recipe-rl/experimental';
import { launchBrowser, type RunningBrowser } from './launch.js';

export interface PoolOptions {
  /** The most pages open at once. Further calls of `use` wait their turn. */
  readonly pages: number;
  readonly viewport?: Viewport;
  /** More of Chromium's command line. */
  readonly flags?: readonly string[];
  /** Runs once on each new page, also on one that replaces a lost page. */
  prepare?(page: Page): Promise<void>;
  /** How long one `use` may hold a page. */
  readonly timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 60_000;
const OPEN_MS = 60_000;

export class BrowserPool {
  private running?: RunningBrowser;
  private readonly inOrder = limiter(1);
  /** Least recently used first. */
  private idle: { readonly page: Page; readonly key?: string }[] = [];
  private readonly limit: Limiter;
  private lent = 0;
  private disposed = false;

  constructor(private readonly options: PoolOptions) {
    this.limit = limiter(options.pages);
  }

  /** Opens the first page now, so that a missing browser or a failing `prepare` shows before any episode. */
  async start(): Promise<void> {
    await this.use(() => Promise.resolve());
  }

  /**
   * Runs `work` with a page to itself. If it throws or runs out of time the page's state is unknown, so the page is closed.
   * `key` asks for an idle page that was last used with the same key, which saves loading a URL again.
   */
  use<T>(work: (page: Page) => Promise<T>, key?: string): Promise<T> {
    const lend = async (): Promise<T> => {
      this.lent++;
      const page = this.takeIdle(key) ?? (await this.open());
      const result = await closeOnFailure(page, work, this.options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
      this.idle.push({ page, key });
      return result;
    };
    return this.limit(() => lend().finally(() => this.lent--));
  }

  /** Work that is running or waiting rejects. */
  async dispose(): Promise<void> {
    this.disposed = true;
    await this.inOrder(async () => this.running?.close());
  }

  /** Undefined when a new page should be opened. */
  private takeIdle(key: string | undefined): Page | undefined {
    this.assertOpen();
    this.idle = this.idle.filter(({ page }) => !page.isClosed() && page.browser().connected);
    const match = this.idle.findLastIndex((entry) => entry.key === key || entry.key === undefined);
    if (match >= 0) return this.idle.splice(match, 1)[0]?.page;
    return this.idle.length + this.lent > this.options.pages ? this.idle.shift()?.page : undefined;
  }

  /** The running browser, for a caller that opens contexts of its own. After a crash it is another. */
  async browser(): Promise<Browser> {
    return (await this.connected()).browser;
  }

  /** A new page. One that is opened from outside is the caller's to keep, and does not count towards `pages`. */
  async open(): Promise<Page> {
    const { browser } = await this.connected();
    // A window each: a screenshot of a background tab can wait for ever for a frame.
    const page = await withDeadline(browser.newPage({ type: 'window' }), OPEN_MS, 'the browser').catch((error: unknown) => {
      // A browser that cannot open a page is of no further use; once it is gone, the next call starts another.
      browser.process()?.kill('SIGKILL');
      throw error;
    });
    page.once('error', () => discard(page));
    await closeOnFailure(page, () => this.setUp(page), OPEN_MS);
    return page;
  }

  private async setUp(page: Page): Promise<void> {
    // Otherwise only the front page gets focus events.
    await page.emulateFocusedPage(true);
    if (this.options.viewport) await page.setViewport(this.options.viewport);
    await this.options.prepare?.(page);
  }

  /** Each call waits for the one before it, so pages that open together share one launch. */
  private connected(): Promise<RunningBrowser> {
    return this.inOrder(async () => {
      if (this.running?.browser.connected) return this.running;
      await this.running?.close();
      this.assertOpen();
      return (this.running = await launchBrowser(this.options.flags));
    });
  }

  private assertOpen(): void {
    if (this.disposed) throw new RecipeError('the browser has been closed');
  }
}

async function closeOnFailure<T>(page: Page, work: (page: Page) => Promise<T>, timeoutMs: number): Promise<T> {
  try {
    return await withDeadline(work(page), timeoutMs, 'the page');
  } catch (error) {
    discard(page);
    throw error;
  }
}

/** Closing also rejects the calls that a crashed or frozen page would never answer. It fails only if the page is gone already. */
function discard(page: Page): void {
  page.close().catch(() => undefined);
}
