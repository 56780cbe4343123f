// Makes a retried call count once. An equal body alone is no sign of a retry, since an agent may ask the same thing twice on purpose.
import { createHash } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { LRUCache } from 'lru-cache';
import type { Body } from './call.js';

interface Attempt {
  readonly body: Promise<Body>;
  /** The connections that wait for it, or that it has been sent over. */
  takers: number;
}

/** How many different calls are remembered, and how many of each. */
const KEPT = { calls: 4096, equal: 64 };

export class Retries {
  private readonly attempts = new LRUCache<string, Attempt[]>({ maxSize: KEPT.calls, sizeCalculation: () => 1 });

  /** The reply to an equal call whose client hung up on it, or that this one says it repeats. Otherwise what `make` gives. */
  once({ url, headers }: IncomingMessage, text: string, response: ServerResponse, make: () => Promise<Body>): Promise<Body> {
    const name = headers['idempotency-key'];
    const key = createHash('sha256').update(JSON.stringify([url, name])).update(text).digest('base64');
    const equal = this.attempts.get(key) ?? [];
    const isRepeat = name !== undefined || Number(headers['x-stainless-retry-count']) > 0;
    const earlier = equal.find(({ takers }) => takers === 0) ?? (isRepeat ? equal.at(-1) : undefined);
    const attempt = earlier ?? { body: make(), takers: 0 };
    if (!earlier) {
      this.attempts.set(key, [...equal, attempt].slice(-KEPT.equal));
      attempt.body.catch(() => this.attempts.set(key, this.attempts.get(key)?.filter((other) => other !== attempt)));
    }
    attempt.takers++;
    response.once('close', () => (attempt.takers -= Number(!response.writableEnded)));
    return attempt.body;
  }
}
