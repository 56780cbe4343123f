// An OpenEnv server: what its actions are, how many sessions it takes, and the connections that are open to it.
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError, RecipeError, type Json } from 'recipe-rl';
import { Service } from 'recipe-rl/env';
import { basicLogin, isJsonObject, type JsonObject } from 'recipe-rl/experimental';
import { apiKeyFrom } from 'recipe-rl/plugins/shared/option-checks.js';
import type { OpenEnvOptions } from 'recipe-rl/schemas';
import { OpenEnvError, OpenEnvSocket } from './socket.js';

/** Without `env.max_parallel`, no more sessions than this are asked for. */
const MOST_SESSIONS = 16;
/** The pauses, in milliseconds, while a full server may still be freeing an earlier episode's instance. */
const PAUSES = [100, 400, 1500, 4000];

const isFull = (error: unknown): error is OpenEnvError => error instanceof OpenEnvError && error.data.code === 'CAPACITY_REACHED';

export class OpenEnvServer {
  private readonly url: string;
  private readonly open = new Set<OpenEnvSocket>();
  private service: Service;
  private authorization: string | undefined;
  private disposed = false;

  constructor(
    private readonly options: OpenEnvOptions,
    private readonly seconds: number,
  ) {
    this.url = options.url.replace(/^ws(?=s?:)/i, 'http').replace(/\/ws\/?(?=$|\?)/, '');
    this.service = new Service({ key: 'env.url', url: this.url, timeout: seconds });
  }

  /** The JSON Schema of an action. */
  async start(): Promise<JsonObject> {
    const [apiKey, login] = [apiKeyFrom('env.api_key_env', this.options.api_key_env), basicLogin(new URL(this.url))];
    this.authorization = apiKey ? `Bearer ${apiKey}` : login && `Basic ${login}`;
    this.service = new Service({ key: 'env.url', url: this.url, timeout: this.seconds, apiKey });
    const schemas = await this.service.get('/schema');
    if (isJsonObject(schemas) && isJsonObject(schemas.action)) return schemas.action;
    throw new InputError(`${this.service.address}/schema (env.url) gives no schema of an action\n  check that it is an OpenEnv server`);
  }

  /** The protocol tells its limit only to a connection that exceeds it. */
  async capacity(): Promise<number> {
    const held: OpenEnvSocket[] = [];
    try {
      while (held.length < MOST_SESSIONS) {
        held.push(await this.connect());
        await held.at(-1)!.request('state').catch((error: unknown) => {
          // An env may have no state before its first reset.
          if (!(error instanceof OpenEnvError && error.data.code === 'EXECUTION_ERROR')) throw error;
        });
      }
      return held.length;
    } catch (error) {
      if (!isFull(error)) throw error;
      return Math.max(1, held.length - 1);
    } finally {
      await Promise.all(held.map((socket) => this.release(socket)));
    }
  }

  /** A new instance, and its answer to a first request. */
  async session(type: 'reset' | 'step', data: Json): Promise<[OpenEnvSocket, JsonObject]> {
    for (let tries = 0; ; tries++) {
      const socket = await this.connect();
      try {
        return [socket, await socket.request(type, data)];
      } catch (error) {
        await this.release(socket);
        if (!isFull(error)) throw error;
        const remedy = "lower env.max_parallel, or raise the server's max_concurrent_envs";
        if (tries === PAUSES.length) throw new RecipeError(`${error.message}; ${remedy}`);
        await sleep(PAUSES[tries]);
      }
    }
  }

  async release(socket: OpenEnvSocket): Promise<void> {
    await socket.close();
    this.open.delete(socket);
  }

  async dispose(): Promise<void> {
    this.disposed = true;
    this.service.close();
    await Promise.all([...this.open].map((socket) => socket.abandon()));
  }

  private async connect(): Promise<OpenEnvSocket> {
    if (this.disposed) throw new RecipeError('the env has been stopped');
    const url = new URL(`${this.service.address.replace(/^http/, 'ws')}/ws${new URL(this.url).search}`);
    const socket = await OpenEnvSocket.open(url, this.authorization, this.seconds);
    this.open.add(socket);
    return socket;
  }
}
