// How a run is stopped from outside: by a signal, by its time limit, or by a plugin's stray error. Each becomes the abort of one signal,
// after which the run saves and cleans up. watchdog.ts deals with a main thread that is blocked.
import { executionAsyncResource } from 'node:async_hooks';
import { constants } from 'node:os';
import { resolve } from 'node:path';
import { Worker } from 'node:worker_threads';
import { LONGEST_TIMER, secondsSince, untilAborted, withDeadline } from '../base/deadline.js';
import { printable } from '../base/display.js';
import { messageOf, RecipeError } from '../base/errors.js';
import { withoutSecrets } from '../base/secrets.js';
import type { Probe, Signal, Termination, ToWatchdog, WatchdogOptions } from './watchdog.js';

const SIGNALS: readonly Signal[] = ['SIGINT', 'SIGTERM', 'SIGHUP'];
/** Milliseconds within which a second Ctrl-C is the first again: npm passes on the one that the terminal has already sent. */
const ECHO = 500;

/** The run was told to stop, and nothing is wrong with it. */
export class Interrupted extends RecipeError {
  constructor(
    message: string,
    override readonly exitCode: number,
  ) {
    super(message);
  }
}

/** A plugin's code failed outside any call that the run was waiting for. As the reason of an abort, it makes the run `failed`. */
export class Crashed extends RecipeError {}

/** Work that would wait for ever for code that the watchdog terminates. */
const pending = new Set<{ readonly number: number; isDroppable(): boolean; reject(reason: unknown): void }>();
let begun = 0;
/** The global through which the watchdog reaches a blocked main thread. */
const PROBE = Symbol.for('recipe.watchdog');

/**
 * Settles as `work` does, unless the watchdog terminates code meanwhile, which happens only under `interruptible`.
 * While `isDroppable` says that this would lose finished steps, the code is given longer.
 */
export async function untilTerminated<T>(work: Promise<T>, isDroppable = (): boolean => false): Promise<T> {
  const entry = { number: ++begun, isDroppable, reject: (_reason: unknown): void => {} };
  pending.add(entry);
  try {
    return await Promise.race([work, new Promise<never>((_, reject) => (entry.reject = reject))]);
  } finally {
    pending.delete(entry);
  }
}

let watchdog: Worker | undefined;

/** Names the run folder that is being written, for a watchdog that has to kill the process. */
export function watchFolder(dir: string): void {
  watchdog?.postMessage({ dir: resolve(dir) } satisfies ToWatchdog);
}

function startWatchdog(onTerminated: (termination: Termination) => void): Worker {
  const probe: Probe = {
    pendingWork: () => ({ begun, isDroppable: [...pending].every(({ isDroppable }) => isDroppable()) }),
    leaveAsyncContexts,
  };
  Reflect.set(globalThis, PROBE, probe);
  const workerData: WatchdogOptions = { signals: SIGNALS, echo: ECHO, probe: PROBE.description! };
  const thread = new Worker(new URL('watchdog.js', import.meta.url), { workerData, execArgv: [] });
  thread.on('message', (message: Termination | 'ping') => {
    if (message === 'ping') thread.postMessage('pong' satisfies ToWatchdog);
    else onTerminated(message);
  });
  // Without it, signals still reach a main thread that is not blocked.
  thread.on('error', () => undefined).unref();
  return thread;
}

function describe(error: unknown): string {
  const place = error instanceof Error ? /^ +at (?!.*node:).*/m.exec(error.stack ?? '')?.[0].trim() : undefined;
  return `${messageOf(error)}${place ? `\n  ${place}` : ''}`;
}

/**
 * For a command: turns the process's signals into an abort of `work`, and exits once `work` has saved and cleaned up.
 * A second Ctrl-C exits at once, and the plugins' exit handlers kill what is left.
 * What else would end the process also aborts `work`: an uncaught error, `process.exit`, and a promise that nothing is left to settle.
 */
