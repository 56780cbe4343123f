import type { Stage } from '../recipe/load.js';
import { shownConfig } from '../recipe/secrets.js';
import type { BatchPlan } from '../train/batch.js';
import { outcomeOf } from '../train/evaluation.js';
import { compare, summarize, type Evaluation, type Outcome } from '../train/figures.js';
import type { Moment, Recorder } from '../train/loop.js';
import type { StepMetrics } from '../train/metrics.js';
import { secondsSince, type Trainer } from '../train/trainer.js';
import type { Episode } from '../train/types.js';
import { measuredAlike } from './earlier.js';
import { evaluationName } from './episodes.js';
import { Loggers } from './loggers.js';
import { readMetrics } from './metrics-file.js';
import type { RunRecord } from './record.js';
import type { Saver } from './saver.js';
import { noEvaluations, type StageSummary } from './summary.js';
import { counted, duration, planText, rateText, stepText } from './text.js';

function arePaired(before: readonly Outcome[], after: readonly Outcome[]): boolean {
  const keys = (outcomes: readonly Outcome[]): string => JSON.stringify(outcomes.map(({ task, corruptions }) => [task, corruptions]));
  return keys(before) === keys(after);
}

/** Sends one stage's results to the run folder and the display. Steps are numbered over the whole run. */
export class StageRecorder implements Recorder {
  /** The steps that the stage had taken when it was started, or resumed. */
  readonly done: number;
  /** Whether the work under way can be dropped at once, and the last step still be saved. Otherwise a stop waits until it can. */
  droppable = true;
  readonly loggers: Loggers;
  private readonly summary: StageSummary;
  private readonly earlierSteps: number;
  private readonly sampled: boolean;
  /** When the first step began. */
  private trainingStart: number | undefined;
  private lastStepSeconds = 0;

  constructor(
    private readonly run: RunRecord,
    private readonly stage: Stage,
    private readonly trainer: Trainer,
    private readonly saver: Saver,
    /** A plugin's state changes while episodes are played. */
    private readonly changesInRollouts: boolean,
  ) {
    const fresh = { name: stage.name, steps: 0, optimizer_updates: 0, checkpoint: null, best: null, eval: noEvaluations() };
    if (!run.summaryOf(stage)) run.stages.push(fresh);
    this.summary = run.summaryOf(stage)!;
    this.done = this.summary.steps;
    this.earlierSteps = run.stages.slice(0, run.stages.indexOf(this.summary)).reduce((sum, { steps }) => sum + steps, 0);
    this.sampled = trainer.slots.objective.learnsFrom === 'rollouts';
    run.writeSummary();
    const logged = { dir: run.folder.dir, recipe: run.recipe.name, stage: stage.name, config: shownConfig(run.recipe, stage) };
    this.loggers = new Loggers(trainer, { ...logged, step: this.earlierSteps + this.done });
  }

  history(): StepMetrics[] {
    return this.done > 0 ? readMetrics(this.run.folder.dir).filter(({ stage }) => stage === this.stage.name) : [];
  }

  plan(plan: BatchPlan): void {
    this.run.display.note(planText(plan, this.trainer.config, this.sampled));
  }

  has(moment: Moment): boolean {
    const { eval: made } = this.summary;
    return typeof moment === 'number' ? made.periodic.some(({ step }) => step === this.earlierSteps + moment) : made[moment] !== null;
  }

  entering(phase: 'rollouts' | 'learning'): void {
    this.trainingStart ??= performance.now();
    if (phase === 'rollouts') this.run.timeLimit.expect(this.lastStepSeconds);
    if (phase === 'rollouts' || this.droppable) this.stopIfAsked();
    this.droppable = phase === 'rollouts' && !this.changesInRollouts;
    if (!this.droppable) this.saver.leaveBoundary();
  }

  evaluating(moment: Moment, finished: number, total: number): void {
    if (finished === 0) {
      this.stopIfAsked();
      this.droppable = true;
    }
    if (finished < total) this.run.display.status(this.evaluationLabel(moment), finished, total, `${finished}/${total}`);
  }

  async evaluated(moment: Moment, episodes: readonly Episode[]): Promise<void> {
    const { stage, config, policy, signal } = this.trainer;
    signal.throwIfAborted();
    this.droppable = false;
    const name = evaluationName(stage, typeof moment === 'number' ? this.earlierSteps + moment : moment);
    const outcomes = episodes.map(outcomeOf);
    const evaluation = { ...summarize(outcomes), split: 'test', left_out: 0, trained_on: 0 } as const;
    await this.run.folder.episodes.writeEvaluation(name, episodes, config.run.keep_eval_episodes, policy.chat);
    this.run.folder.episodes.writeLines(`${name}.outcomes`, outcomes);
    this.limitEpisodes();

    if (typeof moment === 'number') this.summary.eval.periodic.push({ step: this.earlierSteps + moment, ...evaluation });
    else this.summary.eval[moment] = evaluation;
    if (moment === 'after' && !this.has('before')) this.inheritBefore(outcomes);
    if (moment === 'after' && this.has('before')) this.compareWithBefore(outcomes);
    this.loggers.log(this.earlierSteps + this.summary.steps, 'eval', evaluation);
    if (typeof moment === 'number' && this.isBest(evaluation)) await this.saver.save();
    this.run.keepCheckpoints(this.stage);
    this.run.writeSummary();
    this.run.display.finish(
      `${this.evaluationLabel(moment)}  success ${rateText(evaluation)} in ${counted(evaluation.episodes, 'episode')}`,
    );
    await this.run.refresh();
  }

