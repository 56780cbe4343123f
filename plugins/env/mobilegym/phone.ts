import { setTimeout as sleep } from 'node:timers/promises';
import type { HTTPRequest, Page } from 'puppeteer-core';
import { RecipeError, type Action, type Image } from 'recipe-rl';
import { decodeImage, markNumbers, withMarks } from 'recipe-rl/env';
import { isBlank } from 'recipe-rl/experimental';
import { describeControls, findControls, type Control } from './controls.js';
import { installPageBoot } from './page-boot.js';
import { installPageTime } from './page-time.js';
import * as simulator from './simulator.js';

/** A request that stays open longer, as for a video, is not waited for. */
const REQUEST_MS = 10_000;
/** The page's time that is skipped after a download, for what mounts then. React holds a late screen back for 300 ms. */
const AFTER_DOWNLOAD_MS = 400;
/** The page's time until its splash screen has gone. */
const BOOT_MS = 300;
const MAX_DOWNLOAD_ROUNDS = 5;
/** Tall and narrow, since a model that squeezes the screen into a square loses most of its height. */
const MARK = { width: 11, height: 24 };

export interface Marked extends Control {
  readonly mark: number;
}

/** MobileGym's page in one window. */
export class Phone {
  /** When each was sent. */
  private readonly requests = new Map<HTTPRequest, number>();
  private modules: string[] = [];
  private downloads = 0;

  private constructor(
    readonly page: Page,
    private readonly url: string,
  ) {
    page.on('request', (request) => {
      if (!request.url().startsWith(new URL(url).origin) || request.resourceType() === 'media') return;
      this.requests.set(request, performance.now());
      if (['script', 'fetch', 'xhr'].includes(request.resourceType())) this.downloads++;
      if (/\/assets\/[^/]+\.js$/.test(request.url())) this.modules.push(request.url());
    });
    page.on('requestfinished', (request) => this.requests.delete(request));
    page.on('requestfailed', (request) => this.requests.delete(request));
    // As Playwright does. Unanswered, a confirm() would stop the page.
    page.on('dialog', (dialog) => void (dialog.type() === 'beforeunload' ? dialog.accept() : dialog.dismiss()).catch(() => undefined));
  }

  /** `clock` is in ms since 1970. */
  static async open(page: Page, url: string, userAgent: string, clock: number | null): Promise<Phone> {
    await page.setUserAgent({ userAgent });
    await page.evaluateOnNewDocument(installPageBoot, clock);
    await page.evaluateOnNewDocument(installPageTime, clock);
    const phone = new Phone(page, url);
    await phone.load();
    return phone;
  }

  /** Clearing the state is not enough: the page then stops saving, and the launcher's part of the state is read from what it saves. */
  async reload(): Promise<void> {
    await this.page.evaluate(simulator.clearState);
    await this.load();
  }

  async perform(action: Action): Promise<void> {
    if (await this.page.evaluate(simulator.perform, action)) return;
    // MobileGym then presses the keys, which a calculator, say, listens for.
    if (action.type === 'type') await this.page.keyboard.type(action.text);
  }

  /** Brings the page to where it would be after a pause of `ms`, if its downloads took no time. */
  async settle(ms: number): Promise<void> {
    for (let round = 0; round < MAX_DOWNLOAD_ROUNDS; round++) {
      await this.downloaded();
      const before = this.downloads;
      await this.page.evaluate(simulator.settle, round === 0 ? ms : AFTER_DOWNLOAD_MS, this.modules.splice(0));
      if (this.downloads === before) break;
    }
    await this.downloaded();
  }

  /** A JPEG of quality 80 on its way, as the paper's model saw. */
  async screenshot(): Promise<Image> {
    const image = await decodeImage(await this.page.screenshot({ type: 'jpeg', quality: 80, captureBeyondViewport: false }));
    if (await isBlank(image)) throw new RecipeError("MobileGym's screen is blank");
    return image;
  }

  /** The numbers are drawn from `key` and from what the controls say, so they last while a screen does and tell nothing of the next. */
  async markedScreenshot(key: string): Promise<{ screenshot: Image; controls: Marked[] }> {
    const elements = await this.page.evaluateHandle(findControls);
    const controls = await elements.evaluate(describeControls);
    const numbers = markNumbers(controls.length, key, ...controls.map(({ text }) => text));
    const screenshot = await withMarks(this.page, elements, { numbers, size: MARK }, () => this.screenshot());
    return { screenshot, controls: controls.map((control, index) => ({ ...control, mark: numbers[index]! })) };
  }

  /** Frees the last document and what the boot has left, a quarter of the page's memory. The page itself waits until it is idle. */
  async collectGarbage(): Promise<void> {
    const session = await this.page.createCDPSession();
    await session.send('HeapProfiler.collectGarbage');
    await session.detach();
  }

  private async load(): Promise<void> {
    this.requests.clear();
    this.modules = [];
    const response = await this.page.goto(this.url, { timeout: 0 });
    if (response && response.status() >= 400) throw new RecipeError(`MobileGym's page did not load: HTTP ${response.status()}`);
    await this.page.evaluate(simulator.booted);
    await this.settle(BOOT_MS);
  }

  private async downloaded(): Promise<void> {
    while ([...this.requests.values()].some((sent) => performance.now() - sent < REQUEST_MS)) await sleep(3);
  }
}
