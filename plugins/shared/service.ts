import { setTimeout as sleep } from 'node:timers/promises';
import { InputError, RecipeError } from 'recipe-rl';
import { Deadlines, LONGEST_TIMER, networkReason, proxyFetch, UnreachableError } from 'recipe-rl/experimental';
import type { Headers } from 'undici';

export interface ServiceSettings {
  /** The config key that holds `url`, such as `sampler.url`. Errors name it. */
  readonly key: string;
  readonly url: string;
  /** Seconds for one attempt, up to the last byte of its reply. They start anew when another request succeeds. */
  readonly timeout: number;
  /** How often a request is tried when no reply comes, or one that says to try later. Default: 1. */
  readonly attempts?: number;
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
  ) {
    super(message);
  }
}

const TRY_LATER = new Set([408, 429, 500, 502, 503, 504]);
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
const SHOWN_CHARACTERS = 300;
/** In seconds. A pause doubles with each attempt. */
const [FIRST_PAUSE, LONGEST_PAUSE] = [0.25, 30];

/** An HTTP server that the user runs. It follows no redirect, and reaches loopback without the proxy. */
export class Service {
  /** The address without its login and query, for messages. */
  readonly address: string;
  private readonly query: string;
  private readonly authorization: string | undefined;
  private readonly secrets: readonly string[];
  private readonly open = new Set<AbortController>();
  private readonly deadlines = new Deadlines();
  private isClosed = false;

  constructor(private readonly settings: ServiceSettings) {
    const { key, apiKey } = settings;
    if (!/^https?:\/\//i.test(settings.url) || !URL.canParse(settings.url)) {
      throw new InputError(`${key} is not an http:// or https:// address\n  write it like http://127.0.0.1:8000`);
    }
    // `fetch` would quote a header that it refuses.
    if (apiKey && !/^[ -~]+$/.test(apiKey)) throw new InputError(`the API key for ${key} is not printable ASCII\n  look for a line break`);
    const { origin, pathname, search, username, password } = new URL(settings.url);
    const login = username || password ? Buffer.from(unescape(`${username}:${password}`), 'latin1').toString('base64') : undefined;
    this.address = origin + pathname.replace(/\/+$/, '');
    this.query = search.slice(1);
    this.authorization = apiKey ? `Bearer ${apiKey}` : login && `Basic ${login}`;
    this.secrets = [apiKey, login, password, unescape(password), this.query].flatMap((secret) => secret || []);
  }

  /** `path` is empty or starts with a slash. Anything but a 2xx reply is a `ServiceError`. */
  async request(path: string, request: ServiceRequest = {}): Promise<ServiceReply> {
    const attempts = request.attempts ?? this.settings.attempts ?? 1;
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.attempt(path, request);
      } catch (error) {
        const mayPass = error instanceof ServiceError && (error.status === undefined || TRY_LATER.has(error.status));
        if (!mayPass || attempt >= attempts || this.isClosed) throw error;
      }
      const pause = Math.min(FIRST_PAUSE * 2 ** (attempt - 1), LONGEST_PAUSE);
      await this.untilClosed(({ signal }) => sleep(pause * 1000, undefined, { signal }).catch(() => {}));
    }
  }

  async get(path: string, request?: ServiceRequest): Promise<unknown> {
    return (await this.request(path, request)).json();
  }

  async post(path: string, json: unknown, request?: ServiceRequest): Promise<unknown> {
    return (await this.request(path, { ...request, json })).json();
  }

  /** Ends the requests that are under way, and refuses new ones. */
  close(): void {
    this.isClosed = true;
    for (const controller of this.open) controller.abort(new Error('the client was closed'));
  }

  private async untilClosed<T>(work: (controller: AbortController) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    this.open.add(controller);
    if (this.isClosed) this.close();
    return work(controller).finally(() => this.open.delete(controller));
  }

  private async attempt(path: string, request: ServiceRequest): Promise<ServiceReply> {
    const { json, timeout = this.settings.timeout, method = json === undefined ? 'GET' : 'POST' } = request;
    const what = `${method} ${this.address}${path} (${this.settings.key})`;
    const url = new URL(this.address + path);
    if (this.query) url.search = [url.search.slice(1), this.query].filter(Boolean).join('&');
    const headers = {
      ...(json !== undefined && { 'content-type': 'application/json' }),
      ...(this.authorization && { authorization: this.authorization }),
      ...request.headers,
    };
    const options = { method, headers, body: JSON.stringify(json), follow: 'none', direct: LOOPBACK.test(url.hostname) } as const;

    const { response, bytes } = await this.untilClosed(async (controller) => {
      const cancel = this.deadlines.start(timeout * 1000, () => controller.abort(new Error(`no answer in ${timeout} s`)));
      try {
        const response = await proxyFetch(url.href, { ...options, timeout: LONGEST_TIMER, signal: controller.signal });
        return { response, bytes: Buffer.from(await response.arrayBuffer()) };
      } catch (error) {
        const reason = error instanceof UnreachableError ? error.reason : networkReason(error);
        throw new ServiceError(`${what} failed: ${this.scrubbed(reason)}\n  check that the server is running at that address`);
      } finally {
        cancel();
      }
    });

    const fail = (finding: string): never => {
      const body = this.scrubbed(bytes.toString());
      const shown = body === '' ? 'with an empty body' : JSON.stringify(body.slice(0, SHOWN_CHARACTERS));
      throw new ServiceError(`${what} ${finding}\n  ${shown}`, response.status, body);
    };
    if (!response.ok) fail(`was answered with status ${response.status}`);
    this.deadlines.answered();
    return {
      headers: response.headers,
      bytes,
      json() {
        try {
          return JSON.parse(bytes.toString());
        } catch {
          return fail('was not answered in JSON');
        }
      },
    };
  }

  private scrubbed(text: string): string {
    return this.secrets.reduce((rest, secret) => rest.replaceAll(secret, '[hidden]'), text);
  }
}