  async stepped(
    stageStep: number,
    metrics: StepMetrics,
    episodes: readonly Episode[],
    advantages: ReadonlyMap<Episode, number>,
  ): Promise<void> {
    const { stage, config, policy } = this.trainer;
    const step = this.earlierSteps + stageStep;
    const kept = episodes.slice(0, config.run.keep_train_episodes ?? Infinity);
    await this.run.folder.episodes.write(`step-${step}`, kept, policy.chat, this.sampled ? advantages : undefined);
    this.limitEpisodes();
    this.run.appendMetrics({ step, stage, stage_step: stageStep, ...metrics });
    this.loggers.log(step, 'train', metrics);
    this.summary.steps = stageStep;
    this.summary.optimizer_updates += metrics.optimizer_updates;
    this.lastStepSeconds = Number(metrics.step_seconds);
    this.checkMetricName(metrics);

    const steps = config.grpo.max_num_steps;
    const elapsed = secondsSince(this.trainingStart!);
    const left = (elapsed * (steps - stageStep)) / (stageStep - this.done);
    const time = stageStep < steps ? `${duration(left)} left` : `in ${duration(elapsed)}`;
    this.run.display.status(`${stage}: step ${stageStep}/${steps}`, stageStep, steps, `${stepText(metrics, this.sampled)}  ${time}`);
    await this.saver.stepped({ step, stageStep, metrics });
    await this.run.refresh();
  }

  checkpoint(): Promise<void> {
    return this.saver.save();
  }

  private isBest(evaluation: Evaluation): boolean {
    const { metric_name: metric, higher_is_better: higher } = this.trainer.config.checkpointing;
    const value = metric?.startsWith('val:') ? evaluation[metric.slice('val:'.length) as 'success_rate' | 'mean_reward'] : null;
    const best = this.summary.best?.value;
    return value !== null && (best === undefined || (higher ? value >= best : value <= best));
  }

  private stopIfAsked(): void {
    this.run.signal.throwIfAborted();
    this.trainer.signal.throwIfAborted();
  }

  /** A stage with no evaluation before training is measured from where its line began, if that was measured in the same way. */
  private inheritBefore(after: readonly Outcome[]): void {
    const { run, stage } = this;
    const origin = measuredAlike(run.recipe, stage).find((each) => run.summaryOf(each)?.eval.before);
    const before = origin && run.folder.episodes.outcomes(evaluationName(origin.name, 'before'));
    if (!before || !arePaired(before, after)) return;
    run.folder.episodes.writeLines(`${evaluationName(stage.name, 'before')}.outcomes`, before);
    this.summary.eval.before = run.summaryOf(origin)!.eval.before;
  }

  private compareWithBefore(after: readonly Outcome[]): void {
    const before = this.run.folder.episodes.outcomes(evaluationName(this.stage.name, 'before'));
    if (before && arePaired(before, after)) this.summary.eval.gain = compare(before, after);
    else this.trainer.warn('unpaired', `no gain is given: the evaluation before training ${before ? 'was of other episodes' : 'is lost'}`);
  }

  private limitEpisodes(): void {
    const most = this.trainer.config.run.keep_episodes_mb;
    if (most === null || !this.run.folder.episodes.limit.shrinkTo(most * 1e6)) return;
    this.run.warn(
      '',
      'episodes',
      `episodes/ has reached run.keep_episodes_mb, which is ${most}, so the oldest steps' episodes are removed`,
    );
  }

  private checkMetricName(metrics: StepMetrics): void {
    const name = this.trainer.config.checkpointing.metric_name;
    if (!name?.startsWith('train:') || Object.hasOwn(metrics, name.slice('train:'.length))) return;
    const fields = Object.keys(metrics).join(', ');
    this.trainer.warn(
      'metric_name',
      `checkpointing.metric_name is ${name}, which is not measured, so later counts as better\n  a step has ${fields}`,
    );
  }

  private evaluationLabel(moment: Moment): string {
    return `${this.trainer.stage}: evaluation ${typeof moment === 'number' ? `at step ${moment}` : `${moment} training`}`;
  }
}
