import type { Browser, CDPSession, Connection } from 'puppeteer-core';

const connections = new WeakMap<Browser, Promise<Connection>>();

async function connectionOf(browser: Browser): Promise<Connection> {
  const session = await browser.defaultBrowserContext().targets().find((target) => target.type() === 'page')!.createCDPSession();
  const connection = session.connection()!;
  await session.detach();
  return connection;
}

/** A new DevTools session with the browser itself. Over a pipe, Puppeteer's `browser.target()` finds nothing. */
export async function browserSession(browser: Browser): Promise<CDPSession> {
  if (!connections.has(browser)) connections.set(browser, connectionOf(browser));
  const connection = await connections.get(browser)!;
  return connection.session((await connection.send('Target.attachToBrowserTarget')).sessionId)!;
}
