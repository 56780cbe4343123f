// A client for an HTTP server that the user runs, such as vLLM, MLflow or an environment: time limits, retries, and errors without secrets.
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError, RecipeError } from 'recipe-rl';
import {
  basicLogin, busyError, Deadlines, networkReason, proxyFetch, tryParseJson, UnreachableError, untilAborted, withRetries,
} from 'recipe-rl/experimental';
import type { Headers } from 'undici';

export interface ServiceSettings {
  /** The config key that holds `url`, such as `sampler.url`. Errors name it. */
  readonly key: string;
  readonly url: string;
  /** Seconds for one attempt, up to the last byte of its reply. They start anew when another request succeeds. */
  readonly timeout: number;
  /** How often a request is tried when no reply comes, or one that says to try later, whose `Retry-After` is kept to. Default: 1. */
  readonly attempts?: number;
  /** Attempts begin at even intervals, at most this many in a minute. Default: no limit. */
  readonly perMinute?: number;
  /** Sent as a bearer token. */
  readonly apiKey?: string;
}

export interface ServiceRequest extends Partial<Pick<ServiceSettings, 'timeout' | 'attempts'>> {
  /** Default: POST when there is `json`, else GET. */
  readonly method?: 'GET' | 'POST';
  readonly json?: unknown;
  readonly headers?: Readonly<Record<string, string>>;
}

export interface ServiceReply {
  readonly headers: Headers;
  readonly bytes: Buffer;
  /** Throws a `ServiceError` when the body is empty or not JSON. */
  json(): unknown;
}

/** `status` and `body` are absent when no reply came. Neither they nor the message hold a key or a password. */
export class ServiceError extends RecipeError {
  constructor(
    message: string,
    readonly status?: number,
    readonly body?: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

const TRY_LATER = new Set([408, 429, 500, 502, 503, 504]);
const SHOWN_CHARACTERS = 300;

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
}

/** It follows no redirect, and reaches loopback without the proxy. */
export class Service {
  /** The address without its login and query, for messages. */
  readonly address: string;
  private readonly query: string;
  private readonly authorization: string | undefined;
  private readonly secrets: readonly string[];
  private readonly closed = new AbortController();
  private readonly deadlines = new Deadlines();
  private nextStart = 0;

  constructor(private readonly settings: ServiceSettings) {
    const { key, apiKey } = settings;
    if (!/^https?:\/\//i.test(settings.url) || !URL.canParse(settings.url)) {
      throw new InputError(`${key} is not an http:// or https:// address\n  write it like http://127.0.0.1:8000`);
    }
    // `fetch` would quote a header that it refuses.
    if (apiKey && !/^[ -~]+$/.test(apiKey)) throw new InputError(`the API key for ${key} is not printable ASCII\n  look for a line break`);
    const url = new URL(settings.url);
    const [{ origin, pathname, search, password }, login] = [url, basicLogin(url)];
    this.address = origin + pathname.replace(/\/+$/, '');
    this.query = search.slice(1);
    this.authorization = apiKey ? `Bearer ${apiKey}` : login && `Basic ${login}`;
    this.secrets = [apiKey, login, password, unescape(password), this.query].flatMap((secret) => secret || []);
  }

  /** `path` is empty or starts with a slash. Anything but a 2xx reply is a `ServiceError`. */
  async request(path: string, request: ServiceRequest = {}): Promise<ServiceReply> {
    const attempts = request.attempts ?? this.settings.attempts ?? 1;
    const mayPass = (error: unknown): boolean =>
      error instanceof ServiceError && (error.status === undefined || TRY_LATER.has(error.status));
    const attemptsFor = (error: unknown): number => (mayPass(error) ? attempts : 1);
    return withRetries(() => this.attempt(path, request), { attemptsFor, signal: this.closed.signal });
  }

  async get(path: string, request?: ServiceRequest): Promise<unknown> {
    return (await this.request(path, request)).json();
  }

  async post(path: string, json: unknown, request?: ServiceRequest): Promise<unknown> {
    return (await this.request(path, { ...request, json })).json();
  }

  /** Ends the requests that are under way, and refuses new ones. */
  close(): void {
    this.closed.abort(new Error('the client was closed'));
  }

  private async awaitTurn(perMinute: number): Promise<void> {
    const now = performance.now();
    const start = Math.max(now, this.nextStart);
    this.nextStart = start + 60_000 / perMinute;
    await sleep(start - now, undefined, { signal: this.closed.signal });
  }

  private async attempt(path: string, request: ServiceRequest): Promise<ServiceReply> {
    if (this.settings.perMinute) await this.awaitTurn(this.settings.perMinute);
    const { json, timeout = this.settings.timeout, method = json === undefined ? 'GET' : 'POST' } = request;
    const what = `${method} ${this.address}${path} (${this.settings.key})`;
    const url = new URL(this.address + path);
    if (this.query) url.search = [url.search.slice(1), this.query].filter(Boolean).join('&');
    const headers = {
      ...(json !== undefined && { 'content-type': 'application/json' }),
      ...(this.authorization && { authorization: this.authorization }),
      ...request.headers,
    };
    const options = { method, headers, body: JSON.stringify(json), follow: 'none', direct: isLoopback(url) } as const;

    const controller = new AbortController();
    const cancel = this.deadlines.start(timeout * 1000, () => controller.abort(new Error(`no answer in ${timeout} s`)));
    const answer = untilAborted(this.closed.signal, async () => {
      const response = await proxyFetch(url.href, { ...options, timeout: Infinity, signal: controller.signal });
      return { response, bytes: Buffer.from(await response.arrayBuffer()) };
    });
    const { response, bytes } = await answer.finally(cancel).catch((error: unknown) => {
      controller.abort();
      const reason = error instanceof UnreachableError ? error.reason : networkReason(error);
      throw new ServiceError(`${what} failed: ${this.scrubbed(reason)}\n  check that the server is running at that address`);
    });

    const fail = (finding: string): never => {
      const body = this.scrubbed(bytes.toString());
      const shown = body === '' ? 'with an empty body' : JSON.stringify(body.slice(0, SHOWN_CHARACTERS));
      throw new ServiceError(`${what} ${finding}\n  ${shown}`, response.status, body, { cause: busyError(url.origin, response) });
    };
    if (!response.ok) fail(`was answered with status ${response.status}`);
    this.deadlines.answered();
    const parsed = (): unknown => {
      const value = tryParseJson(bytes.toString());
      return value === undefined ? fail('was not answered in JSON') : value;
    };
    return { headers: response.headers, bytes, json: parsed };
  }

  private scrubbed(text: string): string {
    return this.secrets.reduce((rest, secret) => rest.replaceAll(secret, '[hidden]'), text);
  }
}
