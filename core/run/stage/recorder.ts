// Takes what the training loop reports to the run folder, the loggers and the display. It also knows at each moment whether a stop must
// wait for the step to end. Steps are numbered over the whole run.
import sumBy from 'lodash/sumBy.js';
import { secondsSince } from '../../base/deadline.js';
import { duration } from '../../base/format.js';
import { usesAdvantage } from '../../model/policy/training.js';
import type { Episode, StepMetrics } from '../../plugin/domain.js';
import type { Trainer } from '../../plugin/trainer.js';
import type { Stage } from '../../recipe/load.js';
import type { StageFacts } from '../../recipe/lock-file.js';
import { shownConfig } from '../../recipe/secrets.js';
import type { Advantages } from '../../train/advantages.js';
import type { BatchPlan } from '../../train/batch.js';
import { keptEpisodes } from '../../train/collect.js';
import { outcomeOf, type EvaluationPoint } from '../../train/evaluation.js';
import { summarize, type Evaluation } from '../../train/figures.js';
import type { Recorder } from '../../train/loop.js';
import { validationValue } from '../checkpoints/retention.js';
import type { Saver } from '../checkpoints/saver.js';
import { evaluationName } from '../folder/episodes.js';
import { readMetrics } from '../folder/metrics.js';
import { headlineOf, noEvaluations, type StageSummary } from '../folder/summary.js';
import type { RunRecord } from '../record.js';
import { evaluationText } from '../result-text.js';
import { computeGain, dropIncomparable, originOf, type EvaluationSettings } from './gain.js';
import { Loggers } from './loggers.js';
import { planText, stepText } from './progress-text.js';
import { changesIn } from './provenance.js';

export interface StageStart {
  /** For the lock file. Absent where the stage's are on record. */
  readonly facts?: StageFacts;
  readonly settings: EvaluationSettings;
  /** A plugin's state changes while episodes are played. */
  readonly changesInRollouts: boolean;
}

