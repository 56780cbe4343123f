import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

export async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

/** Starts another project's server, and resolves once `isReady(output)` does to true. `stop` ends its children too. It needs POSIX. */
export async function startServer([program, ...args], isReady, options) {
  const child = spawn(program, args, { ...options, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
  await once(child, 'spawn');
  const ended = once(child, 'exit');
  const isRunning = () => child.exitCode === null && child.signalCode === null;
  const stop = async () => {
    process.off('exit', stop);
    if (isRunning()) process.kill(-child.pid, 'SIGKILL');
    await ended;
  };
  process.on('exit', stop);
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output = (output + text).slice(-100_000)));
  while (!(await isReady(output))) {
    if (!isRunning()) throw new Error(`${program} ended:\n${output.slice(-4000)}`);
    await sleep(50);
  }
  return { stop };
}

/** An HTTP server for one test, on a free loopback port. Gives its address once `path` answers. */
export async function localServer(t, program, args, path, env = {}) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const answers = () => fetch(url + path).then(({ ok }) => ok, () => false);
  const command = [program, ...args, '--host', '127.0.0.1', '--port', String(port)];
  t.teardown((await startServer(command, answers, { env: { ...process.env, ...env } })).stop);
  return url;
}
