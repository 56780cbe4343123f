// An HTTP server for OpenAI's API, which `env=program` and `recipe serve` share. It checks a request's key and size, and hands it to
// chat-completions.ts or responses.ts, for the `Caller` that has the key.
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { BlockList, isIP, type AddressInfo } from 'node:net';
import { InputError, messageOf } from 'recipe-rl';
import { ApiError, depthOf, LIMITS, refuse, type Body } from './call.js';
import type { Caller } from './caller.js';
import { chatCompletion } from './chat-completions.js';
import { response } from './responses.js';

const APIS = new Map([['/v1/chat/completions', chatCompletion], ['/v1/responses', response]]);
/** Longer than any client keeps an idle connection, so that none is closed just as it is used. */
const KEEP_ALIVE_MS = 900_000;
/** An episode's program may connect at the same moment as hundreds of others. */
const BACKLOG = 4096;

/** `host` may be as a URL writes it. */
export function isLoopback(host: string): boolean {
  const [address, loopback] = [host.replace(/^\[(.*)\]$/, '$1'), new BlockList()];
  loopback.addSubnet('127.0.0.0', 8);
  loopback.addAddress('::1', 'ipv6');
  return address === 'localhost' || (isIP(address) > 0 && loopback.check(address, isIP(address) === 6 ? 'ipv6' : 'ipv4'));
}

/** Keys are looked up by this, so the time that a look-up takes tells nothing of them. */
const digestOf = (key: string): string => createHash('sha256').update(key).digest('base64');

function textOf(request: IncomingMessage): Promise<string> {
  const tooLarge = new ApiError(413, 'request_too_large', `the body is larger than the limit of ${LIMITS.bytes} bytes`);
  if (Number(request.headers['content-length']) > LIMITS.bytes) return Promise.reject(tooLarge);
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    // The rest is read and dropped: a client that is cut off while it sends would never see the status.
    request.on('data', (chunk: Buffer) => {
      if ((size += chunk.length) <= LIMITS.bytes) return void chunks.push(chunk);
      chunks.length = 0;
      reject(tooLarge);
    });
    request.on('end', () => resolve(Buffer.concat(chunks).toString())).on('error', reject);
  });
}

function parsed(text: string): unknown {
  if (depthOf(text) > LIMITS.depth) refuse(`the body nests more than ${LIMITS.depth} levels deep`);
  try {
    return JSON.parse(text);
  } catch (error) {
    return refuse(`the body is not JSON: ${messageOf(error)}`);
  }
}

function send(outgoing: ServerResponse, status: number, body: Body): void {
  if ('json' in body) return void outgoing.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body.json));
  const events = body.events.map(({ event, data }) => {
    return `${event ? `event: ${event}\n` : ''}data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`;
  });
  outgoing.writeHead(status, { 'content-type': 'text/event-stream', 'cache-control': 'no-cache' }).end(events.join(''));
}

export class Endpoint {
  /** Who calls, whatever the key. Only for a loopback address. */
  anyone: Caller | undefined;
  private readonly callers = new Map<string, Caller>();
  private readonly server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (incoming, outgoing) => void this.handle(incoming, outgoing));

  /** `keyHint` tells a client whose key is wrong where the right one is. `onFailure` hears of the errors that are not the client's. */
  constructor(
    private readonly keyHint: string,
    private readonly onFailure?: (message: string) => void,
  ) {}

  /** Gives the base URL. */
  async listen(port: number, host: string): Promise<string> {
    await once(this.server.listen({ port, host, backlog: BACKLOG }), 'listening');
    const { address, family, port: taken } = this.server.address() as AddressInfo;
    return `http://${family === 'IPv6' ? `[${address}]` : address}:${taken}/v1`;
  }

  /** Gives the function that takes the key back. */
  admit(key: string, caller: Caller): () => void {
    this.callers.set(digestOf(key), caller);
    return () => void this.callers.delete(digestOf(key));
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.server.close(resolve));
    this.server.closeAllConnections();
    await closed;
  }

  private callerOf({ headers: { authorization = '', origin, host = '' } }: IncomingMessage): Caller {
    const known = this.callers.get(digestOf(authorization.replace(/^Bearer +/i, '')));
    if (known) return known;
    if (!this.anyone) throw new ApiError(401, 'invalid_api_key', `the API key is not valid: ${this.keyHint}`);
    // Any web page that the user opens can send requests to a loopback address.
    if (origin === undefined && isLoopback(host.replace(/:\d+$/, ''))) return this.anyone;
    throw new ApiError(403, 'key_required', `a call from a web page, or by another host name, needs a key: ${this.keyHint}`);
  }

  private async answer(incoming: IncomingMessage, outgoing: ServerResponse, caller: Caller): Promise<Body> {
    const path = incoming.url!.split('?')[0]!;
    if (incoming.method === 'GET' && path === '/v1/models') {
      return { json: { object: 'list', data: [{ id: caller.model, object: 'model', created: 0, owned_by: 'recipe' }] } };
    }
    const api = incoming.method === 'POST' && APIS.get(path);
    const served = `POST ${[...APIS.keys()].join(', POST ')} and GET /v1/models`;
    if (!api) throw new ApiError(404, 'not_found', `${incoming.method} ${path.slice(0, 200)} is not served, only ${served}`);
    const text = await textOf(incoming);
    return caller.retries.once(incoming, text, outgoing, async () => api(parsed(text), caller));
  }

  private async handle(incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    let caller: Caller | undefined;
    try {
      caller = this.callerOf(incoming);
      send(outgoing, 200, await this.answer(incoming, outgoing, caller));
    } catch (thrown) {
      const [status, code] = thrown instanceof InputError ? [400, 'invalid_request'] : [500, 'server_error'];
      const error = thrown instanceof ApiError ? thrown : new ApiError(status, code, messageOf(thrown));
      if (caller) caller.lastError = error;
      if (error.status >= 500) this.onFailure?.(error.message);
      const type = error.status >= 500 ? 'server_error' : 'invalid_request_error';
      send(outgoing, error.status, { json: { error: { message: error.message, type, param: null, code: error.code } } });
    }
  }
}
