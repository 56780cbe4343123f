// When a request to a hub or a package index is made again, and after what pause.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Headers } from 'undici';
import { UnreachableError } from './fetch.js';

/** Failures in a row. A server that says that it is busy gets more: their pauses add up to 32 s. */
const [ATTEMPTS, ATTEMPTS_WHILE_BUSY] = [4, 8];
/** In seconds. A pause doubles with each failure. The Hugging Face hub counts requests in windows of 5 minutes. */
const [FIRST_PAUSE, ANNOUNCED_PAUSE, LONGEST_PAUSE] = [0.25, 5, 300];

/** The server asked for a later attempt: in `seconds`, which is 0 if it named no time. */
export class BusyError extends UnreachableError {
  constructor(
    origin: string,
    status: number,
    readonly seconds: number,
  ) {
    super(origin, `the server answered HTTP ${status}${seconds > 0 ? `, and asks to wait ${seconds} s` : ''}`);
  }
}

/** The seconds that `Retry-After` names, as a number or a date, or else the hub's `RateLimit` with no request remaining; else 0. */
export function askedPause(headers: Headers): number {
  const text = headers.get('retry-after') ?? /;\s*r=0\s*;\s*t=(\d+)/.exec(headers.get('ratelimit') ?? '')?.[1] ?? '';
  const seconds = /^\d+(\.\d+)?$/.test(text) ? Number(text) : Math.ceil((Date.parse(text) - Date.now()) / 1000);
  return seconds > 0 ? seconds : 0;
}

/** Repeats `attempt` while it throws an `UnreachableError`. A failure after which `hasAdvanced` is true starts the count anew. */
export async function withRetries<T>(attempt: () => Promise<T>, hasAdvanced?: () => Promise<boolean>): Promise<T> {
  for (let failures = 0; ; ) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof UnreachableError)) throw error;
      failures = (await hasAdvanced?.()) ? 0 : failures + 1;
      const [asked, attempts] = error instanceof BusyError ? [error.seconds, ATTEMPTS_WHILE_BUSY] : [0, ATTEMPTS];
      if (failures >= attempts || asked > LONGEST_PAUSE) throw error;
      const pause = Math.max(asked, failures === 0 ? 0 : FIRST_PAUSE * 2 ** (failures - 1));
      if (pause >= ANNOUNCED_PAUSE) process.stderr.write(`${error.origin} is busy; trying again in ${pause} s\n`);
      await sleep(pause * 1000);
    }
  }
}
