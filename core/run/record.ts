import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import sumBy from 'lodash/sumBy.js';
import { CheckError, messageOf } from '../errors.js';
import { jsonLines, writeJson } from '../files.js';
import { withoutPasswords } from '../passwords.js';
import { encodedImages } from '../policy/images.js';
import type { Recipe, Stage } from '../recipe/load.js';
import { comparedConfig } from '../recipe/secrets.js';
import { secondsSince } from '../train/trainer.js';
import { checkpointsOf, pathInRun, type Checkpoint, type DamagedCheckpoint } from './checkpoints.js';
import { differencesFromPaper, type Difference } from './differences.js';
import { flush, isDiskFull } from './disk.js';
import type { Display } from './display.js';
import { EpisodeStore } from './episodes.js';
import { diskFull, METRICS, SUMMARY, type Claim, type Destination } from './folder.js';
import { headlineOf } from './headline.js';
import { LockFile, softwareChanges, type Lock } from './lock.js';
import { Reporter } from './reporter.js';
import { retain } from './retention.js';
import { rewind } from './rewind.js';
import { noEvaluations, type StageSummary, type Status, type Summary } from './summary.js';
import { TimeLimit } from './time-limit.js';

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

interface Warning {
  readonly stage: string;
  readonly topic: string;
  readonly message: string;
}

/** What a run goes on from. */
interface Past {
  readonly lock?: Lock;
  /** Absent for a branch, whose time and warnings are its own. */
  readonly summary?: Summary;
  readonly checkpoint?: Checkpoint;
  readonly changes?: readonly (Difference & { readonly stage: string })[];
}

/** All that is kept of one run. A new run's folder is made when its first stage is ready. */
export class RunRecord {
  stages: StageSummary[] = [];
  /** Shared by its stages. */
  readonly encodedImages = encodedImages();
  readonly timeLimit: TimeLimit;
  /** Aborts when the run is to save and stop. */
  readonly signal: AbortSignal;
  /** By stage, earliest first. */
  private readonly checkpoints = new Map<string, Checkpoint[]>();
  private readonly warnings = new Map<string, Warning>();
  private readonly start = performance.now();
  private readonly reporter = new Reporter((message) => this.warn('', 'report', message));
  private past: Past = {};
  private claim: Claim | undefined;
  private opened: Folder | undefined;

  constructor(
    readonly recipe: Recipe,
    private readonly destination: Destination,
    readonly display: Display,
    signal: AbortSignal | undefined,
    /** The stage whose evaluations are the run's. */
    private readonly resultStage: Stage,
  ) {
    this.timeLimit = new TimeLimit(resultStage.config.checkpointing.checkpoint_must_save_by);
    this.signal = AbortSignal.any([this.timeLimit.signal, ...(signal ? [signal] : [])]);
  }

  get folder(): Folder {
    const dir = this.claimFolder();
    this.opened ??= { dir, lock: new LockFile(dir, this.recipe, this.past.lock), episodes: new EpisodeStore(dir) };
    return this.opened;
  }

  /** Undefined until the folder is made. Unlike `folder`, this does not make it. */
  get dir(): string | undefined {
    return this.claim?.dir;
  }

  /** Takes over the facts of an earlier lock, with which each stage's will be compared. */
  compareWith(lock: Lock): void {
    this.past = { ...this.past, lock };
    for (const change of softwareChanges(lock)) this.warnOfChange('', change);
  }

  /** Makes the folder, and this record, what they were at a checkpoint. */
  continueFrom(past: Past): void {
    const { lock = {}, checkpoint, changes = [] } = (this.past = past);
    const dir = this.claimFolder();
    const step = checkpoint?.record.step ?? 0;
    this.compareWith({ ...lock, changes: [...(lock.changes ?? []), ...changes.map((change) => ({ step, ...change }))] });
    this.rewindTo(dir, checkpoint, new Set(changes.map(({ stage }) => stage)));
  }

  rewindTo(dir: string, checkpoint: Checkpoint | undefined, changed: ReadonlySet<string> = new Set()): void {
    this.stages = rewind(dir, this.recipe, checkpoint, changed);
    const found = checkpointsOf(dir);
    for (const stage of this.recipe.stages) {
      this.checkpoints.set(
        stage.name,
        found.filter(({ record }) => record.stage === stage.name),
      );
      if (this.summaryOf(stage)) this.keepCheckpoints(stage);
    }
    if (this.opened) this.opened = { ...this.opened, episodes: new EpisodeStore(dir) };
    this.writeSummary();
  }

  summaryOf({ name }: Pick<Stage, 'name'>): StageSummary | undefined {
    return this.stages.find((stage) => stage.name === name);
  }

