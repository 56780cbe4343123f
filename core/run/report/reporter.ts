// Keeps a run's `report.html` up to date while the run goes on. The code that makes the page is loaded only when it is first due.
import { join } from 'node:path';
import clamp from 'lodash/clamp.js';
import { limiter } from '../../base/concurrency.js';
import { attempt, messageOf } from '../../base/errors.js';
import { REPORT } from '../folder/layout.js';
import type { PictureCache } from './episode-selection.js';

/** Milliseconds between two reports of a run that is going, and the share of its time that they should take at most. */
const INTERVAL = 15_000;
const LONGEST_INTERVAL = 60_000;
const SHARE = 0.02;

/** A failure to write the report is a warning. */
export class Reporter {
  private readonly pictures: PictureCache = new Map();
  private due = 0;
  private rewrite = (): void => {};
  private readonly turn = limiter(1);

  constructor(private readonly warn: (message: string) => void) {}

  isDue(): boolean {
    return performance.now() >= this.due;
  }

  /** For a process that is exiting and can wait for nothing: the page says how the run ended, with the episodes that it had. */
  writeAtExit(): void {
    // If this fails, the page that stays will call itself stale.
    attempt(this.rewrite);
  }

  /** `prepare` brings the folder up to date first. */
  write(dir: string, prepare?: () => void): Promise<void> {
    this.due = Infinity;
    return this.turn(async () => {
      const start = performance.now();
      try {
        prepare?.();
        const { readRuns, pageOf, viewerData, writeReport } = await import('./page.js');
        const runs = readRuns([dir]);
        const episodes = await viewerData(runs, this.pictures);
        const write = (read: typeof runs): void => writeReport(join(dir, REPORT), pageOf(read, episodes), [dir]);
        this.rewrite = () => write(readRuns([dir]));
        write(runs);
      } catch (error) {
        this.warn(`${REPORT} could not be written: ${messageOf(error)}`);
      }
      this.due = performance.now() + clamp((performance.now() - start) / SHARE, INTERVAL, LONGEST_INTERVAL);
    });
  }
}