export class StageRecorder implements Recorder {
  /** The steps that the stage had taken when it was started, or resumed. */
  readonly done: number;
  /** Whether the work under way can be dropped at once, and the last step still be saved. Otherwise a stop waits until it can. */
  droppable = true;
  loggers: Loggers | undefined;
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
    private readonly start: StageStart,
  ) {
    const fresh = { name: stage.name, steps: 0, optimizer_updates: 0, checkpoint: null, best: null, eval: noEvaluations() };
    if (!run.summaryOf(stage)) run.stages.push(fresh);
    this.summary = run.summaryOf(stage)!;
    this.done = this.summary.steps;
    this.earlierSteps = sumBy(run.stages.slice(0, run.stages.indexOf(this.summary)), 'steps');
    this.summary.learns_from = trainer.slots.objective.learnsFrom;
    this.sampled = this.summary.learns_from === 'rollouts';
  }

  /** The first to write in the run folder. An evaluation has no `plan`. */
  begin(plan?: BatchPlan): void {
    const { run, stage, trainer } = this;
    const { facts, settings } = this.start;
    const { dir, lock } = run.folder;
    const recorded = facts && lock.addStage(stage.name, facts);
    for (const change of recorded ? changesIn(facts, recorded) : []) run.warnOfChange(stage.name, change);
    if (dropIncomparable(this.summary.eval, settings.test)) {
      run.display.note(`${stage.name}: an evaluation on record was not made with these tasks and settings, so it will be made again`);
    }
    this.report('training', this.done, plan ? trainer.config.grpo.max_num_steps : 0);
    run.writeSummary();
    const logged = { dir, recipe: run.recipe.name, stage: stage.name, config: shownConfig(run.recipe, stage) };
    // A `before` that is made late has no place in a logger's order of steps.
    if (facts) this.loggers = new Loggers(trainer, { ...logged, step: this.earlierSteps + this.done });
    if (plan) run.display.note(planText(plan, trainer.config, trainer.slots));
  }

  history(): StepMetrics[] {
    return this.done > 0 ? readMetrics(this.run.folder.dir).filter(({ stage }) => stage === this.stage.name) : [];
  }

  has(when: EvaluationPoint): boolean {
    const { eval: made } = this.summary;
    return typeof when === 'number' ? made.periodic.some(({ step }) => step === this.earlierSteps + when) : made[when] !== null;
  }

  entering(phase: 'rollouts' | 'learning'): void {
    this.trainingStart ??= performance.now();
    this.report('training', this.summary.steps, this.trainer.config.grpo.max_num_steps);
    if (phase === 'rollouts') this.run.timeLimit.expect(this.lastStepSeconds);
    if (phase === 'rollouts' || this.droppable) this.stopIfAsked();
    this.droppable = phase === 'rollouts' && !this.start.changesInRollouts;
    if (!this.droppable) this.saver.leaveBoundary();
  }

  evaluating(when: EvaluationPoint, finished: number, total: number): void {
    this.report(this.activityOf(when), finished, total);
    if (finished === 0) {
      this.stopIfAsked();
      this.droppable = true;
      void this.run.refresh();
    }
    this.run.display.count(this.evaluationLabel(when), finished, total);
  }

  async evaluated(when: EvaluationPoint, episodes: readonly Episode[]): Promise<void> {
    const { run, stage, summary } = this;
    const { config, policy, signal } = this.trainer;
    signal.throwIfAborted();
    this.droppable = false;
    const isPeriodic = typeof when === 'number';
    const name = evaluationName(stage.name, isPeriodic ? this.earlierSteps + when : when);
    const origin = originOf(run, stage);
    const outcomes = episodes.map(outcomeOf);
    const evaluation: Evaluation = { ...summarize(outcomes), ...this.start.settings[isPeriodic ? 'periodic' : 'test'] };
    const compared = when === 'after' && origin ? evaluationName(summary.eval.before ? stage.name : origin.name, 'before') : undefined;
    await run.folder.episodes.writeEvaluation(name, episodes, config.run.keep_eval_episodes, policy.chat, compared);
    run.folder.episodes.writeLines(`${name}.outcomes`, outcomes);
    this.limitEpisodes();

    const isBest = isPeriodic && this.isBest(evaluation);
    const isOfEarlier = when === 'before' && !this.start.facts && origin !== stage;
    if (isPeriodic) summary.eval.periodic.push({ step: this.earlierSteps + when, ...evaluation });
    else summary.eval[when] = isOfEarlier ? { ...evaluation, measured_in: origin!.name } : evaluation;
    if (!isPeriodic) computeGain(run, stage);
    this.loggers?.log(this.earlierSteps + summary.steps, evaluation.split === 'test' ? 'eval' : 'val', evaluation);
    if (isBest) await this.saver.save();
    run.keepCheckpoints(stage);
    run.writeSummary();
    const headline = headlineOf(config.checkpointing.metric_name, summary.eval);
    run.display.finish(`${this.evaluationLabel(when)}  ${evaluationText(evaluation, headline)}`);
    await run.refresh();
  }

  async stepped(stageStep: number, metrics: StepMetrics, episodes: readonly Episode[], advantages: Advantages): Promise<void> {
    const { stage, config, policy, slots } = this.trainer;
    const step = this.earlierSteps + stageStep;
    const kept = keptEpisodes(episodes, advantages, config.run.keep_train_episodes);
    await this.run.folder.episodes.write(`step-${step}`, kept, policy.chat, usesAdvantage(slots.objective) ? advantages : undefined);
    this.limitEpisodes();
    this.run.appendMetrics({ step, stage, stage_step: stageStep, ...metrics });
    this.loggers?.log(step, 'train', metrics);
    this.summary.steps = stageStep;
    this.summary.optimizer_updates += metrics.optimizer_updates;
    this.lastStepSeconds = Number(metrics.step_seconds);
    this.checkMetricName(metrics);

    const steps = config.grpo.max_num_steps;
    this.report('training', stageStep, steps);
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
    const value = validationValue(evaluation, metric);
    const rivals = this.summary.eval.periodic.filter(({ protocol }) => protocol === evaluation.protocol);
    const earlier = rivals.flatMap((each) => validationValue(each, metric) ?? []);
    return value !== undefined && earlier.every((other) => (higher ? value >= other : value <= other));
  }

  private report(activity: string, finished: number, total: number): void {
    this.run.progress = { stage: this.stage.name, activity, finished, total };
  }

  private stopIfAsked(): void {
    this.run.signal.throwIfAborted();
    this.trainer.signal.throwIfAborted();
  }

  private limitEpisodes(): void {
    const most = this.trainer.config.run.keep_episodes_mb;
    if (most === null || !this.run.folder.episodes.limit.shrinkTo(most * 1e6)) return;
    const finding = `episodes/ has reached run.keep_episodes_mb, which is ${most}`;
    this.run.warn('', 'episodes', `${finding}, so the oldest steps' episodes are removed`);
  }

  private checkMetricName(metrics: StepMetrics): void {
    const name = this.trainer.config.checkpointing.metric_name;
    if (!name?.startsWith('train:') || Object.hasOwn(metrics, name.slice('train:'.length))) return;
    const finding = `checkpointing.metric_name is ${name}, which is not measured, so later counts as better`;
    this.trainer.warn('metric_name', `${finding}\n  a step has ${Object.keys(metrics).join(', ')}`);
  }

  private activityOf(when: EvaluationPoint): string {
    if (typeof when !== 'number') return `evaluation ${when} training`;
    return `${this.start.settings.periodic.split === 'test' ? 'evaluation' : 'validation'} at step ${when}`;
  }

  private evaluationLabel(when: EvaluationPoint): string {
    return `${this.trainer.stage}: ${this.activityOf(when)}`;
  }
}
