import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import sumBy from 'lodash/sumBy.js';
import { CheckError, messageOf } from '../errors.js';
import type { Recipe } from '../recipe/load.js';
import { shownConfig } from '../recipe/secrets.js';
import { secondsSince } from '../train/trainer.js';
import { differencesFromPaper } from './differences.js';
import type { Display } from './display.js';
import { EpisodeStore } from './episodes.js';
import { jsonLines, writeJson } from '../files.js';
import { METRICS, SUMMARY, type Destination } from './folder.js';
import { LockFile } from './lock.js';
import { noEvaluations, type StageSummary, type Status, type Summary } from './summary.js';

export interface RunResult {
  /** The run folder. */
  readonly dir: string;
  readonly summary: Summary;
}

interface Folder {
  readonly dir: string;
  readonly lock: LockFile;
  readonly episodes: EpisodeStore;
}

/** All that is kept of one run. Its folder is made when the first stage is ready. */
export class RunRecord {
  readonly stages: StageSummary[] = [];
  private readonly warnings = new Map<string, string>();
  private readonly start = performance.now();
  private claimed: Folder | undefined;

  constructor(
    readonly recipe: Recipe,
    private readonly destination: Destination,
    readonly display: Display,
    readonly signal: AbortSignal,
    /** The stage whose evaluations are the run's. */
    private readonly resultStage: Recipe['stages'][number],
  ) {}

  get steps(): number {
    return sumBy(this.stages, (stage) => stage.steps);
  }

  get folder(): Folder {
    if (!this.claimed) {
      const dir = this.destination.claim();
      this.claimed = { dir, lock: new LockFile(dir, this.recipe), episodes: new EpisodeStore(dir) };
      this.display.note(`run folder: ${dir}`);
    }
    return this.claimed;
  }

  /** Each topic is raised once a stage. */
  warn(stage: string, topic: string, message: string): void {
    const key = JSON.stringify([stage, topic]);
    if (this.warnings.has(key) || this.signal.aborted) return;
    this.warnings.set(key, message);
    this.display.note(`warning: ${message}`);
  }

  appendMetrics(line: object): void {
    appendFileSync(join(this.folder.dir, METRICS), jsonLines([{ format: 1, ...line }]));
  }

  writeSummary(status: Status = 'running', error?: string): Summary {
    const summary: Summary = {
      format: 1,
      recipe: this.recipe.name,
      status,
      error,
      steps: this.steps,
      optimizer_updates: sumBy(this.stages, (stage) => stage.optimizer_updates),
      wall_seconds: Math.round(secondsSince(this.start) * 1000) / 1000,
      eval: this.stages.find((stage) => stage.name === this.resultStage.name)?.eval ?? noEvaluations(),
      stages: this.stages,
      paper_differences: differencesFromPaper(shownConfig(this.recipe, this.resultStage)),
      warnings: [...this.warnings.values()],
    };
    writeJson(join(this.folder.dir, SUMMARY), summary);
    return summary;
  }

  /** Does the run's work, and writes how it ended, whichever way that is. */
  async conclude(work: () => Promise<void>): Promise<RunResult> {
    try {
      await work();
    } catch (error) {
      // Ctrl-C reaches the child processes too, and their deaths are then not the cause.
      const cause: unknown = this.signal.aborted ? this.signal.reason : error;
      if (this.claimed) this.writeEnding(cause);
      throw cause;
    } finally {
      this.display.clear();
    }
    return { dir: this.folder.dir, summary: this.writeSummary('completed') };
  }

  private writeEnding(cause: unknown): void {
    const failure = cause instanceof CheckError ? 'stopped' : 'failed';
    try {
      this.writeSummary(this.signal.aborted ? 'interrupted' : failure, messageOf(cause));
    } catch (error) {
      this.display.note(`warning: ${SUMMARY} could not be written: ${messageOf(error)}`);
    }
  }
}
