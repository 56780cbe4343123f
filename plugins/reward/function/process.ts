// A reward function runs in a process of its own, since only a process can be stopped whatever it does: in a loop, in `execSync`, or
// in native code. One process takes all calls, so the module's state is kept for as long as nothing goes wrong.
import { fork, type ChildProcess } from 'node:child_process';
import { readFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { InputError, RecipeError, type Score } from 'recipe-rl';
import { noteSecretValue, typedDirectory, watchSilence } from 'recipe-rl/experimental';
import { exitOf, HAS_GROUPS, killAfter, killGroup, relayOutput } from 'recipe-rl/plugins/shared/child-process.js';
import type { FunctionOptions } from 'recipe-rl/schemas';
import { HEARTBEAT_MS, type Packed, type Report, type Request } from './messages.js';
import { sharedNodeOptions } from './node-options.js';

/** A module may load a model of its own. */
const LOAD_SECONDS = 600;
/** On a busy machine a process may be silent for this long without being blocked. */
const SLACK_SECONDS = 1;
const EXIT_MS = 2000;

interface Call {
  readonly packed: Packed;
  /** It was under way with others when their process was lost, so it is made again with no other beside it. */
  readonly alone?: boolean;
  resolve(score: Score): void;
  reject(error: unknown): void;
}

/** One process, from its start to its exit. */
interface Worker {
  readonly child: ChildProcess;
  readonly exited: Promise<void>;
  readonly open: Map<number, Call>;
  /** Calls that ran out of time and have not ended. They still count towards `concurrency`. */
  readonly overdue: Set<number>;
  isReady: boolean;
}

export class FunctionProcess {
  private readonly waiting: Call[] = [];
  private worker: Worker | undefined;
  private source: string | undefined;
  private calls = 0;
  private disposed = false;

  constructor(
    private readonly options: FunctionOptions,
    private readonly key: string,
    private readonly warn: (topic: string, message: string) => void,
  ) {}

  /** Resolves once the module is loaded. */
  async start(): Promise<void> {
    const { file, timeout } = this.options;
    const source = readFileSync(file, 'utf8');
    if ((this.source ??= source) !== source) throw new InputError(`${file} has changed during the run, and must be loaded again`);
    const settings = JSON.stringify({ ...this.options, key: this.key, parent: process.pid, cwd: process.cwd() });
    const child = fork(new URL('child.js', import.meta.url), [settings], {
      // Node finds what `--import` names from here. The child then goes to the run's directory.
      cwd: typedDirectory(),
      serialization: 'advanced',
      stdio: ['ignore', 'pipe', 'pipe', 'ipc'],
      execArgv: sharedNodeOptions(process.execArgv),
      detached: HAS_GROUPS,
    });
    for (const name of ['stdout', 'stderr'] as const) {
      relayOutput((child[name] as Socket).unref(), (text) => process[name].write(text));
    }
    return new Promise((resolve, reject) => {
      let [isLoaded, blocked] = [false, undefined as string | undefined];
      const silence = watchSilence(HEARTBEAT_MS, (seconds) => {
        const limit = isLoaded ? timeout : Math.max(timeout, LOAD_SECONDS);
        if (seconds <= limit + SLACK_SECONDS) return;
        blocked = `did not answer within ${limit} s`;
        killGroup(child);
      });
      child.once('exit', () => {
        silence.stop();
        worker.isReady = false;
      });
      const exited = exitOf(child).then((end) => {
        const how = blocked ?? (typeof end === 'string' ? `ended its process with ${end}` : `could not be run: ${end.message}`);
        silence.stop();
        this.worker = undefined;
        if (isLoaded) this.lost(worker, `${file} ${how}`);
        else reject(new InputError(`${this.key}.file ${file} cannot be loaded: it ${how}`));
      });
      const worker: Worker = (this.worker = { child, exited, open: new Map(), overdue: new Set(), isReady: false });
      child.on('message', (report: Report) => {
        silence.reset();
        if (report.type === 'refused') {
          reject(new InputError(report.error));
          return killGroup(child);
        }
        if (report.type === 'loaded') {
          // A program that the function starts writes to the pipes directly.
          report.secrets.forEach(noteSecretValue);
          [isLoaded, worker.isReady] = [true, child.connected];
          resolve();
        }
        if (this.worker === worker) this.receive(worker, report);
      });
    });
  }

  call(packed: Packed): Promise<Score> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ packed, resolve, reject });
      this.dispatch();
    });
  }

  async dispose(): Promise<void> {
    this.disposed = true;
    this.dispatch();
    if (!this.worker) return;
    const { child, exited, open } = this.worker;
    child.ref();
    if (child.connected) child.disconnect();
    await killAfter(open.size > 0 ? 0 : EXIT_MS, child, exited);
  }

  private receive({ open, overdue }: Worker, report: Report): void {
    const { file, timeout } = this.options;
    if (report.type === 'stray') this.warn('stray', `${file} raised an error that nothing caught, and the run goes on: ${report.error}`);
    if (report.type === 'late' || report.type === 'ended') {
      const call = open.get(report.id);
      open.delete(report.id);
      overdue[report.type === 'late' ? 'add' : 'delete'](report.id);
      if (report.type === 'late') call?.reject(new RecipeError(`${file} did not answer within ${timeout} s`));
      else if (report.score) call?.resolve(report.score);
      else call?.reject(new RecipeError(report.error));
    }
    this.dispatch();
  }

  /** Only a call that had the process to itself is blamed for its end. */
  private lost({ open, overdue }: Worker, finding: string): void {
    const calls = [...open.values()];
    if (calls.length === 1 && overdue.size === 0) calls[0]!.reject(new RecipeError(finding));
    else this.waiting.unshift(...calls.map((call) => ({ ...call, alone: true })));
    const cause = calls.length === 0 && overdue.size > 0 ? `${this.options.file} has calls that do not end` : finding;
    if (!this.disposed) this.warn('restart', `${cause}\n  it is loaded again in a new process, without the state that it kept`);
    this.dispatch();
  }

  private dispatch(): void {
    const { worker, waiting } = this;
    const refuseAll = (error: unknown): void => waiting.splice(0).forEach((call) => call.reject(error));
    if (this.disposed) return refuseAll(new RecipeError('the reward has been stopped'));
    if (!worker) return void (waiting.length > 0 && this.start().catch(refuseAll));
    if (!worker.isReady) return;
    const { child, open, overdue } = worker;
    const { concurrency } = this.options;
    // Calls that never end would in time take every place.
    const isClogged = 2 * overdue.size >= concurrency;
    const hasRoom = (call: Call): boolean =>
      open.size === 0 || (open.size + overdue.size < concurrency && !call.alone && !open.values().next().value!.alone);
    while (!isClogged && waiting[0] && hasRoom(waiting[0])) this.send(worker, waiting.shift()!);
    // An idle process does not keep this one alive.
    for (const handle of [child, child.channel]) handle?.[open.size + waiting.length > 0 ? 'ref' : 'unref']();
    if (isClogged && open.size === 0 && waiting.length > 0) {
      worker.isReady = false;
      killGroup(child);
    }
  }

  private send({ child, open }: Worker, call: Call): void {
    try {
      const id = this.calls++;
      // Sending fails later only when the process is gone, and then its exit gives the reason.
      child.send({ id, packed: call.packed } satisfies Request, () => undefined);
      open.set(id, call);
    } catch (error) {
      call.reject(error);
    }
  }
}
