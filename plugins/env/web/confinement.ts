// Keeps browser contexts on the app's origins. Each context has a proxy that refuses everything, and only those origins bypass it, so the
// rule holds in the network stack: for requests, redirects, WebSockets and workers alike. A navigation elsewhere is also cancelled before
// it starts, so that the page stays as it was and does not become an error page.
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import type { Browser, BrowserContext } from 'puppeteer-core';
import { browserSession } from './devtools.js';

/** WebRTC's UDP would pass by a proxy. Chrome and its headless shell name the switch differently. */
export const CONFINING_FLAGS = ['--webrtc', '--force-webrtc'].map((name) => `${name}-ip-handling-policy=disable_non_proxied_udp`);

export class Confinement {
  private readonly proxy = createServer((socket) => socket.destroy());
  private readonly guards = new WeakMap<Browser, Promise<void>>();
  /** Of every context so far. They differ only after a server has come back on another port. */
  private readonly allowed = new Set<string>();

  async start(): Promise<void> {
    await once(this.proxy.listen(0, '127.0.0.1'), 'listening');
  }

  close(): void {
    this.proxy.close();
  }

  /** A context with cookies, storage and a cache of its own. */
  async newContext(browser: Browser, origins: readonly string[]): Promise<BrowserContext> {
    for (const origin of origins) this.allowed.add(origin);
    if (!this.guards.has(browser)) this.guards.set(browser, this.guard(browser));
    await this.guards.get(browser);
    const rules = origins.flatMap((origin) => {
      const { protocol, hostname, port } = new URL(origin);
      const address = `${hostname}:${port || (protocol === 'https:' ? 443 : 80)}`;
      return [`${protocol}//${address}`, `${protocol.replace('http', 'ws')}//${address}`];
    });
    // Without the first rule, all of loopback would bypass the proxy.
    const proxyBypassList = ['<-loopback>', ...rules];
    return browser.createBrowserContext({ proxyServer: `127.0.0.1:${(this.proxy.address() as AddressInfo).port}`, proxyBypassList });
  }

  /** On the browser's own session, which also sees the first request of a window that is still being opened. */
  private async guard(browser: Browser): Promise<void> {
    const session = await browserSession(browser);
    const cancel = async (requestId: string, targetId: string): Promise<void> => {
      // Only a window's main frame is a target with an opener.
      const info = await session.send('Target.getTargetInfo', { targetId }).then(({ targetInfo }) => targetInfo, () => undefined);
      await session.send('Fetch.failRequest', { requestId, errorReason: 'Aborted' });
      const isEmptyPopup = info?.type === 'page' && info.openerId !== undefined && !this.allows(info.url);
      if (isEmptyPopup) await session.send('Target.closeTarget', { targetId });
    };
    session.on('Fetch.requestPaused', ({ requestId, request, frameId }) => {
      const answered = this.allows(request.url) ? session.send('Fetch.continueRequest', { requestId }) : cancel(requestId, frameId);
      // It fails only if the page has closed meanwhile.
      answered.catch(() => {});
    });
    await session.send('Fetch.enable', { patterns: [{ resourceType: 'Document' }] });
  }

  private allows(url: string): boolean {
    return URL.canParse(url) && this.allowed.has(new URL(url).origin);
  }
}
