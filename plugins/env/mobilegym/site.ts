// The loopback HTTP server from which the browser loads MobileGym's page, and the only address that it can reach.
import { once } from 'node:events';
import http, { type IncomingMessage, type ServerResponse } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { join, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';

/** Where MobileGym's preview server takes each path from. The first that has the file wins. */
const FOLDERS: readonly (readonly [prefix: string, folder: string])[] = [
  ['/', 'dist'],
  ['/cdn/', 'mobilegym-data'],
  ['/map-cache/', 'apps/Map/sw'],
  ['/map-vector-cache/', 'apps/Map/sw/vector'],
];

const LOOPBACK = ['localhost', '127.0.0.1', '[::1]'];

export interface Site {
  readonly port: number;
  /** Of the page. */
  readonly path: string;
  close(): Promise<void>;
}

async function relay(instance: URL, path: string, response: ServerResponse): Promise<void> {
  // MobileGym's nginx has a self-signed certificate.
  const options = { path, rejectUnauthorized: !LOOPBACK.includes(instance.hostname) };
  const [reply] = (await once((instance.protocol === 'https:' ? https : http).get(instance, options), 'response')) as [IncomingMessage];
  await pipeline(reply, response.writeHead(reply.statusCode!, reply.headers));
}

/** Serves the page on loopback: from the checkout, or from a running instance. Its `/api/gw` relays to outside hosts, so it is refused. */
export async function serveSite(root: string, url: string | null): Promise<Site> {
  const instance = url === null ? undefined : new URL(url);
  const { default: sirv } = await import('sirv');
  // With `dev`, it looks for a file when it is asked for, and does not list the folder first.
  const folders = FOLDERS.map(([prefix, folder]) => ({ prefix, send: sirv(join(root, folder), { dev: true }) }));
  const sendFile = (request: IncomingMessage, response: ServerResponse, path: string, [folder, ...others] = folders): void => {
    if (!folder) return void response.writeHead(404, { 'cache-control': 'no-store' }).end();
    const next = (): void => sendFile(request, response, path, others);
    if (!path.startsWith(folder.prefix)) return next();
    // The browser's profile lasts for one run, so nothing goes stale; and cached scripts keep their compiled code.
    response.setHeader('cache-control', 'max-age=31536000, immutable');
    folder.send(Object.assign(request, { url: encodeURI(path.slice(folder.prefix.length - 1)) }), response, next);
  };
  const answer = async (request: IncomingMessage, response: ServerResponse): Promise<void> => {
    const { method, url: target = '/' } = request;
    const path = posix.normalize(`/${decodeURIComponent(target.split('?')[0]!).replaceAll('\\', '/')}`);
    if (method !== 'GET' || /\/api\/gw/i.test(path)) response.writeHead(403).end();
    else await (instance ? relay(instance, target, response) : sendFile(request, response, path));
  };
  const server = http.createServer((request, response) => {
    answer(request, response).catch(() => (response.headersSent ? response.destroy() : response.writeHead(502).end()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    path: instance ? instance.pathname + instance.search : '/',
    async close() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

/** Chromium's flags under which every address but the site's fails to resolve, numeric ones too. */
export function confinedTo({ port }: Site): string[] {
  return [`--host-resolver-rules=MAP *.localhost:${port} 127.0.0.1:${port}, MAP * ~NOTFOUND`, '--no-proxy-server'];
}