  lastCheckpoint({ name }: Pick<Stage, 'name'>): Checkpoint | undefined {
    return this.checkpoints.get(name)?.at(-1);
  }

  /** Adds a checkpoint to a stage's, and removes those that are not to be kept. */
  keepCheckpoints({ name, config }: Stage, ...added: Checkpoint[]): void {
    this.checkpoints.set(name, retain([...(this.checkpoints.get(name) ?? []), ...added], config.checkpointing, this.summaryOf({ name })!));
  }

  /** Each topic is raised once a stage. */
  warn(stage: string, topic: string, message: string): void {
    const key = JSON.stringify([stage, topic]);
    if (this.warnings.has(key) || this.signal.aborted) return;
    this.warnings.set(key, { stage, topic, message: withoutPasswords(message) });
    this.display.note(`warning: ${message}`);
  }

  warningsOf({ name }: Pick<Stage, 'name'>): Warning[] {
    return [...this.warnings.values()].filter(({ stage }) => stage === name);
  }

  warnOfChange(stage: string, change: string): void {
    this.warn(stage, change, `since the run's lock file was written, ${change}`);
  }

  warnOfDamage(damaged: readonly DamagedCheckpoint[]): void {
    for (const each of damaged) {
      this.warn(
        '',
        each.dir,
        `${pathInRun(each)} is damaged: ${each.finding}\n  it now has damaged- before its name, and its steps are taken again`,
      );
    }
  }

  appendMetrics(line: object): void {
    appendFileSync(join(this.folder.dir, METRICS), jsonLines([{ format: 1, ...line }]));
  }

  writeSummary(status: Status = 'running', error?: string): Summary {
    const earlier = this.past.summary;
    const result = this.summaryOf(this.resultStage);
    const summary: Summary = {
      format: 2,
      recipe: this.recipe.name,
      status,
      error: error && withoutPasswords(error),
      written_at: new Date().toISOString(),
      headline: headlineOf(this.resultStage.config.checkpointing.metric_name, result?.eval ?? noEvaluations()),
      steps: sumBy(this.stages, (stage) => stage.steps),
      optimizer_updates: sumBy(this.stages, (stage) => stage.optimizer_updates),
      wall_seconds: Math.round(((earlier?.wall_seconds ?? 0) + secondsSince(this.start)) * 1000) / 1000,
      best: result?.best ?? null,
      eval: result?.eval ?? noEvaluations(),
      stages: this.stages,
      paper_differences: differencesFromPaper(comparedConfig(this.recipe, this.resultStage)),
      warnings: [...new Set([...(earlier?.warnings ?? []), ...[...this.warnings.values()].map(({ message }) => message)])],
    };
    writeJson(join(this.folder.dir, SUMMARY), summary);
    flush(join(this.folder.dir, SUMMARY));
    return summary;
  }

  /** Rewrites the summary and the report, unless that was done a moment ago. */
  async refresh(): Promise<void> {
    if (!this.reporter.isDue()) return;
    this.writeSummary();
    await this.reporter.write(this.folder.dir);
  }

  /** Does the run's work, and writes how it ended, whichever way that is. `advice` is printed if it has a folder and did not complete. */
  async conclude(work: () => Promise<void>, advice?: (dir: string) => string): Promise<RunResult> {
    const exiting = (): void => void (this.signal.aborted && this.writeEnding(this.signal.reason));
    process.on('exit', exiting);
    try {
      await work();
      return { dir: this.folder.dir, summary: this.writeSummary('completed') };
    } catch (error) {
      // Ctrl-C reaches the child processes too, and their deaths are then not the cause.
      const cause: unknown = this.signal.aborted ? this.signal.reason : isDiskFull(error) ? diskFull(this.opened?.dir) : error;
      this.writeEnding(cause);
      if (this.opened && advice) this.display.note(advice(this.opened.dir));
      throw cause;
    } finally {
      if (this.opened) await this.reporter.write(this.opened.dir);
      process.off('exit', exiting);
      this.timeLimit.cancel();
      this.claim?.release();
      this.display.clear();
    }
  }

  statusAfter(error: unknown): 'interrupted' | 'stopped' | 'failed' {
    if (this.signal.aborted) return 'interrupted';
    return error instanceof CheckError ? 'stopped' : 'failed';
  }

  private claimFolder(): string {
    if (!this.claim) {
      this.claim = this.destination.claim();
      this.display.note(`run folder: ${this.claim.dir}`);
    }
    return this.claim.dir;
  }

  private writeEnding(cause: unknown): void {
    try {
      if (this.opened) this.writeSummary(this.statusAfter(cause), messageOf(cause));
    } catch (error) {
      this.display.note(`warning: ${SUMMARY} could not be written: ${messageOf(error)}`);
    }
  }
}
