// One page of an episode. It follows the page's requests and timers, to tell when an action has had its whole effect.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dialog, HTTPRequest, Page } from 'puppeteer-core';
import { RecipeError } from 'recipe-rl';
import { hideCaret, isAtRest, prepareDocument } from './page-scripts.js';
import { hasDocument } from './view.js';

export const POLL_MS = 15;
/** These stay open by design. */
const ENDLESS = ['eventsource', 'websocket', 'media', 'ping'];
/** A body that is still arriving this long after its headers is a stream, or one that the app does not read. */
const BODY_MS = 1000;

export interface TabEvents {
  readonly origins: readonly string[];
  onDialog(dialog: Dialog): void;
  /** The page asked for something from an origin that is not allowed. */
  onRefused(origin: string, isNavigation: boolean): void;
}

export class Tab {
  /** The requests that are under way, and until when each is waited for. */
  private readonly open = new Map<HTTPRequest, number>();
  private requests = 0;
  private failure?: string;

  constructor(
    readonly page: Page,
    events: TabEvents,
  ) {
    page.on('dialog', events.onDialog);
    page.on('error', () => (this.failure = 'the page crashed'));
    page.on('request', (request) => {
      if (!/^https?:/.test(request.url())) return;
      const { origin } = new URL(request.url());
      if (!events.origins.includes(origin)) return events.onRefused(origin, this.isOwnDocument(request));
      if (ENDLESS.includes(request.resourceType())) return;
      this.open.set(request, Infinity);
      this.requests++;
    });
    page.on('response', (response) => {
      const request = response.request();
      // The requests of the document before are not always reported as ended.
      if (this.isOwnDocument(request)) for (const other of this.open.keys()) if (other !== request) this.open.delete(other);
      if (this.open.has(request) && request.resourceType() !== 'document') this.open.set(request, performance.now() + BODY_MS);
    });
    page.on('requestfinished', (request) => this.open.delete(request));
    page.on('requestfailed', (request) => {
      const isRefused = this.open.delete(request) && request.failure()?.errorText === 'net::ERR_CONNECTION_REFUSED';
      if (isRefused && new URL(request.url()).origin === events.origins[0]) this.failure = 'the app refused a connection';
    });
  }

  async prepare(viewport: { readonly width: number; readonly height: number }, takesScreenshots: boolean): Promise<void> {
    const { page } = this;
    const scripts = takesScreenshots ? [prepareDocument, hideCaret] : [prepareDocument];
    const installed = scripts.map((script) => page.evaluateOnNewDocument(script));
    // Otherwise only the front page gets focus events.
    await Promise.all([page.emulateFocusedPage(true), page.setViewport(viewport), ...installed]);
  }

  /** What is not the agent's doing must not be scored as such. */
  assertSound(): void {
    if (this.failure) throw new RecipeError(this.failure);
  }

  /** Waits until the page has nothing under way, or until `deadline`. A request that is open by then is not waited for again. */
  async settle(deadline: number): Promise<void> {
    const isWaiting = (): boolean => [...this.open.values()].some((until) => until > performance.now());
    for (let look = 0; performance.now() < deadline && !this.page.isClosed(); look++) {
      this.assertSound();
      const before = this.requests;
      const frames = isWaiting() ? [] : this.page.frames().filter(hasDocument);
      // A document that is being replaced throws.
      const rests = await Promise.all(frames.map((frame) => frame.evaluate(isAtRest, look === 0).catch(() => false)));
      if (frames.length > 0 && rests.every(Boolean) && this.requests === before) break;
      await sleep(POLL_MS);
    }
    this.open.clear();
    this.assertSound();
  }

  private isOwnDocument(request: HTTPRequest): boolean {
    return request.isNavigationRequest() && request.frame() === this.page.mainFrame();
  }
}
