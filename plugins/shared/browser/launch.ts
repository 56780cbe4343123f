// Starts a headless browser that draws the same pixels on any desktop, and leaves no process or profile behind.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Browser } from 'puppeteer-core';
import { messageOf, RecipeError } from 'recipe-rl';
import { announce, attempt, withDeadline } from 'recipe-rl/experimental';
import { findBrowser } from './find.js';

export const BROWSER_FLAGS = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  // Each window would load its address bar's pop-ups, which costs a second of CPU.
  '--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup',
  // The same pixels whatever the desktop's font and colour settings.
  '--font-render-hinting=none',
  '--disable-lcd-text',
  '--force-color-profile=srgb',
];

/** Chromium puts a socket some 45 bytes below TMPDIR, and does not start if its path passes about 100. */
const MAX_TMPDIR_BYTES = 55;

const LAUNCH_MS = 60_000;
const CLOSE_MS = 5_000;

export interface RunningBrowser {
  readonly browser: Browser;
  /** Ends the browser's processes and removes its profile. Never rejects. */
  close(): Promise<void>;
}

/** Starts a headless browser on a fresh profile. It talks over a pipe, so it exits when this process does, even by SIGKILL. */
export async function launchBrowser(flags: readonly string[] = []): Promise<RunningBrowser> {
  const executablePath = findBrowser();
  const { launch } = await import('puppeteer-core');
  const profile = mkdtempSync(join(tmpdir(), 'recipe-browser-'));
  const killer = new AbortController();

  const destroy = (): void => {
    process.off('exit', destroy);
    killer.abort();
    // A temporary folder that is still locked must not hide the run's own result.
    attempt(() => rmSync(profile, { recursive: true, force: true, maxRetries: 5 }));
  };
  process.on('exit', destroy);

  try {
    const starting = launch({
      executablePath,
      headless: true,
      pipe: true,
      waitForInitialPage: !flags.includes('--no-startup-window'),
      userDataDir: profile,
      // Its other temporary files then go when the profile does.
      env: { ...process.env, TMPDIR: Buffer.byteLength(profile) <= MAX_TMPDIR_BYTES ? profile : '/tmp' },
      // Chromium refuses to start its sandbox as root.
      args: [...BROWSER_FLAGS, ...flags, ...(process.getuid?.() === 0 ? ['--no-sandbox'] : [])],
      signal: killer.signal,
      handleSIGINT: false,
      handleSIGTERM: false,
      handleSIGHUP: false,
    });
    const browser = await withDeadline(starting, LAUNCH_MS, 'the browser');
    announce({ type: 'launched', path: executablePath, version: await withDeadline(browser.version(), LAUNCH_MS, 'the browser') });
    return { browser, close: () => withDeadline(browser.close(), CLOSE_MS, 'the browser').then(destroy, destroy) };
  } catch (error) {
    destroy();
    throw new RecipeError(
      `the browser ${executablePath} did not start: ${messageOf(error).split('\n')[0]}\n` +
        '  run it with --headless to see why, or set RECIPE_BROWSER to another Chromium, Chrome or Edge',
      { cause: error },
    );
  }
}
