// BullMQ's queues: `Dispatcher` adds jobs and awaits their results, and `consume` takes them.
import { setTimeout as sleep } from 'node:timers/promises';
import { DelayedError, Queue, QueueEvents, UnrecoverableError, WaitingError, Worker } from 'bullmq';
import type { Redis } from 'ioredis';
import { CheckError, InputError, messageOf, RecipeError } from 'recipe-rl';
import { inBatches } from './blob-store.js';
import { HEARTBEAT_MS, newId, onHeartbeat } from './heartbeat.js';
import { checked, errorFrom, Malformed, type Job, type JobResult } from './messages.js';
import { briefly, PREFIX } from './redis.js';

const ATTEMPTS = 3;
/** Seconds for which the server keeps a job that its sender never came back for. */
const KEPT = { age: 24 * 3600 };

interface Pending {
  readonly queue: string;
  readonly job: Job;
  /** Earlier results that could not be counted. */
  readonly discarded: number;
  /** It should be on the server by now. */
  added: boolean;
  resolve(result: JobResult): void;
  reject(error: unknown): void;
}

/**
 * Adds jobs and waits for their results. BullMQ hands them out, retries them and takes them back from workers that have died.
 * A job is pending until its first valid result, so no second one can count.
 */
export class Dispatcher {
  private readonly queues = new Map<string, { queue: Queue; events: QueueEvents }>();
  private readonly pending = new Map<string, Pending>();
  private readonly stopReconciling = onHeartbeat(() => this.reconcile());
  private closed: Error | undefined;

  constructor(
    private readonly client: Redis,
    private readonly warn: (topic: string, message: string) => void,
  ) {}

  /** The queues on which it waits for a job. */
  get awaited(): Set<string> {
    return new Set([...this.pending.values()].map(({ queue }) => queue));
  }

  submit(queue: string, job: Job): Promise<JobResult> {
    return new Promise((resolve, reject) => this.enter({ queue, job, discarded: 0, added: false, resolve, reject }));
  }

  /** Of all senders. */
  async depth(): Promise<{ waiting: number; active: number }> {
    const counts = await Promise.all([...this.queues.values()].map(({ queue }) => queue.getJobCounts('waiting', 'delayed', 'active')));
    const total = (state: string): number => counts.reduce((sum, count) => sum + (count[state] ?? 0), 0);
    return { waiting: total('waiting') + total('delayed'), active: total('active') };
  }

  /** Rejects the pending jobs, all or those of one run, and takes them off the queue. */
  async abandon(error: unknown, run?: string): Promise<void> {
    const chosen = [...this.pending].filter(([, { job }]) => run === undefined || job.run === run);
    for (const [, pending] of chosen) pending.reject(error);
    await briefly(Promise.all(chosen.map(([id]) => this.forget(id))));
  }

  async close(): Promise<void> {
    this.stopReconciling();
    await this.abandon((this.closed = new RecipeError('the queue has been closed')));
    await briefly(Promise.all([...this.queues.values()].flatMap(({ queue, events }) => [queue.close(), events.close()])));
  }

  private queueOf(name: string): Queue {
    if (!this.queues.has(name)) {
      const options = { connection: this.client, prefix: PREFIX };
      const [queue, events] = [new Queue(name, options), new QueueEvents(name, { ...options, autorun: false })];
      // A lost connection is told of by whoever watches it.
      queue.on('error', () => {});
      events.on('error', () => {});
      events.on('completed', ({ jobId, returnvalue }) => this.completed(jobId, returnvalue));
      events.on('failed', ({ jobId, failedReason }) => this.failed(jobId, failedReason));
      this.queues.set(name, { queue, events });
      // If the server goes while they are being set up, they never recover. The next use makes new ones.
      Promise.all([queue.waitUntilReady(), events.run()]).catch(() => {
        this.queues.delete(name);
        return Promise.allSettled([queue.close(), events.close()]);
      });
    }
    return this.queues.get(name)!.queue;
  }

  private enter(pending: Pending): void {
    if (this.closed) return pending.reject(this.closed);
    const id = `${pending.job.run}-${newId()}`;
    this.pending.set(id, pending);
    void this.add(id, pending);
  }

