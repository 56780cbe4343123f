import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers/promises';

export const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');
const gitId = (bytes) => createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex');

/** Replaces every hub and proxy variable for the length of a test, so that the user's own settings and token stay out of it. */
export function useEnvironment(t, variables) {
  const before = { ...process.env };
  const relevant = /^(HF_|HUGGING|TRANSFORMERS_OFFLINE$|PIP_INDEX_URL$|(HTTPS?|NO)_PROXY$)/i;
  const clear = () => Object.keys(process.env).forEach((name) => relevant.test(name) && delete process.env[name]);
  clear();
  Object.assign(process.env, variables);
  t.teardown(() => {
    clear();
    Object.assign(process.env, before);
  });
}

/** Skips the pauses between attempts for the length of a test, and lists them in milliseconds. */
export function skipPauses(t) {
  const [pauses, { setTimeout }] = [[], timers];
  const use = (sleep) => {
    timers.setTimeout = sleep;
    syncBuiltinESMExports();
  };
  use(async (ms) => void pauses.push(ms));
  t.teardown(() => use(setTimeout));
  return pauses;
}

/** A server on loopback that logs its requests. */
export async function serve(t, handle) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push({ method: request.method, url: request.url, headers: request.headers });
    handle(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    server.closeAllConnections();
  };
  t.teardown(close);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, server, close };
}

/** Answers with `bytes`, honouring a Range header. With `limit`, sends only that many and then stalls. */
export function sendBytes(request, response, bytes, { limit } = {}) {
  const start = Number(/^bytes=(\d+)-$/.exec(request.headers.range ?? '')?.[1] ?? 0);
  if (start > 0 && start >= bytes.length) return response.writeHead(416).end();
  const range = start > 0 ? { 'content-range': `bytes ${start}-${bytes.length - 1}/${bytes.length}` } : {};
  response.writeHead(start > 0 ? 206 : 200, { 'content-length': bytes.length - start, ...range });
  if (limit === undefined || start + limit >= bytes.length) return response.end(bytes.subarray(start));
  response.write(bytes.subarray(start, start + limit));
}

/** A forwarding proxy for plain HTTP. It refuses tunnels, and logs them. */
export async function mockProxy(t) {
  const proxy = await serve(t, (request, response) => {
    const upstream = forward(request.url, { method: request.method, headers: request.headers }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    upstream.on('error', () => response.destroy()).end();
  });
  proxy.server.on('connect', (request, socket) => {
    proxy.requests.push({ method: request.method, url: request.url, headers: request.headers });
    socket.on('error', () => undefined).end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  return proxy;
}

/**
 * The hub's `resolve` protocol for the model `acme/tiny`. Weights redirect to storage on another origin, and small files
 * to another path. Tests change the returned object: `commits` maps a commit to its files, `main` names one,
 * `token` gates the model, and `intercept` answers a request in the hub's place if it returns anything.
 */
export async function mockHub(t, files) {
  const main = 'a'.repeat(40);
  const hub = { main, commits: { [main]: files }, token: undefined, corrupt: false };
  const blobs = new Map();
  const sendBlob = (request, response) => {
    const bytes = blobs.get(/^\/blob\/(\w+)/.exec(request.url)[1]);
    sendBytes(request, response, hub.corrupt ? Buffer.alloc(bytes.length) : bytes);
  };
  hub.storage = await serve(t, (request, response) => hub.intercept?.(request, response) ?? sendBlob(request, response));
  const front = await serve(t, (request, response) => {
    if (hub.intercept?.(request, response)) return;
    const refuse = (status, code) => response.writeHead(status, { 'x-error-code': code }).end();
    const blob = /^\/blob\/(\w+)\/(\w+)$/.exec(request.url);
    if (blob) return sendBlob(request, response.setHeader('etag', `W/"${blob[1]}"`).setHeader('x-repo-commit', blob[2]));
    const [, revision, file] = /^\/acme\/tiny\/resolve\/([^/]+)\/(.+)$/.exec(request.url) ?? [];
    if (!file) return request.headers.authorization ? refuse(404, 'RepoNotFound') : response.writeHead(401).end();
    if (hub.token && request.headers.authorization !== `Bearer ${hub.token}`) return refuse(401, 'GatedRepo');
    const commit = revision === 'main' ? hub.main : revision;
    if (!hub.commits[commit]) return refuse(404, 'RevisionNotFound');
    if (hub.commits[commit][file] === undefined) return refuse(404, 'EntryNotFound');
    const bytes = Buffer.from(hub.commits[commit][file]);
    const isLarge = file.endsWith('.safetensors');
    const etag = isLarge ? sha256(bytes) : gitId(bytes);
    blobs.set(etag, bytes);
    if (!isLarge) return response.writeHead(307, { location: `/blob/${etag}/${commit}` }).end();
    const metadata = { 'x-repo-commit': commit, 'x-linked-etag': `"${etag}"`, 'x-linked-size': bytes.length, etag: '"other"' };
    response.writeHead(302, { location: `${hub.storage.url}/blob/${etag}?signature=s`, ...metadata }).end();
  });
  return Object.assign(hub, front);
}