export async function interruptible<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  const { signal } = controller;
  const { exit: realExit } = process;
  let first: number | undefined;
  const say = (text: string): boolean => process.stderr.write(`${printable(withoutSecrets(text))}\n`);
  // An explicit exit, because a download that was under way would keep the process alive.
  const exit = (): never => {
    say(signal.reason.message);
    return realExit(signal.reason.exitCode);
  };
  const stop = (name: Signal): void => controller.abort(new Interrupted(`interrupted by ${name}`, 128 + constants.signals[name]));
  const interrupt = (name: Signal): void => {
    if (name === 'SIGINT' && performance.now() - (first ?? Infinity) > ECHO) exit();
    first ??= performance.now();
    stop(name);
  };
  const crash = (error: unknown): void => {
    controller.abort(new Crashed(`an error was raised that nothing caught: ${describe(error)}\n  catch it where it is raised`));
  };
  const drained = (): void => {
    if (signal.aborted) exit();
    controller.abort(new Crashed('the run is waiting for a promise that nothing is left to settle\n  look for it in your plugins'));
    // Only a loop that has had more to do says again that it is empty.
    setImmediate(() => undefined);
  };
  const listeners = [
    ...SIGNALS.map((name) => [name, interrupt] as const),
    ...([['uncaughtException', crash], ['unhandledRejection', crash], ['beforeExit', drained]] as const),
  ];

  for (const [event, listener] of listeners) process.on(event, listener);
  process.exit = (code) => {
    const call = new Error(`process.exit(${code ?? ''}) was called during the run`);
    Error.captureStackTrace(call, process.exit);
    controller.abort(new Crashed(`${describe(call)}\n  throw an error instead`));
    throw signal.reason;
  };
  watchdog = startWatchdog(({ name, place, begun: before }) => {
    stop(name);
    say(`warning: code that did not return was broken off${place ? `, ${place}` : ''}`);
    // The signal may have been handled first, and the saving that it began is sound.
    for (const { number, reject } of pending) if (number <= before) reject(signal.reason);
  });
  try {
    const result = await work(signal);
    if (signal.reason instanceof Crashed) say(`warning: ${signal.reason.message}`);
    return result;
  } catch (error) {
    if (signal.aborted) exit();
    throw error;
  } finally {
    watchdog.postMessage('stop' satisfies ToWatchdog);
    watchdog = undefined;
    process.exit = realExit;
    for (const [event, listener] of listeners) process.off(event, listener);
  }
}

/**
 * Code that the inspector terminates runs no `finally` block, not even Node's own around a timer, a tick or an immediate. Node then
 * finds its stack of async contexts corrupted, and aborts. So their work is done beforehand, while that code is interrupted.
 * Throws if this version of Node offers no way to do it.
 */
function leaveAsyncContexts(): void {
  const resource = executionAsyncResource();
  // Node goes back to an immediate that did not return, and cannot step over one that is marked as run.
  if ('_onImmediate' in resource) Object.assign(resource, { _destroyed: false, _onImmediate: () => undefined });
  // Node leaves all contexts once an uncaught error has been handled. The capture keeps this one from the listeners.
  process.setUncaughtExceptionCaptureCallback(null);
  process.setUncaughtExceptionCaptureCallback(() => undefined);
  try {
    (process as unknown as { _fatalException(error: Error): void })._fatalException(new Error('code that did not return is broken off'));
  } finally {
    process.setUncaughtExceptionCaptureCallback(null);
  }
}

/** As `timeout` exits. */
const EXIT_CODE = 124;

/** `checkpointing.checkpoint_must_save_by`, counted from now. */
export class TimeLimit {
  private readonly controller = new AbortController();
  private readonly start = performance.now();
  private readonly seconds: number = Infinity;
  private readonly timer: NodeJS.Timeout | undefined;
  readonly signal = this.controller.signal;

  /** `limit` is `DD:HH:MM:SS`. */
  constructor(private readonly limit: string | null) {
    if (limit === null) return;
    const [days, hours, minutes, seconds] = limit.split(':').map(Number) as [number, number, number, number];
    this.seconds = ((days * 24 + hours) * 60 + minutes) * 60 + seconds;
    if (this.seconds * 1000 <= LONGEST_TIMER) this.timer = setTimeout(() => this.expire(), this.seconds * 1000).unref();
  }

  /** Aborts now if work of that length would pass the limit. */
  expect(seconds: number): void {
    if (secondsSince(this.start) + seconds >= this.seconds) this.expire();
  }

  cancel(): void {
    clearTimeout(this.timer);
  }

  private expire(): void {
    this.controller.abort(new Interrupted(`stopped by the time limit: checkpointing.checkpoint_must_save_by is ${this.limit}`, EXIT_CODE));
  }
}

/** How long plugins get to stop, in milliseconds. What is left then is killed by their exit handlers. */
const GRACE = 15_000;

/** Gives what the plugins threw. It waits for as long as they take, until `signal` aborts. */
export async function disposeInTime(graph: { dispose(): Promise<unknown[]> }, signal: AbortSignal): Promise<unknown[]> {
  const disposing = untilTerminated(graph.dispose(), () => true).catch((error: unknown) => [error]);
  return untilAborted(signal, () => disposing)
    .catch(() => withDeadline(disposing, GRACE, 'it'))
    .catch(() => [`it took more than ${GRACE / 1000} s`]);
}
