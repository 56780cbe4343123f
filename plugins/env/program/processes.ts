// Starts the processes of a user's program, without the user's own access to OpenAI, and sees to it that none of them is left behind.
import { spawn, type ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import type { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { abridge, withoutSecrets } from 'recipe-rl/experimental';
import { exitOf, HAS_GROUPS, killGroup } from 'recipe-rl/plugins/shared/child-process.js';
import { killMarked, MARK } from 'recipe-rl/plugins/shared/marked-processes.js';

/** In characters: how much of the end of each stream is kept. */
export const KEPT_OUTPUT = 2 ** 20;
const SHOWN = { searched: 20_000, lines: 8, width: 300 };

/** What a program is told of the endpoint. The second name of the address is LangChain's and LiteLLM's. */
export function accessVariables(url: string, key: string): Record<string, string> {
  return { OPENAI_BASE_URL: url, OPENAI_API_BASE: url, OPENAI_API_KEY: key };
}

function inheritedVariables(): NodeJS.ProcessEnv {
  const { OPENAI_API_KEY: key, NO_PROXY, no_proxy } = process.env;
  const isOpenAis = ([name, value]: [string, string?]): boolean => /^(AZURE_)?OPENAI_/i.test(name) || (value === key && key!.length >= 16);
  const listed = no_proxy || NO_PROXY;
  const direct = listed === '*' ? listed : [listed, '127.0.0.1'].filter(Boolean).join(',');
  const kept = Object.fromEntries(Object.entries(process.env).filter((entry) => !isOpenAis(entry)));
  // OpenAI's Agents SDK would upload each episode.
  return { ...kept, NO_PROXY: direct, no_proxy: direct, OPENAI_AGENTS_DISABLE_TRACING: '1' };
}

/** The last lines of a log, for a message. Node puts an error's text before its stack and its fields, which would crowd it out. */
export function endOf(log: string): string[] {
  const all = withoutSecrets(log.slice(-SHOWN.searched)).split(/\r?\n/);
  const lines = all.filter((line) => !/^(\s+at .*|Node\.js v.*|[\s^~]*)$/.test(line));
  const error = lines.findLastIndex((line) => /^\w*Error\b/.test(line));
  const start = Math.max(0, Math.min(lines.length - SHOWN.lines, error < 0 ? Infinity : error));
  return lines.slice(start, start + SHOWN.lines).map((line) => abridge(line, SHOWN.width));
}

class Tail {
  text = '';

  constructor(pipe: Readable | null | undefined) {
    pipe?.setEncoding('utf8').on('data', (more: string) => (this.text = (this.text + more).slice(-KEPT_OUTPUT)));
  }
}

/** One process, with all that it starts. */
export class Program {
  readonly stdout: Tail;
  readonly stderr: Tail;
  /** Once it has ended, and all that it started is killed: its signal or exit code, or why it did not start. */
  readonly exited: Promise<string>;

  constructor(
    readonly child: ChildProcess,
    readonly mark: string,
  ) {
    [this.stdout, this.stderr] = [new Tail(child.stdout), new Tail(child.stderr)];
    // It need not read its input.
    child.stdin?.on('error', () => undefined);
    const swept = new Promise((resolve) => child.once('exit', () => resolve(killMarked(mark))));
    this.exited =
      child.pid === undefined
        ? once(child, 'error').then(([error]) => `a failure to start: ${(error as Error).message}`)
        : Promise.all([exitOf(child), swept]).then(([end]) => String(end));
  }

  get isRunning(): boolean {
    return this.child.pid !== undefined && this.child.exitCode === null && this.child.signalCode === null;
  }

  async kill(): Promise<void> {
    if (this.isRunning) killGroup(this.child);
    await this.exited;
  }
}

export class Processes {
  private readonly mark = `${randomBytes(8).toString('hex')}/`;
  private readonly live = new Set<Program>();
  private readonly reaper = spawn(process.execPath, [fileURLToPath(new URL('reaper.js', import.meta.url)), this.mark], {
    ...{ stdio: ['pipe', 'ignore', 'ignore'], env: {}, detached: true, windowsHide: true },
  });
  private readonly reaped = new Promise((resolve) => this.reaper.once('exit', resolve).once('error', resolve));
  private count = 0;
  private isClosed = false;

  constructor() {
    this.reaper.stdin!.on('error', () => undefined);
  }

  /** `pipes` counts the standard streams too. */
  start([file, ...words]: readonly string[], variables: Readonly<Record<string, string>>, pipes = 3): Program {
    if (this.isClosed) throw new Error('the env has been stopped');
    const mark = `${this.mark}${this.count++}/`;
    const env = { ...inheritedVariables(), ...variables, [MARK]: mark };
    const program = new Program(spawn(file!, words, { env, stdio: Array(pipes).fill('pipe'), detached: HAS_GROUPS }), mark);
    const tell = (sign: '+' | '-'): unknown => program.child.pid && this.reaper.stdin!.write(`${sign}${program.child.pid}\n`);
    tell('+');
    this.live.add(program);
    void program.exited.then(() => this.live.delete(program) && tell('-'));
    return program;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.live].map((program) => program.kill()));
    this.reaper.stdin!.end();
    await this.reaped;
  }
}
