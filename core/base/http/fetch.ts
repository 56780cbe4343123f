import type { Dispatcher, Response } from 'undici';
import { LONGEST_TIMER } from '../deadline.js';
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
  /** A bearer token. Only the origin of the first URL gets it. */
  readonly token?: string;
  /** The longest silence, before the headers or within the body, in milliseconds. */
  readonly timeout?: number;
  /** With `same-origin`, a redirect to another origin is returned, not followed; with `none`, every redirect is. */
  readonly follow?: 'all' | 'same-origin' | 'none';
}

const DEFAULT_TIMEOUT = 30_000;
const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const dispatchers = new Map<string, Dispatcher>();

function variable(name: string): string {
  return process.env[name.toLowerCase()] || process.env[name] || '';
}

function bypassesProxy(url: URL): boolean {
  const port = url.port || (url.protocol === 'https:' ? '443' : '80');
  const entries = variable('NO_PROXY').toLowerCase().split(/[\s,]+/);
  return entries.some((entry) => {
    if (entry === '*' || `[${entry}]` === url.hostname) return true;
    const [, host, entryPort] = /^\*?\.?(.+?)(?::(\d+))?$/.exec(entry) ?? [];
    if (host === undefined || (entryPort !== undefined && entryPort !== port)) return false;
    return url.hostname === host || url.hostname.endsWith(`.${host}`);
  });
}

function proxyFor(url: URL): URL | undefined {
  const name = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const value = variable(name);
  if (value === '' || bypassesProxy(url)) return undefined;
  const address = value.includes('://') ? value : `http://${value}`;
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    throw new UnreachableError(url.origin, `${name} is not an http:// or https:// address`);
  }
  return new URL(address);
}

async function dispatcherFor(proxy: URL | undefined, timeout: number): Promise<Dispatcher> {
  const { Agent, Pool, ProxyAgent } = await import('undici');
  const key = `${timeout} ${proxy?.href}`;
  let dispatcher = dispatchers.get(key);
  if (!dispatcher) {
    const factory = (origin: string | URL, options: object): Dispatcher =>
      new Pool(origin, { ...options, headersTimeout: timeout, bodyTimeout: timeout });
    // Proxies commonly allow a tunnel only to port 443, so plain HTTP is forwarded instead.
    dispatcher = proxy ? new ProxyAgent({ uri: proxy.href, proxyTunnel: false, factory, clientFactory: factory }) : new Agent({ factory });
    dispatchers.set(key, dispatcher);
  }
  return dispatcher;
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
  const proxy = options.direct ? undefined : proxyFor(url);
  const dispatcher = await dispatcherFor(proxy, timeout);
  const abort = new AbortController();
  const timer = setTimeout(() => abort.abort(new Error(`no answer in ${timeout / 1000} s`)), timeout);
  const signal = options.signal ? AbortSignal.any([options.signal, abort.signal]) : abort.signal;
  try {
    return await fetch(url, { method: options.method ?? 'GET', body: options.body, headers, dispatcher, redirect: 'manual', signal });
  } catch (error) {
    throw new UnreachableError(url.origin, networkReason(error) + (proxy ? ` (through the proxy ${proxy.host})` : ''));
  } finally {
    clearTimeout(timer);
  }
}

/** `fetch` that honours HTTP_PROXY, HTTPS_PROXY and NO_PROXY, and throws UnreachableError when no answer comes. */
export async function proxyFetch(address: string, options: FetchOptions = {}): Promise<Response> {
  const timeout = Math.min(Math.ceil(options.timeout ?? DEFAULT_TIMEOUT), LONGEST_TIMER);
  let url = new URL(address);
  const { origin } = url;
  for (let hop = 0; hop <= MAX_REDIRECTS; hop++) {
    const headers: Record<string, string> = { 'user-agent': 'recipe-rl', ...options.headers };
    if (options.token && url.origin === origin) headers.authorization = `Bearer ${options.token}`;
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
