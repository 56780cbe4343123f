// When a request is made again, and after what pause: for a hub, a package index and a user's own server.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Headers, Response } from 'undici';
import { UnreachableError } from './fetch.js';

/** A download's failures in a row. A server that says that it is busy gets more: their pauses add up to 32 s. */
const [ATTEMPTS, ATTEMPTS_WHILE_BUSY] = [4, 8];
/** In seconds. A pause doubles with each failure. */
const [FIRST_PAUSE, ANNOUNCED_PAUSE, LONGEST_PAUSE] = [0.25, 5, 30];
/** A server that asks for more is not waited for. The Hugging Face hub counts requests in windows of 5 minutes. */
const LONGEST_ASKED_PAUSE = 300;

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

/** For a status that says to come back later. */
export function busyError(origin: string, { status, headers }: Response): BusyError | undefined {
  return status === 429 || status === 503 ? new BusyError(origin, status, askedPause(headers)) : undefined;
}

export interface RetryOptions {
  /** How many attempts in a row may fail with an error like this. Default: some for an `UnreachableError`, and else only this one. */
  attemptsFor?(error: unknown): number;
  /** A failure after which it is true starts the count anew. */
  hasAdvanced?(): Promise<boolean>;
  /** Ends the pause and the retries. */
  readonly signal?: AbortSignal;
}

function downloadAttempts(error: unknown): number {
  return error instanceof BusyError ? ATTEMPTS_WHILE_BUSY : error instanceof UnreachableError ? ATTEMPTS : 0;
}

/** Repeats `attempt` while it fails. If the error or its cause is a `BusyError`, the pause is at least the one that it asks for. */
export async function withRetries<T>(attempt: () => Promise<T>, options: RetryOptions = {}): Promise<T> {
  const { attemptsFor = downloadAttempts, hasAdvanced, signal } = options;
  for (let failures = 0; ; ) {
    try {
      return await attempt();
    } catch (error) {
      failures = (await hasAdvanced?.()) ? 0 : failures + 1;
      const busy = [error, (error as Error).cause].find((each) => each instanceof BusyError);
      const asked = busy?.seconds ?? 0;
      if (failures >= attemptsFor(error) || asked > LONGEST_ASKED_PAUSE || signal?.aborted) throw error;
      const pause = Math.max(asked, failures === 0 ? 0 : Math.min(FIRST_PAUSE * 2 ** (failures - 1), LONGEST_PAUSE));
      if (busy && pause >= ANNOUNCED_PAUSE) process.stderr.write(`${busy.origin} is busy; trying again in ${pause} s\n`);
      await sleep(pause * 1000, undefined, { signal }).catch(() => {});
    }
  }
}
