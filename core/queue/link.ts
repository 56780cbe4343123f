import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Redis } from 'ioredis';
import type { BullmqOptions } from '../../schemas/options.js';
import { withoutPasswords } from '../passwords.js';
import type { Engagement } from '../plugin/executor.js';
import { Crew } from './crew.js';
import { buildOf } from './members.js';
import { checked, type Job, type Kind, type Messages } from './messages.js';
import { Parcels } from './parcels.js';
import { connect } from './server.js';
import { openStore } from './store.js';

const ANSWERS = { rollouts: 'played', gradients: 'computed', points: 'finished' } as const;

/** A run's end of the queue and the store, with all that must be undone at its end. */
export class Link {
  crew!: Crew;
  parcels!: Parcels;
  private readonly undo: (() => Promise<unknown>)[] = [];

  private constructor(
    readonly client: Redis,
    readonly options: BullmqOptions,
  ) {}

  static async open(options: BullmqOptions): Promise<Link> {
    return new Link(await connect(options.url), options);
  }

  async engage({ recipe, dir, notices }: Engagement): Promise<void> {
    const { url, store: given, patience } = this.options;
    const store = await openStore(given ?? join(dir, '.queue-store'));
    this.parcels = new Parcels(store);
    this.crew = new Crew(this.client, recipe.name, buildOf(recipe.plugins), { address: withoutPasswords(url), patience }, notices);
    this.atClose(() => (given === null ? rm(store.location, { recursive: true, force: true, maxRetries: 3 }) : store.remove(this.crew.id)));
    this.atClose(() => this.crew.close());
  }

  atClose(undo: () => Promise<unknown>): void {
    this.undo.unshift(undo);
  }

  /** One of the run's own. */
  space(name: string | number): string {
    return `${this.crew.id}/${name}`;
  }

  async ask<K extends Exclude<Kind, 'samples'>>(
    kind: K,
    question: Messages[K],
    job: Pick<Job, 'space' | 'stage' | 'weights'>,
  ): Promise<Messages[(typeof ANSWERS)[K]]> {
    const input = await this.parcels.send(job.space, question);
    const { output } = await this.crew.submit(kind, { ...job, store: this.parcels.store.location, input });
    return checked(ANSWERS[kind], await this.parcels.receive(output!));
  }

  async close(): Promise<void> {
    try {
      for (const undo of this.undo.splice(0)) await undo();
    } finally {
      this.client.disconnect();
    }
  }
}
