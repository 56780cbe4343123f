import { setTimeout as sleep } from 'node:timers/promises';
import { DelayedError, UnrecoverableError, WaitingError, Worker } from 'bullmq';
import type { Redis } from 'ioredis';
import { CheckError, InputError, messageOf } from '../errors.js';
import { BEAT } from './members.js';
import { checked, Malformed, type Job, type Receipt } from './messages.js';
import { PREFIX } from './server.js';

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
  work: (job: Job) => Promise<Pick<Receipt, 'weights' | 'output'>>,
): Worker {
  const timing = { lockDuration: 1000 * timeout, stalledInterval: 500 * timeout, maxStalledCount: MOST_STALLS, runRetryDelay: BEAT };
  const declined = new Set<string | undefined>();
  const worker: Worker = new Worker(
    queue,
    async (job, token): Promise<Receipt> => {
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
          await sleep(BEAT);
        }
        declined.add(job.id);
        throw new DelayedError();
      }
    },
    { connection: client, prefix: PREFIX, concurrency, ...timing },
  );
  // A lost connection is told of by whoever watches it, and a lost lock means that the job has gone to another.
  worker.on('error', () => {});
  return worker;
}
