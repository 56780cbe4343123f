// The server that `env.command` starts. It has a process group of its own, which ends with the run however the run ends.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { connect, createServer, type AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError, RecipeError } from 'recipe-rl';
import { attempt, limiter, secondsSince } from 'recipe-rl/experimental';
import { exitOf, HAS_GROUPS, killAfter, killGroup, relayOutput } from 'recipe-rl/plugins/shared/child-process.js';

const POLL_MS = 50;
/** Between SIGTERM and SIGKILL. */
const GRACE_MS = 2000;
/** The characters of its last output that an error shows. */
const TAIL = 1500;

async function freePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

const portOf = ({ port, protocol }: URL): number => Number(port || (protocol === 'https:' ? 443 : 80));

async function isListening(url: URL): Promise<boolean> {
  const socket = connect({ host: url.hostname.replace(/^\[|\]$/g, ''), port: portOf(url), autoSelectFamily: true });
  return once(socket, 'connect', { signal: AbortSignal.timeout(1000) }).then(() => true, () => false).finally(() => socket.destroy());
}

/** Kills the child's group when its own input closes, which happens even if the run is ended by SIGKILL. */
function spawnReaper({ pid }: ChildProcess): ChildProcess | undefined {
  if (!HAS_GROUPS || pid === undefined) return undefined;
  const script = 'read -r line; kill -s KILL -- "-$0"';
  return spawn('/bin/sh', ['-c', script, String(pid)], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] }).on('error', () => {});
}

class ServerProcess {
  /** Why it ended. */
  end?: string;
  private readonly child: ChildProcess;
  private readonly exited: Promise<void>;
  private output = '';
  private readonly unwritten: (() => string)[];

  constructor(command: readonly string[], port: number) {
    const [program, ...args] = command.map((word) => word.replaceAll('{port}', String(port)));
    const env = { ...process.env, PORT: String(port), HOST: '127.0.0.1' };
    // Its input stays open: some development servers exit when that closes.
    const child = (this.child = spawn(program!, args, { env, detached: HAS_GROUPS, stdio: 'pipe' }));
    const reaper = spawnReaper(child);
    const keep = (text: string): void => void (this.output = (this.output + text).slice(-TAIL));
    this.unwritten = [child.stdout, child.stderr].map((pipe) => relayOutput(pipe, keep));
    const kill = (): void => killGroup(child);
    process.on('exit', kill);
    this.exited = exitOf(child).then((end) => {
      this.end = end instanceof Error ? `could not be started (${end.message})` : `ended with ${end}`;
      process.off('exit', kill);
      reaper?.kill('SIGKILL');
    });
  }

  /** An error's message: `what` happened, and the last that it printed. */
  account(what: string): string {
    const printed = (this.output + this.unwritten.map((rest) => rest()).join('')).slice(-TAIL).trim();
    return `the server of env.command ${what}${printed && `\n  it printed:\n${printed.replace(/^/gm, '    ')}`}`;
  }

  async stop(): Promise<void> {
    if (this.end !== undefined) return;
    attempt(() => (HAS_GROUPS ? process.kill(-this.child.pid!, 'SIGTERM') : this.child.kill()));
    await killAfter(GRACE_MS, this.child, this.exited);
  }
}

export class AppServer {
  private running?: { readonly process: ServerProcess; readonly url: URL };
  private readonly inOrder = limiter(1);
  private hasAnswered = false;
  private isClosed = false;

  /** Without `url`, the server is told a free port. */
  constructor(
    private readonly command: readonly string[],
    private readonly url: string | null,
    private readonly seconds: number,
  ) {}

  address(): Promise<URL> {
    return this.inOrder(async () => (this.running && this.running.process.end === undefined ? this.running.url : this.start()));
  }

  watch(): () => void {
    const { process } = this.running!;
    return () => {
      if (process.end !== undefined) throw new RecipeError(process.account(process.end));
    };
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.running?.process.stop();
  }

  private async start(): Promise<URL> {
    // A command that has never worked is the recipe's fault. A later failure costs only the episodes that meet it.
    const Failure = this.hasAnswered ? RecipeError : InputError;
    const url = new URL(this.url ?? `http://127.0.0.1:${await freePort()}/`);
    if (await isListening(url)) {
      throw new Failure(`another program already listens at ${url.host}\n  stop it, or leave env.command out to train on it`);
    }
    if (this.isClosed) throw new RecipeError('the server has been stopped');
    const [process, began] = [new ServerProcess(this.command, portOf(url)), performance.now()];
    this.running = { process, url };
    while (!(await isListening(url))) {
      if (process.end !== undefined) throw new Failure(process.account(process.end));
      if (secondsSince(began) > this.seconds) {
        await process.stop();
        const remedy = 'have it listen at $PORT or {port}, give its address as env.url, or raise env.start_timeout';
        throw new Failure(process.account(`did not listen at ${url.host} within ${this.seconds} s\n  ${remedy}`));
      }
      await sleep(POLL_MS);
    }
    this.hasAnswered = true;
    return url;
  }
}
