// Where the app is: at an address, in a folder that is served here, or behind a command that starts its server.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { resolve } from 'node:path';
import type { WebOptions } from 'recipe-rl/schemas';
import { AppServer } from './server.js';

export interface App {
  /** Its address, once it answers. A server that has died is started again. */
  address(): Promise<URL>;
  /** Gives a function that throws if the server has ended since this call. */
  watch?(): () => void;
  close?(): Promise<void>;
}

async function serveFolder(root: string): Promise<App> {
  const { default: sirv } = await import('sirv');
  const [sendFile, sendPage] = [false, true].map((single) => sirv(root, { dev: true, single }));
  const server = createServer((request, response) => {
    // Such as .env and .git, which sirv hides only where it lists the folder beforehand.
    if (/(\/|\\|%2f|%5c)(\.|%2e)/i.test(request.url!.split('?')[0]!)) return void response.writeHead(404).end();
    // A route of a single-page app gets index.html. A request for data must not, or the app takes that for its API's answer.
    (request.headers.accept?.includes('text/html') ? sendPage! : sendFile!)(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
  return {
    address: async () => url,
    async close() {
      server.closeAllConnections();
      await new Promise((closed) => server.close(closed));
    },
  };
}

export async function openApp({ url, root, command, start_timeout }: WebOptions): Promise<App> {
  if (root !== null) return serveFolder(resolve(root));
  if (command !== null) return new AppServer(command, url, start_timeout);
  return { address: async () => new URL(url!) };
}