  private async add(jobId: string, pending: Pending): Promise<void> {
    const options = { jobId, attempts: ATTEMPTS, backoff: { type: 'fixed', delay: 1000 }, removeOnComplete: KEPT, removeOnFail: KEPT };
    try {
      await this.queueOf(pending.queue).add('job', pending.job, options);
    } catch (error) {
      // After any other error the job is missed on the server, and added again.
      if ((error as Error).name === 'ReplyError') this.failed(jobId, `the server refused it: ${(error as Error).message}`);
    }
    pending.added = true;
  }

  private completed(id: string, returned: unknown): void {
    const pending = this.pending.get(id);
    if (!pending) return;
    void this.forget(id);
    try {
      const result = checked('result', returned);
      if (result.error)
        return pending.reject(errorFrom({ ...result.error, message: `worker ${result.worker}: ${result.error.message}` }));
      if (result.weights !== pending.job.weights) throw new RecipeError(`worker ${result.worker} gave a result from the wrong weights`);
      if (!result.output) throw new RecipeError(`worker ${result.worker} gave an empty result`);
      pending.resolve(result);
    } catch (error) {
      if (pending.discarded + 1 === ATTEMPTS) return pending.reject(error);
      this.warn('discarded', `${(error as Error).message}\n  it is not counted, and the job is given out again`);
      this.enter({ ...pending, discarded: pending.discarded + 1, added: false });
    }
  }

  private failed(id: string, reason: string): void {
    this.pending.get(id)?.reject(new RecipeError(`a job has failed each time that it was tried\n  ${reason}`));
    void this.forget(id);
  }

  private async forget(id: string): Promise<void> {
    const pending = this.pending.get(id);
    if (this.pending.delete(id)) await this.queues.get(pending!.queue)?.queue.remove(id).catch(() => {});
  }

  /** Events can be missed, and a server that restarts may have lost its jobs. */
  private reconcile(): Promise<void> {
    return inBatches(
      [...this.pending].filter(([, { added }]) => added),
      async ([id, pending]) => {
        const queue = this.queueOf(pending.queue);
        const state = await queue.getJobState(id);
        if (!this.pending.has(id)) return;
        if (state === 'unknown') return this.add(id, pending);
        const job = state === 'completed' || state === 'failed' ? await queue.getJob(id) : undefined;
        if (job && state === 'completed') this.completed(id, job.returnvalue);
        else if (job) this.failed(id, job.failedReason ?? '');
      },
    );
  }
}

/** This worker cannot do the job, or is leaving. The job goes back for another, and loses no attempt. */
export class Declined extends Error {}

export interface ConsumerOptions {
  readonly name: string;
  readonly concurrency: number;
  /** Seconds of silence after which its job is given to another. */
  readonly timeout: number;
}

/** A job may outlive this many workers. */
const MOST_STALLS = 5;

/** Takes a queue's jobs until the worker that it gives is closed. */
export function consume(
  client: Redis,
  queue: string,
  { name, concurrency, timeout }: ConsumerOptions,
  work: (job: Job) => Promise<Pick<JobResult, 'weights' | 'output'>>,
): Worker {
  const timing = { lockDuration: 1000 * timeout, stalledInterval: 500 * timeout, runRetryDelay: HEARTBEAT_MS };
  const declined = new Set<string | undefined>();
  const worker: Worker = new Worker(
    queue,
    async (job, token): Promise<JobResult> => {
      try {
        return { worker: name, ...(await work(checked('job', job.data))) };
      } catch (error) {
        if (error instanceof InputError || error instanceof CheckError) {
          return { worker: name, error: { message: error.message, exitCode: error.exitCode } };
        }
        if (!(error instanceof Declined))
          throw new (error instanceof Malformed ? UnrecoverableError : Error)(`worker ${name}: ${messageOf(error)}`);
        if (worker.closing) {
          await job.moveToWait(token);
          throw new WaitingError();
        }
        // With no delay this is the back of the queue, so another run's jobs come first. Once it has gone all round, it pauses.
        await job.moveToDelayed(Date.now(), token);
        if (declined.has(job.id)) {
          declined.clear();
          await sleep(HEARTBEAT_MS);
        }
        declined.add(job.id);
        throw new DelayedError();
      }
    },
    { connection: client, prefix: PREFIX, concurrency, maxStalledCount: MOST_STALLS, ...timing },
  );
  // A lost connection is told of by whoever watches it, and a lost lock means that the job has gone to another.
  worker.on('error', () => {});
  return worker;
}
