// A thread that lets a signal end a command whose main thread is blocked, as by an endless loop in a plugin. Node gives signals only
// to the main thread, so this one asks libuv for them. If the main thread then does not answer, the inspector terminates what it is
// running, after which it can save and exit as usual. A blocking system call cannot be terminated, and the process is killed.
import { readFileSync, writeSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import koffi from 'koffi';
import { namesIn } from '../base/disk.js';
import { attempt } from '../base/errors.js';
import { writeJson } from '../base/files.js';

export type Signal = 'SIGINT' | 'SIGTERM' | 'SIGHUP';
export type ToWatchdog = 'pong' | 'stop' | { readonly dir: string };

export interface WatchdogOptions {
  readonly signals: readonly Signal[];
  /** Milliseconds within which a second Ctrl-C is the first again. */
  readonly echo: number;
  /** The key of the global symbol that holds the `Probe`. */
  readonly probe: string;
}

export interface PendingWork {
  /** The calls of `untilTerminated` so far. */
  readonly begun: number;
  /** The work under way can be dropped at no loss. */
  readonly isDroppable: boolean;
}

export interface Probe {
  pendingWork(): PendingWork;
  leaveAsyncContexts(): void;
}

export interface Termination extends Pick<PendingWork, 'begun'> {
  readonly name: Signal;
  /** A line of a stack trace. */
  readonly place?: string;
}

const POLL_MS = 100;
/** Polls for which the main thread may stay blocked: after a second Ctrl-C, in a project's code that can be dropped, and otherwise. */
const MOST_POLLS = { repeated: 10, plugin: 20, other: 200 };
const [UV_SIGNAL, UV_RUN_NOWAIT] = [16, 2];
const OWN_CODE = new URL('../../', import.meta.url).href;

const { signals, echo, probe } = workerData as WatchdogOptions;
const PROBE = `globalThis[Symbol.for(${JSON.stringify(probe)})]`;
const port = parentPort!;
let first: { readonly name: Signal; readonly at: number } | undefined;
let [isRepeated, isAnswered, isOver] = [false, true, false];
let dir: string | undefined;

/** Gives the functions that deliver the signals which have come, and that stop listening. The memory is never freed. */
function listen(onSignal: (name: Signal) => void): { poll(): void; stop(): void } {
  const uv = koffi.load(null);
  const loop: unknown = uv.func('void *uv_loop_new()')();
  const callback = koffi.register(
    (_: unknown, number: number) => onSignal(signals.find((name) => constants.signals[name] === number)!),
    koffi.pointer(koffi.proto('void OnSignal(void *, int)')),
  );
  const [run, stop] = [uv.func('int uv_run(void *, int)'), uv.func('int uv_signal_stop(void *)')];
  const handles = signals.map((name): unknown => {
    const handle: unknown = koffi.alloc('uint8_t', Number(uv.func('size_t uv_handle_size(int)')(UV_SIGNAL)));
    uv.func('int uv_signal_init(void *, void *)')(loop, handle);
    uv.func('int uv_signal_start(void *, void *, int)')(handle, callback, constants.signals[name]);
    return handle;
  });
  return { poll: () => run(loop, UV_RUN_NOWAIT), stop: () => handles.forEach((handle) => stop(handle)) };
}

/** The inspector interrupts JavaScript, but waits for a system call to return. */
async function inspectMain<T>(method: string, params?: object): Promise<T> {
  const { Session } = await import('node:inspector/promises');
  const session = new Session();
  session.connectToMainThread();
  try {
    return (await session.post(method, params)) as T;
  } finally {
    session.disconnect();
  }
}

/** `place` is the innermost frame of its stack that is neither ours, Node's nor a package's. */
async function mainState(): Promise<PendingWork & Pick<Termination, 'place'>> {
  const expression = `[new Error().stack, ${PROBE}.pendingWork()]`;
  type Reply = { result: { value: [string, PendingWork] } };
  const { result } = await inspectMain<Reply>('Runtime.evaluate', { expression, returnByValue: true });
  const [stack, pendingWork] = result.value;
  const isPlugins = (line: string): boolean => /[\\/].*:\d+:\d+/.test(line) && !/node:|node_modules/.test(line) && !line.includes(OWN_CODE);
  return { place: stack.split('\n').find(isPlugins)?.trim(), ...pendingWork };
}

const unsaved = (name: Signal, when: string): string =>
  `interrupted by ${name} while ${when}, so the steps since the last checkpoint are not saved`;

/** For a main thread that may never write the summary again. If it does, it replaces this one. */
function markInterrupted(error: string): void {
  // The run may have no summary yet.
  attempt(() => {
    const summary = JSON.parse(readFileSync(join(dir!, 'summary.json'), 'utf8')) as { readonly status: string };
    if (summary.status === 'running') writeJson(join(dir!, 'summary.json'), { ...summary, status: 'interrupted', error });
  });
}

/** No exit handler will run. The backend and browsers end with the process. */
function kill(error: string): void {
  try {
    markInterrupted(error);
    writeSync(2, `${error}\n`);
  } finally {
    process.kill(process.pid, 'SIGKILL');
  }
}

async function terminate(name: Signal): Promise<void> {
  const error = unsaved(name, 'in code that did not return');
  markInterrupted(error);
  const left = await inspectMain<{ exceptionDetails?: object }>('Runtime.evaluate', { expression: `${PROBE}.leaveAsyncContexts()` });
  if (left.exceptionDetails) kill(error);
  await inspectMain('Runtime.terminateExecution');
}

/** Flushing a large checkpoint is a long system call too. */
const isSaving = (): boolean => dir !== undefined && namesIn(join(dir, 'checkpoints')).some((name) => name.startsWith('.partial'));

const listener = listen((name) => {
  first ??= { name, at: performance.now() };
  isRepeated ||= name === 'SIGINT' && performance.now() - first.at > echo;
});
port.on('message', (message: ToWatchdog) => {
  if (message === 'pong') isAnswered = true;
  else if (message !== 'stop') dir = message.dir;
  else {
    isOver = true;
    listener.stop();
  }
});

/** The functions that have been terminated. Each episode of a rollout batch may go on to enter the same one. */
const terminated = new Set<string | undefined>();
let polls = { script: 0, system: 0 };
let isInspecting = false;

async function examine(name: Signal): Promise<void> {
  isInspecting = true;
  const { place, isDroppable, begun } = await mainState();
  const culprit = place?.replace(/:\d+:\d+/, '');
  const isKnown = place !== undefined && terminated.has(culprit);
  const most = isKnown ? 1 : isRepeated ? MOST_POLLS.repeated : place && isDroppable ? MOST_POLLS.plugin : MOST_POLLS.other;
  polls.system = 0;
  if (!isAnswered && ++polls.script > most) {
    await terminate(name);
    if (!isKnown) port.postMessage({ name, place, begun } satisfies Termination);
    terminated.add(culprit);
    polls.script = 0;
  }
  isInspecting = false;
}

while (!isOver) {
  await sleep(POLL_MS);
  listener.poll();
  if (!first) continue;
  if (isAnswered) {
    [isAnswered, polls] = [false, { script: 0, system: 0 }];
    port.postMessage('ping');
  } else if (!isInspecting) {
    // If the inspector fails, the main thread counts as blocked in a system call.
    examine(first.name).catch(() => undefined);
  } else if (++polls.system > (isRepeated ? MOST_POLLS.repeated : MOST_POLLS.other) && (isRepeated || !isSaving())) {
    kill(unsaved(first.name, 'blocked in a system call'));
  }
}
port.close();
