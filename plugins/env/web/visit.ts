// One episode's browser context: its tabs, and what happens outside the page, such as dialogs and downloads.
// The newest tab is the one that the agent sees. When it closes, the one before it is again.
import { setTimeout as sleep } from 'node:timers/promises';
import type { BrowserContext, CDPSession, Page } from 'puppeteer-core';
import { RecipeError } from 'recipe-rl';
import type { WebOptions } from 'recipe-rl/schemas';
import { answerDialogs, browserSession } from './devtools.js';
import { POLL_MS, Tab } from './tab.js';

/** Any further window is closed as it opens. */
const MAX_TABS = 8;
const LONGEST_NOTICE = 200;

export class Visit {
  /** The names of the files that the app has offered. None is saved. */
  readonly downloads: string[] = [];
  /** The origins that the app asked for in vain. */
  readonly refused = new Set<string>();
  private notices: string[] = [];
  private readonly tabs: Tab[] = [];
  private readonly adopted = new Map<Page, Promise<void>>();
  private session!: CDPSession;

  /** The first of `origins` is the app's own. */
  constructor(
    private readonly context: BrowserContext,
    readonly origins: readonly string[],
    private readonly options: WebOptions,
  ) {}

  async start(): Promise<void> {
    const { context } = this;
    await answerDialogs(context.browser(), this.options.dialogs);
    this.session = await browserSession(context.browser());
    this.session.on('Browser.downloadWillBegin', ({ suggestedFilename }) => {
      this.downloads.push(suggestedFilename);
      this.note('Downloaded', suggestedFilename);
    });
    await this.session.send('Browser.setDownloadBehavior', { behavior: 'deny', browserContextId: context.id, eventsEnabled: true });
    await this.adopt(await context.newPage());
    context.on('targetcreated', (target) => {
      if (target.type() === 'page') target.page().then((page) => this.adopt(page!)).catch(() => {});
    });
  }

  get page(): Page {
    return this.front.page;
  }

  /** What has happened outside the page since the last call, a sentence each. */
  takeNotices(): string[] {
    return this.notices.splice(0).slice(-3);
  }

  note(what: string, text?: string): void {
    this.notices = [...this.notices.slice(-3), text === undefined ? what : `${what} ${JSON.stringify(text.slice(0, LONGEST_NOTICE))}`];
  }

  /** Waits for all that the last action began, a new window included, but no longer than `env.settle_timeout`. */
  async settle(): Promise<void> {
    const deadline = performance.now() + 1000 * this.options.settle_timeout;
    for (;;) {
      const { front } = this;
      await front.settle(deadline);
      // The browser knows of a window before it has a page to show.
      const { targetInfos } = await this.session.send('Target.getTargets');
      const windows = targetInfos.filter(({ type, browserContextId }) => type === 'page' && browserContextId === this.context.id);
      if (windows.length === this.openTabs.length && front === this.front) return;
      if (performance.now() > deadline) {
        // One that never gets a page would otherwise be waited for after every action.
        const empty = windows.filter(({ url }) => url === '');
        return void (await Promise.allSettled(empty.map(({ targetId }) => this.session.send('Target.closeTarget', { targetId }))));
      }
      await sleep(POLL_MS);
    }
  }

  /** Goes back in the tab's history. Where it has none, a tab that the app opened is closed. */
  async back(): Promise<void> {
    const { page } = this;
    const session = await page.createCDPSession();
    const { entries, currentIndex } = await session.send('Page.getNavigationHistory');
    await session.detach();
    if (!/^https?:/.test(entries[currentIndex - 1]?.url ?? '')) return this.openTabs.length > 1 ? page.close() : undefined;
    // Where only a frame goes back, the page's own navigation never comes.
    await page.goBack({ waitUntil: 'domcontentloaded', timeout: 1000 * this.options.settle_timeout }).catch((error: Error) => {
      if (error.name !== 'TimeoutError') throw error;
    });
  }

  async close(): Promise<void> {
    // Both fail only if the browser is gone.
    await Promise.allSettled([this.session?.detach(), this.context.close()]);
  }

  private get openTabs(): Tab[] {
    return this.tabs.filter(({ page }) => !page.isClosed());
  }

  private get front(): Tab {
    const tab = this.openTabs.at(-1);
    if (!tab || !this.context.browser().connected) throw new RecipeError('the browser or its page has closed');
    return tab;
  }

  private adopt(page: Page): Promise<void> {
    if (!this.adopted.has(page)) this.adopted.set(page, this.openTabs.length < MAX_TABS ? this.follow(page) : page.close());
    return this.adopted.get(page)!;
  }

  private async follow(page: Page): Promise<void> {
    const { viewport, marks } = this.options;
    const tab = new Tab(page, {
      origins: this.origins,
      onDialog: (dialog) => {
        if (dialog.type() !== 'beforeunload') this.note('A dialog said', dialog.message());
      },
      onRefused: (origin, isNavigation) => {
        this.refused.add(origin);
        if (isNavigation) this.note('That leads out of the app.');
      },
    });
    await tab.prepare(viewport, marks);
    this.tabs.push(tab);
  }
}
