// Puts questions to the judge's server, unless the cache on disk has the reply. A cache file is named by a digest of the address and the
// request, and holds only the reply's text.
import { mkdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import get from 'lodash/get.js';
import { InputError, messageOf, RecipeError, type ScoreContext } from 'recipe-rl';
import { cacheFolder, Service, ServiceError } from 'recipe-rl/env';
import { attempt, limiter, withoutSecrets, writeAtomically, type Limiter } from 'recipe-rl/experimental';
import { apiKeyFrom } from 'recipe-rl/plugins/shared/option-checks.js';
import type { JudgeOptions } from 'recipe-rl/schemas';
import { digestOf, gradesIn, type Question } from './prompt.js';

export interface Judgement {
  /** From 0 to 1, in the order of the question's labels. */
  readonly grades: readonly number[];
  readonly reply: string;
}

type Warn = ScoreContext['warn'];
export type Ask = (question: Question) => Promise<Judgement>;

/** Before any request has succeeded, these statuses mean wrong settings. Later, one may be a filter's verdict on one episode. */
const REMEDIES: Readonly<Record<number, string>> = { 401: 'api_key_env', 403: 'api_key_env', 404: 'model and the address' };
/** After this many requests in a row have used up their attempts, the rest of a batch is not sent. */
const MOST_FAILURES = 8;

export class JudgeClient {
  private readonly inTurn: Limiter;
  private readonly base: string;
  private service: Service;
  private hasAnswered = false;

  constructor(
    private readonly options: JudgeOptions,
    private readonly key: string,
  ) {
    this.inTurn = limiter(options.concurrency);
    // A wrong address is refused when the recipe is checked. The key is not needed until the run.
    this.service = this.connect();
    this.base = new URL(options.url).pathname === '/' ? '/v1' : '';
  }

  /** Any status will do, since a key may be allowed to chat and nothing else. */
  async start(): Promise<void> {
    this.service = this.connect(apiKeyFrom(`${this.key}.api_key_env`, this.options.api_key_env));
    await this.service.request(`${this.base}/models`, { attempts: 1 }).catch((error: unknown) => {
      if (!(error instanceof ServiceError) || error.status === undefined) throw new InputError(messageOf(error));
    });
  }

  /** For one batch, in which equal questions are asked once. An `InputError` means that the settings are wrong. */
  asker(warn: Warn): Ask {
    const asked = new Map<string, Promise<Judgement>>();
    let failures = 0;
    let fatal: unknown;
    const send = async (body: object): Promise<unknown> => {
      if (fatal) throw fatal;
      try {
        const reply = await this.service.post(`${this.base}/chat/completions`, body);
        [failures, this.hasAnswered] = [0, true];
        return reply;
      } catch (error) {
        const status = error instanceof ServiceError ? error.status : undefined;
        const remedy = this.hasAnswered ? undefined : REMEDIES[status!];
        if (remedy) throw (fatal = new InputError(`${messageOf(error)}\n  check ${this.key}.${remedy}`));
        if ((status === undefined || status === 429 || status >= 500) && ++failures >= MOST_FAILURES) fatal = error;
        throw error;
      }
    };
    return ({ messages, labels }) => {
      const { model, temperature, extra_body } = this.options;
      const body = { ...(temperature !== null && { temperature }), ...extra_body, model, messages };
      const digest = digestOf([this.service.address + this.base, body]);
      if (!asked.has(digest)) asked.set(digest, this.judgement(digest, labels, () => this.inTurn(() => send(body)), warn));
      return asked.get(digest)!;
    };
  }

  close(): void {
    this.service.close();
  }

  private connect(apiKey?: string): Service {
    const { url, timeout, attempts, requests_per_minute } = this.options;
    return new Service({ key: `${this.key}.url`, url, timeout, attempts, apiKey, perMinute: requests_per_minute ?? undefined });
  }

  private async judgement(digest: string, labels: readonly string[], send: () => Promise<unknown>, warn: Warn): Promise<Judgement> {
    const file = this.options.cache ? join(cacheFolder(), 'judge', digest.slice(0, 2), `${digest}.txt`) : undefined;
    const kept = (file && attempt(() => readFileSync(file, 'utf8'))) ?? '';
    const keptGrades = gradesIn(kept, labels);
    if (keptGrades) return { grades: keptGrades, reply: kept };

    const choice: unknown = get(await send(), 'choices[0]');
    const content: unknown = get(choice, 'message.content');
    const reply = typeof content === 'string' ? withoutSecrets(content) : '';
    // What was cut may have been a draft, or the 1 of a 10.
    if (get(choice, 'finish_reason') === 'length') {
      throw new RecipeError(`the judge's reply was cut; raise ${this.key}.extra_body.max_tokens`);
    }
    const grades = gradesIn(reply, labels);
    if (!grades) throw new RecipeError(`the judge's reply lacks a grade in the form asked for: ${JSON.stringify(reply.slice(-200))}`);
    try {
      if (file) mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      if (file) writeAtomically(file, reply);
    } catch (error) {
      warn('cache', `the judge's replies cannot be cached: ${messageOf(error)}`);
    }
    return { grades, reply };
  }
}
