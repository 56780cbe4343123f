// The state of one run while it goes on: its stages' summaries, checkpoints and warnings. It writes them to the run folder, and how the run
// ended, whichever way that is.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import pick from 'lodash/pick.js';
import sumBy from 'lodash/sumBy.js';
import { secondsSince } from '../base/deadline.js';
import { flush, isDiskFull } from '../base/disk.js';
import type { Display } from '../base/display.js';
import { CheckError, messageOf } from '../base/errors.js';
import { jsonLines, writeJson } from '../base/files.js';
import { withoutSecrets } from '../base/secrets.js';
import { encodedImages } from '../model/policy/image-encoder.js';
import { departuresOf } from '../recipe/departures.js';
import type { StageDifference } from '../recipe/differences.js';
import type { Recipe, Stage } from '../recipe/load.js';
import { LockFile, softwareChanges, type Lock } from '../recipe/lock-file.js';
import { checkpointsOf, pathInRun, type Checkpoint, type DamagedCheckpoint } from './checkpoints/checkpoint.js';
import { retain } from './checkpoints/retention.js';
import { EpisodeStore } from './folder/episodes.js';
import { diskFull, METRICS, SUMMARY, type Claim, type Destination } from './folder/layout.js';
import { rewind, type Rewind } from './folder/rewind.js';
import { headlineOf, noEvaluations, type Progress, type StageSummary, type Status, type Summary } from './folder/summary.js';
import { Crashed, TimeLimit, watchFolder } from './interrupt.js';
import { Reporter } from './report/reporter.js';

const RATE = ['success_rate', 'interval', 'template_interval', 'mean_reward', 'reward_interval', 'episodes', 'masked'] as const;

/** Milliseconds between looks at whether the report is due. */
const HEARTBEAT = 5_000;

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
  /** The checkpoints after that one. */
  readonly damaged?: readonly DamagedCheckpoint[];
  readonly changes?: readonly StageDifference[];
}

/** A new run's folder is made when its first stage is ready. */
export class RunRecord {
  stages: StageSummary[] = [];
  progress: Progress | undefined;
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
  private rewinding: Rewind | undefined;
  private hasEnded = false;

  constructor(
    readonly recipe: Recipe,
    private readonly destination: Destination,
    readonly display: Display,
    signal: AbortSignal | undefined,
    /** The stage whose evaluations are the run's. */
    private readonly resultStage: Stage = recipe.stages.at(-1)!,
  ) {
    this.timeLimit = new TimeLimit(resultStage.config.checkpointing.checkpoint_must_save_by);
    this.signal = AbortSignal.any([this.timeLimit.signal, ...(signal ? [signal] : [])]);
  }

  /** Its first use makes the folder, or takes a resumed run's back to its checkpoint. */
  get folder(): Folder {
    if (this.opened) return this.opened;
    const dir = this.claimFolder();
    this.rewinding?.apply();
    this.opened = { dir, lock: new LockFile(dir, this.recipe, this.past.lock), episodes: new EpisodeStore(dir) };
    if (this.rewinding) this.pruneAfterRewind(this.past.damaged ?? []);
    return this.opened;
  }

  /** Undefined until the folder is made. Unlike `folder`, this does not make it. */
  get dir(): string | undefined {
    return this.claim?.dir;
  }

  /** The stages' facts in the lock file that this run goes on from. */
  get recorded(): Lock['stages'] {
    return this.past.lock?.stages;
  }

  /** Takes over the facts of an earlier lock, with which each stage's will be compared. */
  compareWith(lock: Lock): void {
    this.past = { ...this.past, lock };
    for (const change of softwareChanges(lock)) this.warnOfChange('', change);
  }

  /** Makes this record what it was at a checkpoint. The folder follows once the run writes to it. */
  continueFrom(past: Past): void {
    const { lock = {}, checkpoint, changes = [] } = (this.past = past);
    const step = checkpoint?.record.step ?? 0;
    this.compareWith({ ...lock, changes: [...(lock.changes ?? []), ...changes.map((change) => ({ step, ...change }))] });
    this.rewinding = this.recall(checkpoint, new Set(changes.map(({ stage }) => stage)));
  }

  /** Takes a run that is under way back to a checkpoint. */
  rewindTo(checkpoint: Checkpoint | undefined, damaged: readonly DamagedCheckpoint[]): void {
    const { folder } = this;
    this.recall(checkpoint, new Set()).apply();
    this.opened = { ...folder, episodes: new EpisodeStore(folder.dir) };
    this.pruneAfterRewind(damaged);
  }

  summaryOf({ name }: Pick<Stage, 'name'>): StageSummary | undefined {
    return this.stages.find((stage) => stage.name === name);
  }

  lastCheckpoint({ name }: Pick<Stage, 'name'>): Checkpoint | undefined {
    return this.checkpointsOf({ name }).at(-1);
  }

  checkpointsOf({ name }: Pick<Stage, 'name'>): readonly Checkpoint[] {
    return this.checkpoints.get(name) ?? [];
  }

  /** Adds a checkpoint to a stage's, and removes those that are not to be kept. */
  keepCheckpoints({ name, config }: Stage, ...added: Checkpoint[]): void {
    this.checkpoints.set(name, retain([...(this.checkpoints.get(name) ?? []), ...added], config.checkpointing, this.summaryOf({ name })!));
  }

  /** Each topic is raised once a stage. */
  warn(stage: string, topic: string, message: string): void {
    const key = JSON.stringify([stage, topic]);
    if (this.warnings.has(key) || this.signal.aborted) return;
    this.warnings.set(key, { stage, topic, message: withoutSecrets(message) });
    this.display.note(`warning: ${message}`);
  }

