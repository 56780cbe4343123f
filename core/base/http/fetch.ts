// One HTTP request, through the proxy that the environment names. A token or login goes only to the origin that it was given for.
import { isIPv6 } from 'node:net';
import type { Dispatcher, Response } from 'undici';
import { Deadlines, LONGEST_TIMER } from '../deadline.js';
import { messageOf, RecipeError } from '../errors.js';

/** The server gave no usable answer. `reason` holds no secret: no token, proxy password or signed query. */
export class UnreachableError extends RecipeError {
  constructor(
    readonly origin: string,
    readonly reason: string,
  ) {
    super(`Cannot reach ${origin}: ${reason}.`);
  }
}

export interface FetchOptions {
  readonly method?: 'GET' | 'HEAD' | 'POST';
  readonly body?: string | Uint8Array;
  readonly signal?: AbortSignal;
  /** Ignores the proxy variables. */
  readonly direct?: boolean;
  readonly headers?: Readonly<Record<string, string>>;
  /** A bearer token. It takes the place of a login in the URL. */
  readonly token?: string;
  /** The longest silence, before the headers or within the body, in milliseconds. It may be `Infinity`. */
  readonly timeout?: number;
  /** With `same-origin`, a redirect to another origin is returned, not followed; with `none`, every redirect is. */
  readonly follow?: 'all' | 'same-origin' | 'none';
}

const DEFAULT_TIMEOUT = 30_000;
const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
/** Stands for a proxy that cannot be used, so that undici still decides which hosts need none. Nothing connects to it. */
const UNUSABLE = 'http://proxy.invalid/';
const dispatchers = new Map<string, Dispatcher>();

function variable(name: string): string {
  return process.env[name.toLowerCase()] || process.env[name] || '';
}

/** Unlike undici, this takes an address without a scheme, and does not send HTTPS through `HTTP_PROXY`. */
function proxyFor({ protocol }: URL): string | Error {
  const name = protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const address = variable(name).replace(/^(?!.*:\/\/)(?=.)/, 'http://');
  if (address === '' || (/^https?:/i.test(address) && URL.canParse(address))) return address;
  return new Error(`${name} is not an http:// or https:// address`);
}

/** `NO_PROXY` as undici needs it: `*` alone, and an IPv6 address in brackets. */
function directHosts(): string {
  const hosts = variable('NO_PROXY').split(/[\s,]+/);
  return hosts.includes('*') ? '*' : hosts.map((host) => (isIPv6(host) ? `[${host}]` : host)).join();
}

async function dispatcherFor(proxy: string | Error, timeout: number): Promise<Dispatcher> {
  const { EnvHttpProxyAgent, Pool } = await import('undici');
  const [uri, noProxy] = [proxy instanceof Error ? UNUSABLE : proxy, directHosts()];
  const refusing = { connect: (_: unknown, done: (error: Error, socket: null) => void): void => done(proxy as Error, null) };
  const factory = (origin: string | URL, options: object): Dispatcher =>
    new Pool(origin, { ...options, ...(String(origin) === UNUSABLE && refusing), headersTimeout: timeout, bodyTimeout: timeout });
  // Proxies commonly allow a tunnel only to port 443, so plain HTTP is forwarded instead.
  const options = { httpProxy: uri, httpsProxy: uri, noProxy, proxyTunnel: false, factory, clientFactory: factory };
  const key = `${timeout} ${noProxy} ${proxy}`;
  if (!dispatchers.has(key)) dispatchers.set(key, new EnvHttpProxyAgent(options));
  return dispatchers.get(key)!;
}

/** A URL's `user:password` as the value of Basic authentication. */
export function basicLogin({ username, password }: URL): string | undefined {
  return username || password ? Buffer.from(unescape(`${username}:${password}`), 'latin1').toString('base64') : undefined;
}

/** `fetch` wraps the socket's error, which is the one that says what happened. */
export function networkReason(error: unknown): string {
  let cause = error as (Error & { code?: unknown }) | undefined;
  while (cause?.cause instanceof Error) cause = cause.cause;
  if (cause?.code === 'UND_ERR_BODY_TIMEOUT') return 'the transfer stalled';
  if (cause?.code === 'UND_ERR_HEADERS_TIMEOUT') return 'no answer in time';
  return messageOf(cause) || String(cause?.code);
}

async function fetchOnce(url: URL, options: FetchOptions, headers: Record<string, string>, timeout: number): Promise<Response> {
  const { fetch } = await import('undici');
  const proxy = options.direct ? '' : proxyFor(url);
  const dispatcher = await dispatcherFor(proxy, timeout);
  const abort = new AbortController();
  const cancel = new Deadlines().start(timeout, () => abort.abort(new Error(`no answer in ${timeout / 1000} s`)));
  const signal = options.signal ? AbortSignal.any([options.signal, abort.signal]) : abort.signal;
  try {
    return await fetch(url, { method: options.method ?? 'GET', body: options.body, headers, dispatcher, redirect: 'manual', signal });
  } catch (error) {
    const unless = directHosts() && ', unless NO_PROXY names the host';
    const route = proxy instanceof Error || proxy === '' ? '' : ` (through the proxy ${new URL(proxy).host}${unless})`;
    throw new UnreachableError(url.origin, networkReason(error) + route);
  } finally {
    cancel();
  }
}

/** `fetch` that honours HTTP_PROXY, HTTPS_PROXY and NO_PROXY, and throws UnreachableError when no answer comes. */
export async function proxyFetch(address: string, options: FetchOptions = {}): Promise<Response> {
  const timeout = Math.min(Math.ceil(options.timeout ?? DEFAULT_TIMEOUT), LONGEST_TIMER);
  let url = new URL(address);
  const [{ origin }, login] = [url, basicLogin(url)];
  const authorization = options.token ? `Bearer ${options.token}` : login && `Basic ${login}`;
  for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
    // `fetch` refuses an address with a login, and quotes it.
    url.username = url.password = '';
    const headers = { 'user-agent': 'recipe-rl', ...(authorization && url.origin === origin && { authorization }), ...options.headers };
    const response = await fetchOnce(url, options, headers, timeout);
    const location = response.headers.get('location');
    if (!REDIRECTS.has(response.status) || location === null || !URL.canParse(location, url.href)) return response;
    if (options.follow === 'none') return response;
    url = new URL(location, url);
    if (options.follow === 'same-origin' && url.origin !== origin) return response;
    await response.body?.cancel();
  }
  throw new UnreachableError(origin, `more than ${MAX_REDIRECTS} redirects`);
}
