import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inTurn } from '../../turns.js';
import { checked, type Job, type StageDescription } from '../messages.js';
import type { Parcels } from '../parcels.js';
import type { Hosted } from './hosted.js';

type Load<T> = (description: StageDescription, parcels: Parcels, scratch: string) => Promise<T>;

/** Holds one stage's part at a time, and lends it to one job at a time. A job of another stage replaces it. */
export class Berth<T extends Hosted> {
  private readonly turn = inTurn();
  private held: { readonly job: Job; readonly part: T; readonly scratch: string } | undefined;

  /** `refuse` is given the reason why a run's stage cannot be loaded, and throws. */
  constructor(
    private readonly load: Load<T>,
    private readonly refuse: (job: Job, error: unknown) => never,
  ) {}

  /** After work that fails, the part's state is unknown, so it is loaded again. */
  use<R>(job: Job, parcels: Parcels, work: (part: T) => Promise<R>): Promise<R> {
    return this.turn(async () => {
      if (!this.held || this.held.job.stage !== job.stage) await this.replace(job, parcels);
      try {
        return await work(this.held!.part);
      } catch (error) {
        await this.clear();
        throw error;
      }
    });
  }

  /** Frees the memory and the browser of a run that has ended. */
  release(hasEnded: (run: string) => boolean): Promise<void> {
    return this.turn(async () => (this.held && hasEnded(this.held.job.run) ? this.clear() : undefined));
  }

  /** It does not wait its turn: a job that is using the part fails. */
  async clear(): Promise<void> {
    const { held } = this;
    this.held = undefined;
    await held?.part.dispose();
    if (held) rmSync(held.scratch, { recursive: true, force: true });
  }

  private async replace(job: Job, parcels: Parcels): Promise<void> {
    await this.clear();
    const scratch = mkdtempSync(join(tmpdir(), 'recipe-worker-'));
    try {
      const description = checked('stage', await parcels.receive(job.stage!));
      this.held = { job, scratch, part: await this.load(description, parcels, scratch) };
    } catch (error) {
      rmSync(scratch, { recursive: true, force: true });
      this.refuse(job, error);
    }
  }
}