  warningsOf({ name }: Pick<Stage, 'name'>): Warning[] {
    return [...this.warnings.values()].filter(({ stage }) => stage === name);
  }

  warnOfChange(stage: string, change: string): void {
    this.warn(stage, change, `since the run's lock file was written, ${change}`);
  }

  appendMetrics(line: object): void {
    appendFileSync(join(this.folder.dir, METRICS), jsonLines([{ format: 1, ...line }]));
  }

  writeSummary(status: Status = 'running', error?: string): Summary {
    const { dir } = this.folder;
    const earlier = this.past.summary;
    const result = this.summaryOf(this.resultStage);
    const made = result?.eval ?? noEvaluations();
    const isEvaluation = this.past.lock?.evaluated !== undefined;
    const summary: Summary = {
      format: 2,
      recipe: this.recipe.name,
      status,
      error,
      written_at: new Date().toISOString(),
      progress: status === 'running' ? this.progress : undefined,
      headline: headlineOf(this.resultStage.config.checkpointing.metric_name, made),
      steps: sumBy(this.stages, (stage) => stage.steps),
      planned_steps: isEvaluation ? 0 : sumBy(this.recipe.stages, ({ config }) => config.grpo.max_num_steps),
      optimizer_updates: sumBy(this.stages, (stage) => stage.optimizer_updates),
      wall_seconds: Math.round(((earlier?.wall_seconds ?? 0) + secondsSince(this.start)) * 1000) / 1000,
      best: result?.best ?? null,
      eval: { ...(isEvaluation && pick(made.after ?? made.before, RATE)), ...made },
      stages: this.stages,
      paper_differences: departuresOf(this.recipe, this.resultStage, this.past.lock?.changes),
      warnings: [...new Set([...(earlier?.warnings ?? []), ...[...this.warnings.values()].map(({ message }) => message)])],
    };
    writeJson(join(dir, SUMMARY), summary);
    flush(join(dir, SUMMARY));
    return summary;
  }

  /** Rewrites the summary and the report, unless that was done a moment ago. */
  async refresh(): Promise<void> {
    if (!this.opened || this.hasEnded || !this.reporter.isDue()) return;
    await this.reporter.write(this.opened.dir, () => void (this.hasEnded || this.writeSummary()));
  }

  /** Does the run's work, and writes how it ended, whichever way that is. `advice` is printed if it has a folder and did not complete. */
  async conclude(work: () => Promise<void>, advice?: (dir: string) => string): Promise<RunResult> {
    const exiting = (code: number): void => {
      const cause: unknown = this.signal.aborted ? this.signal.reason : `the process exited with code ${code} during the run`;
      if (!this.hasEnded) this.writeEnding(cause);
      this.reporter.writeAtExit();
    };
    process.on('exit', exiting);
    // A step may take hours, and a report that is old says that its run has died.
    const heartbeat = setInterval(() => void this.refresh(), HEARTBEAT).unref();
    try {
      await work();
      if (this.signal.reason instanceof Crashed) throw this.signal.reason;
      const summary = this.writeSummary('completed');
      this.hasEnded = true;
      return { dir: this.folder.dir, summary };
    } catch (error) {
      // Ctrl-C reaches the child processes too, and their deaths are then not the cause.
      const cause: unknown = this.signal.aborted ? this.signal.reason : isDiskFull(error) ? diskFull(this.opened?.dir) : error;
      this.writeEnding(cause);
      if (this.opened && advice) this.display.note(advice(this.opened.dir));
      throw cause;
    } finally {
      clearInterval(heartbeat);
      if (this.opened) await this.reporter.write(this.opened.dir);
      process.off('exit', exiting);
      this.timeLimit.cancel();
      this.claim?.release();
      this.display.clear();
    }
  }

  statusAfter(error: unknown): 'interrupted' | 'stopped' | 'failed' {
    if (this.signal.aborted) return this.signal.reason instanceof Crashed ? 'failed' : 'interrupted';
    return error instanceof CheckError ? 'stopped' : 'failed';
  }

  /** Makes the folder, but no file of the run's. */
  claimFolder(): string {
    if (!this.claim) {
      this.claim = this.destination.claim();
      watchFolder(this.claim.dir);
      this.display.note(`run folder: ${this.claim.dir}`);
    }
    return this.claim.dir;
  }

  private recall(checkpoint: Checkpoint | undefined, changed: ReadonlySet<string>): Rewind {
    const dir = this.claimFolder();
    const rewinding = rewind(dir, this.recipe, checkpoint, changed);
    this.stages = rewinding.stages;
    const found = checkpointsOf(dir).filter(({ record }) => record.step <= (checkpoint?.record.step ?? 0));
    for (const { name } of this.recipe.stages) this.checkpoints.set(name, found.filter(({ record }) => record.stage === name));
    return rewinding;
  }

  private pruneAfterRewind(damaged: readonly DamagedCheckpoint[]): void {
    for (const each of damaged) {
      const outcome = 'it now has damaged- before its name, and its steps are taken again';
      this.warn('', each.dir, `${pathInRun(each)} is damaged: ${each.finding}\n  ${outcome}`);
    }
    for (const stage of this.recipe.stages) if (this.summaryOf(stage)) this.keepCheckpoints(stage);
    this.writeSummary();
  }

  private writeEnding(cause: unknown): void {
    this.hasEnded = true;
    try {
      if (this.opened) this.writeSummary(this.statusAfter(cause), messageOf(cause));
    } catch (error) {
      this.display.note(`warning: ${SUMMARY} could not be written: ${messageOf(error)}`);
    }
  }
}
