// A run's or a sweep's end of the queue: it submits jobs, watches for workers, and tidies up.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Redis } from 'ioredis';
import { RecipeError } from 'recipe-rl';
import { counted, withoutSecrets, type ExecutorContext, type Notices } from 'recipe-rl/experimental';
import type { BullmqOptions } from 'recipe-rl/schemas';
import { BlobStore, openStore } from './blob-store.js';
import {
  announce, buildNameOf, buildOf, HEARTBEAT_MS, leave, membersOf, newId, onHeartbeat, type Build, type WorkerMember,
} from './heartbeat.js';
import { checked, KINDS, queueName, type Job, type JobResult, type Kind, type Messages } from './messages.js';
import { Dispatcher } from './queues.js';
import { connect } from './redis.js';

/** Seconds for which something may be missing before the user is told. */
const GRACE = 3;

export interface WorkerPoolOptions {
  /** Without a password. */
  readonly address: string;
  /** Seconds for which a run waits for its server, or for a worker. */
  readonly patience: number;
}

/** A run's or a sweep's view of its workers. It shows who is there, and gives up on jobs that nobody can do. */
export class WorkerPool {
  readonly id = newId();
  private readonly buildName: string;
  private readonly dispatcher: Dispatcher;
  private readonly stopListening: () => void;
  private readonly watchdog = setInterval(() => this.watch(), HEARTBEAT_MS);
  private workers = new Map<string, WorkerMember>();
  private heard = performance.now();
  private missing: { readonly what: string; readonly since: number; told: boolean } | undefined;
  private hasComplained = false;
  /** Seconds spent lacking something since the last result. A worker that only tries again, and refuses again, resets nothing. */
  private waited = 0;
  /** True while rollouts send their prompts to other workers. */
  needsSamplers = false;

  constructor(
    private readonly client: Redis,
    name: string,
    build: Build,
    private readonly settings: WorkerPoolOptions,
    private readonly notices: Notices,
  ) {
    this.buildName = buildNameOf(build);
    this.dispatcher = new Dispatcher(client, notices.warn);
    this.stopListening = onHeartbeat(async () => {
      await announce(client, 'runs', this.id, { name, ...build });
      const [workers, { waiting, active }] = await Promise.all([membersOf(client, 'workers'), this.dispatcher.depth()]);
      [this.workers, this.heard] = [workers, performance.now()];
      for (const [id, { name: worker, refusals }] of workers) {
        if (refusals?.[this.id]) notices.warn(`worker ${id}`, `worker ${worker} is refused: ${refusals[this.id]}`);
      }
      notices.status(`[${counted(this.able().length, 'worker')}; jobs: ${active} running, ${waiting} waiting]`);
    });
  }

  async submit(kind: Kind, job: Omit<Job, 'run'>): Promise<JobResult> {
    const result = await this.dispatcher.submit(queueName(kind, this.buildName), { run: this.id, ...job });
    this.waited = 0;
    return result;
  }

  async close(): Promise<void> {
    this.stopListening();
    clearInterval(this.watchdog);
    await Promise.all([this.dispatcher.close(), leave(this.client, 'runs', this.id)]);
    this.notices.status('');
  }

  private able(): WorkerMember[] {
    return [...this.workers.values()].filter(({ build, refusals }) => build === this.buildName && !refusals[this.id]);
  }

  /** What the pending jobs are waiting for, and how to supply it. */
  private lack(): [what: string, remedy: string] | undefined {
    const { awaited } = this.dispatcher;
    const { address } = this.settings;
    if (awaited.size === 0) return undefined;
    if (this.client.status !== 'ready' || performance.now() - this.heard > 10 * HEARTBEAT_MS) {
      return [`the queue's server at ${address} does not answer`, 'start it again: no job is lost'];
    }
    const kinds = KINDS.filter((kind) =>
      awaited.has(queueName(kind === 'samples' && this.needsSamplers ? 'rollouts' : kind, this.buildName)),
    );
    const kind = kinds.find((each) => !this.able().some(({ takes }) => takes.includes(each)));
    if (!kind) return undefined;
    const refused = [...this.workers.values()].flatMap(({ name, refusals }) =>
      refusals?.[this.id] ? `worker ${name} is refused: ${refusals[this.id]}` : [],
    );
    const remedy = `start one with \`recipe worker --url ${address}\`, or leave ${kind} out of executor.jobs`;
    return [`no worker takes ${kind}`, [...refused.slice(0, 3), remedy].join('\n  ')];
  }

  private watch(): void {
    const [what, remedy] = this.lack() ?? [];
    if (what === undefined) {
      if (this.hasComplained) this.notices.note('the queue is working again');
      this.hasComplained = false;
      this.missing = undefined;
      return;
    }
    if (this.missing?.what !== what) this.missing = { what, since: performance.now(), told: false };
    const seconds = (performance.now() - this.missing.since) / 1000;
    const { patience } = this.settings;
    this.waited += HEARTBEAT_MS / 1000;
    if (this.waited > patience) {
      void this.dispatcher.abandon(new RecipeError(`${what}, and executor.patience is ${patience} s\n  ${remedy}`));
    } else if (seconds >= GRACE && !this.missing.told) {
      this.missing.told = this.hasComplained = true;
      this.notices.note(`${what}; waiting up to ${patience} s\n  ${remedy}`);
    }
  }
}

const ANSWERS = { rollouts: 'played', gradients: 'computed', points: 'finished' } as const;

/** A run's end of the queue and the store, with all that must be undone at its end. */
export class QueueClient {
  workers!: WorkerPool;
  blobs!: BlobStore;
  private readonly undo: (() => Promise<unknown>)[] = [];

  private constructor(
    readonly redis: Redis,
    readonly options: BullmqOptions,
  ) {}

  static async open(options: BullmqOptions): Promise<QueueClient> {
    return new QueueClient(await connect(options.url), options);
  }

  async attach({ recipe, dir, notices }: ExecutorContext): Promise<void> {
    const { url, store: given, patience } = this.options;
    const store = await openStore(given ?? join(dir, '.queue-store'));
    this.blobs = new BlobStore(store);
    this.workers = new WorkerPool(this.redis, recipe.name, buildOf(recipe.plugins), { address: withoutSecrets(url), patience }, notices);
    const removeAll = (): Promise<void> => rm(store.location, { recursive: true, force: true, maxRetries: 3 });
    this.atClose(given === null ? removeAll : () => store.remove(this.workers.id));
    this.atClose(() => this.workers.close());
  }

  atClose(undo: () => Promise<unknown>): void {
    this.undo.unshift(undo);
  }

  /** One of the run's own. */
  space(name: string | number): string {
    return `${this.workers.id}/${name}`;
  }

  async ask<K extends Exclude<Kind, 'samples'>>(
    kind: K,
    question: Messages[K],
    job: Pick<Job, 'space' | 'stage' | 'weights'>,
  ): Promise<Messages[(typeof ANSWERS)[K]]> {
    const input = await this.blobs.send(job.space, question);
    const { output } = await this.workers.submit(kind, { ...job, store: this.blobs.store.location, input });
    return checked(ANSWERS[kind], await this.blobs.receive(output!));
  }

  async close(): Promise<void> {
    try {
      for (const undo of this.undo.splice(0)) await undo();
    } finally {
      this.redis.disconnect();
    }
  }
}
