// One connection to an OpenEnv server's `/ws`, which gives it an instance of the environment. Each message gets one answer.
import { RecipeError, type Json } from 'recipe-rl';
import { isJsonObject, tryParseJson, withDeadline, type JsonObject } from 'recipe-rl/experimental';
import { isLoopback } from 'recipe-rl/plugins/shared/service.js';
import type { WebSocket } from 'undici';

const MOST_BYTES = 2 ** 24;
const CLOSE_MS = 5000;

/** The server's own `error` message. */
export class OpenEnvError extends RecipeError {
  constructor(readonly data: JsonObject) {
    super(`the OpenEnv server answered ${String(data.code)}: ${JSON.stringify(data.message)?.slice(0, 1000)}`);
  }
}

export class OpenEnvSocket {
  /** A server that is full says so unasked, and closes. */
  private readonly inbox: unknown[] = [];
  private readonly closed: Promise<void>;
  private failure: Error | undefined;
  private wake = (): void => {};

  private constructor(
    private readonly socket: WebSocket,
    private readonly seconds: number,
    private readonly destroy: () => Promise<void>,
  ) {
    // undici gives no reason for a connection that fails.
    let guess = 'it was refused or could not be made';
    socket.addEventListener('open', () => {
      guess = 'the server ended it, or sent a message of over 16 MB';
      this.wake();
    });
    socket.addEventListener('message', ({ data }) => {
      if (this.inbox.length === 0) this.inbox.push(data);
      this.wake();
    });
    this.closed = new Promise((resolve) => {
      socket.addEventListener('close', ({ code, reason }) => {
        this.failure ??= new RecipeError(`the websocket of the OpenEnv server (env.url) closed with code ${code}: ${reason || guess}`);
        this.wake();
        resolve();
      });
    });
  }

  /** It connects in the background. `seconds` is the time limit of each request. */
  static async open(url: URL, authorization: string | undefined, seconds: number): Promise<OpenEnvSocket> {
    const { Agent, EnvHttpProxyAgent, WebSocket } = await import('undici');
    const dispatcher = new (isLoopback(url) ? Agent : EnvHttpProxyAgent)({ webSocket: { maxPayloadSize: MOST_BYTES } });
    const socket = new WebSocket(url, { dispatcher, headers: authorization ? { authorization } : {} });
    return new OpenEnvSocket(socket, seconds, () => dispatcher.destroy());
  }

  /** The `data` of the answer. One request at a time. */
  async request(type: 'reset' | 'step' | 'state', data?: Json): Promise<JsonObject> {
    const text = await withDeadline(this.exchange(JSON.stringify({ type, data })), this.seconds * 1000, `the OpenEnv server's ${type}`);
    const answer = typeof text === 'string' ? tryParseJson(text) : undefined;
    if (isJsonObject(answer) && isJsonObject(answer.data)) {
      if (answer.type === 'error') throw new OpenEnvError(answer.data);
      if (answer.type === (type === 'state' ? 'state' : 'observation')) return answer.data;
    }
    throw new RecipeError(`the OpenEnv server answered ${type} with ${JSON.stringify(String(text).slice(0, 200))}, against its protocol`);
  }

  /** The server closes its end once it has freed the instance, so waiting for that leaves room for the next episode. */
  async close(): Promise<void> {
    const { socket } = this;
    if (socket.readyState === socket.OPEN) {
      socket.send(JSON.stringify({ type: 'close' }));
      await withDeadline(this.closed, CLOSE_MS, 'it').catch(() => {});
    }
    await this.abandon();
  }

  async abandon(): Promise<void> {
    this.failure ??= new RecipeError('the connection to the OpenEnv server has been closed');
    this.wake();
    this.socket.close();
    await this.destroy();
  }

  private async exchange(message: string): Promise<unknown> {
    const { socket, inbox } = this;
    const event = (): Promise<void> => new Promise((resolve) => (this.wake = resolve));
    if (socket.readyState === socket.CONNECTING && !this.failure) await event();
    if (socket.readyState === socket.OPEN) socket.send(message);
    while (inbox.length === 0 && !this.failure) await event();
    if (inbox.length === 0) throw this.failure;
    return inbox.shift();
  }
}
