// What the env needs of the DevTools protocol beneath Puppeteer's pages.
import type { Browser, CDPSession, Connection } from 'puppeteer-core';
import type { WebOptions } from 'recipe-rl/schemas';

const connections = new WeakMap<Browser, Promise<Connection>>();
const answering = new WeakSet<Connection>();

function connectionOf(browser: Browser): Promise<Connection> {
  const find = async (): Promise<Connection> => {
    const session = await browser.defaultBrowserContext().targets().find((target) => target.type() === 'page')!.createCDPSession();
    const connection = session.connection()!;
    await session.detach();
    return connection;
  };
  if (!connections.has(browser)) connections.set(browser, find());
  return connections.get(browser)!;
}

/** A new session with the browser itself. Over a pipe, Puppeteer's `browser.target()` finds nothing. */
export async function browserSession(browser: Browser): Promise<CDPSession> {
  const connection = await connectionOf(browser);
  return connection.session((await connection.send('Target.attachToBrowserTarget')).sessionId)!;
}

/** A dialog halts its page, and a new window's first script can open one before Puppeteer has a page for it. So this starts earlier. */
export async function answerDialogs(browser: Browser, answer: WebOptions['dialogs']): Promise<void> {
  const connection = await connectionOf(browser);
  if (answering.has(connection)) return;
  answering.add(connection);
  // The calls fail for what is no page, or has closed.
  connection.on('sessionattached', (session) => {
    session.on('Page.javascriptDialogOpening', ({ type, defaultPrompt }) => {
      const accept = type === 'beforeunload' || answer === 'accept';
      session.send('Page.handleJavaScriptDialog', { accept, promptText: defaultPrompt }).catch(() => {});
    });
    session.send('Page.enable').catch(() => {});
  });
}
