// A Python program as a child process, called by lines of JSON on its standard input and output. python/recipe_bridge.py is the other end.
import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { delimiter, join, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError, messageOf, RecipeError } from 'recipe-rl';
import { Deadlines, isJsonObject, packageRoot, tryParseJson, withDeadline, withoutSecrets } from 'recipe-rl/experimental';
import { exitOf, HAS_GROUPS, killAfter, relayOutput } from '../child-process.js';

/** The interpreter to run: the plugin's option, else `RECIPE_PYTHON`, else the one on PATH. A path is made absolute. */
export function interpreter(option: string | null): string {
  const chosen = option ?? (process.env.RECIPE_PYTHON || (process.platform === 'win32' ? 'python' : 'python3'));
  return /[\\/]/.test(chosen) ? resolve(chosen) : chosen;
}

export function choosePython(key = 'env.python'): string {
  return `set ${key} or RECIPE_PYTHON to the interpreter`;
}

const VERSION = 1;
/** How much of the process's output is kept, for the message when it fails. */
const TAIL_CHARACTERS = 4000;
const DEFAULT_GRACE_SECONDS = 5;

export const PYTHON_DIR: string = join(packageRoot, 'python');

export interface Program {
  /** What messages call it. */
  readonly name: string;
  readonly python: string;
  /** The option that chose `python`. Default: `env.python`. */
  readonly pythonKey?: string;
  readonly script: string;
  readonly cwd?: string;
  /** How long it may take to clean up before it is killed. */
  readonly graceSeconds?: number;
}

/** What Python may call while it answers one call. */
export type Callbacks = Readonly<Record<string, (params: never) => unknown>>;

interface Message {
  readonly recipe_bridge?: number;
  readonly id: number;
  readonly method?: string;
  readonly within?: number;
  readonly params?: unknown;
  readonly result?: unknown;
  readonly error?: { readonly message: string; readonly traceback?: string; readonly input?: boolean };
}

interface Pending {
  readonly method: string;
  readonly callbacks: Callbacks;
  resolve(result: unknown): void;
  reject(error: Error): void;
}

const indented = (text: string): string => text.trimEnd().replace(/^/gm, '  ');

/** One run of a Python program that speaks the protocol of docs/environments/python.md. */
export class PythonProcess {
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly pending = new Map<number, Pending>();
  private readonly exited: Promise<void>;
  private readonly deadlines = new Deadlines();
  private readonly unfinishedLine: () => string;
  private nextId = 1;
  private greeted = false;
  private tail = '';
  private failure?: Error;

  constructor(private readonly program: Program) {
    const { name, python, script, cwd, graceSeconds = DEFAULT_GRACE_SECONDS } = program;
    const PYTHONPATH = [PYTHON_DIR, process.env.PYTHONPATH].filter(Boolean).join(delimiter);
    const env = { ...process.env, PYTHONPATH, PYTHONUTF8: '1', RECIPE_BRIDGE_GRACE: String(graceSeconds) };
    this.child = spawn(python, ['-u', script], { cwd, env, detached: HAS_GROUPS });
    this.child.stdin.on('error', () => undefined);
    this.unfinishedLine = relayOutput(this.child.stderr, (text) => this.keep(text));
    createInterface({ input: this.child.stdout }).on('line', (line) => this.receive(line));
    this.exited = exitOf(this.child).then((end) => {
      this.child.stdout.destroy();
      this.child.stderr.destroy();
      if (typeof end === 'string') this.fail(new RecipeError(`${name}: Python ended with ${end}${this.lastOutput()}`));
      else this.fail(new InputError(`${name} cannot run ${python}: ${end.message}\n  ${choosePython(program.pythonKey)}`));
    });
  }

  get alive(): boolean {
    return this.failure === undefined;
  }

  /** A call that outlasts `seconds`, counted from the last answer to any call, ends the process, since its state is then unknown. */
  async call<T>(method: string, params: object, seconds: number, callbacks: Callbacks = {}): Promise<T> {
    if (this.failure) throw this.failure;
    const id = this.nextId++;
    const cancel = this.deadlines.start(seconds * 1000, () => void this.giveUp(id, method, seconds));
    try {
      return await new Promise<T>((resolve, reject) => {
        this.pending.set(id, { method, callbacks, resolve, reject });
        this.send({ id, method, params });
      });
    } finally {
      cancel();
      this.pending.delete(id);
    }
  }

  /** Lets it clean up, then ends it and its children. Calls under way reject. */
  async stop(): Promise<void> {
    this.fail(new RecipeError(`${this.program.name} has been stopped`));
    this.child.stdin.end();
    await killAfter((this.program.graceSeconds ?? DEFAULT_GRACE_SECONDS) * 1000, this.child, this.exited);
  }

  private async giveUp(id: number, method: string, seconds: number): Promise<void> {
    const late = this.pending.get(id);
    this.pending.delete(id);
    if (this.greeted && HAS_GROUPS) {
      // It answers this signal with the stack of each thread.
      this.child.kill('SIGUSR1');
      await withDeadline(once(this.child.stderr, 'data'), 2000, 'it').catch(() => {});
      await sleep(200);
    }
    const error = new RecipeError(`${this.program.name}: ${method} did not answer within ${seconds} s${this.lastOutput()}`);
    this.fail(error);
    late?.reject(error);
    await this.stop();
  }

  private receive(line: string): void {
    const parsed = tryParseJson(line);
    const message = isJsonObject(parsed) ? (parsed as unknown as Message) : undefined;
    if (!this.greeted && message?.recipe_bridge !== undefined) return this.greet(message.recipe_bridge);
    if (!this.greeted || !message) return this.keep(line && `${withoutSecrets(line)}\n`);
    if (message.method !== undefined) return void this.answer(message, message.method);
    this.deadlines.answered();
    const pending = this.pending.get(message.id);
    if (!message.error) return pending?.resolve(message.result);
    const { message: text, traceback, input } = message.error;
    const { name } = this.program;
    if (input) return pending?.reject(new InputError(`${name}: ${text}`));
    pending?.reject(new RecipeError(`${name}: ${pending.method} raised ${text}${traceback ? `\n${indented(traceback)}` : ''}`));
  }

  private greet(version: number): void {
    this.greeted = true;
    if (version === VERSION) return;
    this.fail(new InputError(`${this.program.name} speaks version ${version} of the bridge's protocol, not ${VERSION}\n  update recipe`));
    void this.stop();
  }

  private async answer({ id, within, params }: Message, method: string): Promise<void> {
    try {
      const callbacks = this.pending.get(within ?? 0)?.callbacks ?? {};
      if (!Object.hasOwn(callbacks, method)) throw new Error(`the host offers no ${method} during this call`);
      this.send({ id, result: (await callbacks[method]!(params as never)) ?? null });
    } catch (error) {
      this.send({ id, error: { message: messageOf(error) } });
    }
  }

  private send(message: object): void {
    if (this.alive) this.child.stdin.write(`${JSON.stringify(message)}\n`);
  }

  /** `text` has its secrets hidden already, since the tail may begin within one. */
  private keep(text: string): void {
    this.tail = (this.tail + text).slice(-TAIL_CHARACTERS);
    if (process.env.RECIPE_PYTHON_OUTPUT) process.stderr.write(text);
  }

  private lastOutput(): string {
    const tail = (this.tail + this.unfinishedLine()).slice(-TAIL_CHARACTERS);
    return tail.trim() === '' ? '' : `; its last output:\n${indented(tail)}`;
  }

  private fail(error: Error): void {
    this.failure ??= error;
    for (const { reject } of this.pending.values()) reject(this.failure);
  }
}
