// The backend as the trainer sees it: each call goes to a `Runtime` in a child process (child.ts), so that browsers and the progress
// display keep moving while the model works. With several workers there is one process for each GPU.
import { fork, type ChildProcess } from 'node:child_process';
import { availableParallelism } from 'node:os';
import once from 'lodash/once.js';
import { watchSilence } from '../../base/deadline.js';
import { InputError, RecipeError } from '../../base/errors.js';
import { BackendLostError, type Backend, type Capacity, type Device, type RuntimeSettings, type Traffic } from './backend.js';
import { capacityOf, chooseDevice, DEVICE_NAMES, type StatedMemory } from './devices.js';
import { withTunedHeap } from './heap.js';

type Method = Exclude<keyof Backend, 'device' | 'description' | 'traffic' | 'peers' | 'capacity'>;

/** A process that is stuck in a driver may not even die. After this long it is left behind. */
const DYING_SECONDS = 30;

/** How ONNX Runtime's pool, CUDA, C++ and V8 say that memory ran out. */
const NO_MEMORY = /failed to allocate|out of memory|ALLOC_FAILED|bad_alloc|allocation failed/i;
const LESS_MEMORY = 'lower policy.train_micro_batch_size, set policy.activation_checkpointing=true and policy.chunking=true, or use LoRA';

export interface ProcessSettings extends StatedMemory {
  readonly device: Device | 'auto';
  readonly threads: number;
  readonly workers: number;
  /** Seconds of silence after which a process that has work is taken for hung. 0: never. */
  readonly timeout: number;
  /** Whether the model is so small that calls to a GPU would cost more than its arithmetic. */
  readonly isTiny?: () => boolean;
}

export interface Request {
  readonly id: number;
  readonly method: Method;
  readonly args: unknown[];
}

export interface Reply {
  readonly id: number;
  readonly traffic?: Traffic;
  readonly peakBytes?: number;
  readonly value?: unknown;
  readonly error?: string;
  readonly exitCode?: number;
}

export class BackendProcess implements Backend {
  device: Device = 'cpu';
  description = '';
  traffic: Traffic = { toDevice: 0, fromDevice: 0 };
  /** The most of a CUDA device's memory that has been seen in use, by any process. */
  peakBytes?: number;
  readonly peers: BackendProcess[] = [];
  private child?: ChildProcess;
  private ended: Promise<void> = Promise.resolve();
  private failure?: Error;
  private requests = 0;
  private readonly pending = new Map<number, { resolve(value: unknown): void; reject(error: Error): void }>();

  constructor(private readonly settings: ProcessSettings) {}

  readonly read = this.remote('read');
  readonly write = this.remote('write');
  readonly put = this.remote('put');
  readonly zero = this.remote('zero');
  readonly copy = this.remote('copy');
  readonly grow = this.remote('grow');
  readonly free = this.remote('free');
  readonly compile = this.remote('compile');
  readonly run = this.remote('run');

  private readonly choose = once(() => chooseDevice(this.settings.device, this.settings));

  async capacity(): Promise<Capacity> {
    const chosen = await this.choose();
    return { ...(await capacityOf(chosen.device, this.settings.workers, this.settings)), ...chosen };
  }

  async start(): Promise<void> {
    const { workers, threads } = this.settings;
    const { device, remark, fault, replays } = await this.choose();
    if (fault) throw new InputError(fault);
    this.description = `${DEVICE_NAMES[device]}${workers > 1 ? `, ${workers} workers` : ''}${remark ? ` (${remark})` : ''}`;
    const share = threads || (workers > 1 ? Math.max(1, Math.floor(availableParallelism() / workers)) : 0);
    for (let index = 1; index < workers; index++) this.peers.push(new BackendProcess(this.settings));
    [this, ...this.peers].forEach((worker, index) => worker.launch({ device, index, replays, threads: share }));
  }

  private launch(settings: RuntimeSettings & { readonly device: Device }): void {
    this.device = settings.device;
    // Its stdout goes to stderr, which leaves stdout to results.
    const child = fork(new URL('child.js', import.meta.url), [JSON.stringify(settings)], {
      serialization: 'advanced',
      stdio: ['ignore', 2, 2, 'ipc'],
      execArgv: [],
      env: withTunedHeap(process.env),
    });
    this.child = child;
    let end: () => void;
    this.ended = new Promise((resolve) => (end = resolve));
    const fail = (cause: string): void => {
      this.failure ??= new BackendLostError(`the backend process ${cause}`);
      for (const request of this.pending.values()) request.reject(this.failure);
      this.pending.clear();
      silence.stop();
      end();
    };
    const silence = watchSilence(1000, (seconds) => {
      const { timeout } = this.settings;
      if (this.pending.size === 0) return silence.reset();
      if (timeout === 0 || seconds <= timeout) return;
      const fix = 'if it is only slow, raise backend.timeout';
      this.failure ??= new BackendLostError(`the backend process gave no answer in ${timeout} s\n  ${fix}`);
      child.kill('SIGKILL');
      if (seconds > timeout + DYING_SECONDS) fail('hung');
    });
    child.on('message', ({ id, traffic, peakBytes, value, error, exitCode }: Reply) => {
      silence.reset();
      if (traffic) [this.traffic, this.peakBytes] = [traffic, peakBytes];
      const request = this.pending.get(id);
      this.pending.delete(id);
      if (error === undefined) request?.resolve(value);
      else if (exitCode === 2) request?.reject(new InputError(error));
      else if (exitCode) request?.reject(new RecipeError(error));
      else request?.reject(new RecipeError(`the backend failed: ${error}${NO_MEMORY.test(error) ? `\n  ${LESS_MEMORY}` : ''}`));
    });
    child.on('error', (error) => fail(`failed: ${error.message}`));
    child.on('exit', (code, signal) => {
      if (signal === 'SIGKILL') fail(`was killed, most likely for want of memory\n  ${LESS_MEMORY}`);
      else fail(`ended with ${signal ?? `exit code ${code}`}`);
    });
  }

  async dispose(): Promise<void> {
    this.failure ??= new RecipeError('the backend process was stopped');
    // It may be deep in a graph, where it handles no gentler signal.
    this.child?.kill('SIGKILL');
    await Promise.all([this.ended, ...this.peers.map((peer) => peer.dispose())]);
  }

  private remote<Name extends Method>(method: Name): Backend[Name] {
    const send = (...args: unknown[]): Promise<unknown> =>
      new Promise((resolve, reject) => {
        if (this.failure || !this.child) throw this.failure ?? new Error('the backend has not been started');
        const id = this.requests++;
        this.pending.set(id, { resolve, reject });
        // Sending fails only when the child is gone, and then `exit` gives the reason.
        this.child.send({ id, method, args } satisfies Request, () => undefined);
      });
    return send as Backend[Name];
  }
}
