// The connection to Redis or Valkey.
import { isIP } from 'node:net';
import { unescape } from 'node:querystring';
import { Redis } from 'ioredis';
import { InputError, messageOf, RecipeError } from 'recipe-rl';
import { withDeadline } from 'recipe-rl/env';
import { HIDDEN_SECRET, withoutSecrets } from 'recipe-rl/experimental';

/** Of every key that this program writes. */
export const PREFIX = 'recipe';
const RECONNECT_MS = 500;

function parse(address: string): URL {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && ['redis:', 'rediss:'].includes(url.protocol) && url.hostname && /^\/?\d*$/.test(url.pathname)) return url;
  const hint = address.includes('@') ? '\n  percent-encode any /, ? or # in the password, or give it in REDIS_PASSWORD' : '';
  throw new InputError(`the queue needs an address such as redis://host:6379, or rediss://host:6379 for TLS${hint}`);
}

/** BullMQ makes copies of a client, and loses hold of one that the server left while it was being set up. These end with the first. */
class Connection extends Redis {
  private readonly copies: Redis[] = [];

  override duplicate(...args: Parameters<Redis['duplicate']>): Redis {
    const copy = super.duplicate(...args).on('error', () => {});
    this.copies.push(copy);
    return copy;
  }

  override disconnect(reconnect = false): void {
    if (!reconnect) for (const copy of this.copies.splice(0)) copy.disconnect();
    super.disconnect(reconnect);
  }
}

/** A connection that, once made, is made again whenever it breaks. Commands wait for it meanwhile. */
export async function connect(address: string): Promise<Redis> {
  const url = parse(address);
  const given = unescape(url.password);
  const host = url.hostname.replace(/^\[|\]$/g, '');
  let connected = false;
  const client = new Connection({
    host,
    port: Number(url.port || 6379),
    db: Number(url.pathname.slice(1) || 0),
    username: unescape(url.username) || undefined,
    password: given && given !== HIDDEN_SECRET ? given : process.env.REDIS_PASSWORD || undefined,
    // Hosted servers route by the name (SNI), which tls.connect sends only when told to. RFC 6066 allows no address there.
    tls: url.protocol === 'rediss:' ? { servername: isIP(host) ? undefined : host } : undefined,
    lazyConnect: true,
    keepAlive: 10_000,
    maxRetriesPerRequest: null,
    retryStrategy: () => (connected ? RECONNECT_MS : null),
  });
  let first: unknown;
  client.on('error', (error) => (first ??= error));
  try {
    await withDeadline(client.connect(), 15_000, 'it');
  } catch (error) {
    client.disconnect();
    const cause = messageOf(first ?? error) || String((first as NodeJS.ErrnoException).code);
    let remedy = 'start Redis or Valkey there, and let it listen on an address that this machine can reach';
    if (/NOAUTH|WRONGPASS/.test(cause)) remedy = 'give its password in REDIS_PASSWORD, or in the address';
    if (/certificate/i.test(cause)) remedy = "name the certificate of the server's authority in NODE_EXTRA_CA_CERTS";
    throw new RecipeError(`the queue's server at ${withoutSecrets(address)} cannot be used: ${cause}\n  ${remedy}`);
  }
  connected = true;
  return client;
}

/** Waits a moment for what tidies up on the server, which may be gone. */
export async function briefly(work: Promise<unknown>): Promise<void> {
  await withDeadline(work, 3000, 'the server').catch(() => {});
}
