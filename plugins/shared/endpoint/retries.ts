// Makes a retried call count once. An equal body alone is no sign of a retry, since an agent may ask the same thing twice on purpose.
import { createHash } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import pull from 'lodash/pull.js';
import { LRUCache } from 'lru-cache';
import type { Body } from './call.js';

interface Attempt {
  readonly body: Promise<Body>;
  /** The connections that wait for it, or that it has been sent over. */
  takers: number;
}

/** The characters of the calls that are remembered, since a response repeats part of its call; and how many equal ones. */
const KEPT = { characters: 2 ** 27, equal: 64 };
/** What a reply is taken to add. */
const REPLY_CHARACTERS = 2 ** 14;

export class Retries {
  private readonly attempts = new LRUCache<string, Attempt[]>({ maxSize: KEPT.characters });

  /** The reply to an equal call whose client hung up on it, or that this one says it repeats. Otherwise what `make` gives. */
  once({ url, headers }: IncomingMessage, text: string, response: ServerResponse, make: () => Promise<Body>): Promise<Body> {
    const name = headers['idempotency-key'];
    const key = createHash('sha256').update(JSON.stringify([url, name])).update(text).digest('base64');
    const equal = this.attempts.get(key) ?? [];
    const isRepeat = name !== undefined || Number(headers['x-stainless-retry-count']) > 0;
    const earlier = equal.find(({ takers }) => takers === 0) ?? (isRepeat ? equal.at(-1) : undefined);
    const attempt = earlier ?? { body: make(), takers: 0 };
    if (!earlier) {
      if (equal.push(attempt) > KEPT.equal) equal.shift();
      this.attempts.set(key, equal, { size: text.length + REPLY_CHARACTERS });
      attempt.body.catch(() => pull(equal, attempt));
    }
    attempt.takers++;
    response.once('close', () => (attempt.takers -= Number(!response.writableEnded)));
    return attempt.body;
  }
}
