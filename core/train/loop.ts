// The one training loop. A step collects episodes, estimates their advantages, learns from them, and records what happened.
// It knows no paper and no plugin: all that differs between them is in the trainer's slots.
import { secondsSince } from '../base/deadline.js';
import type { Episode, StepMetrics, TaskSplits } from '../plugin/domain.js';
import type { Trainer } from '../plugin/trainer.js';
import { estimateAdvantages, type Advantages } from './advantages.js';
import { planBatch, type BatchPlan } from './batch.js';
import { allEpisodes, collect } from './collect.js';
import { evaluationSize } from './corruptions.js';
import { EpisodeSource } from './episode-source.js';
import { evaluate, type EvaluationPoint } from './evaluation.js';
import { learn } from './learn.js';
import { stepMetrics, workOf } from './metrics.js';
import { Monitor } from './monitor.js';

/** Where the loop's results go. Steps count from 1 within the stage. */
export interface Recorder {
  /** Called first, once nothing can refuse the stage any more. */
  begin(plan: BatchPlan): void;
  /** True for an evaluation that is on record already, as after resuming. */
  has?(point: EvaluationPoint): boolean;
  /** The metrics of the steps that a resumed stage has behind it. */
  history?(): readonly StepMetrics[];
  /** Until `learning` begins, a step has changed nothing that a checkpoint holds. It may throw, to stop between steps. */
  entering?(phase: 'rollouts' | 'learning'): void;
  evaluating(point: EvaluationPoint, finished: number, total: number): void;
  evaluated(point: EvaluationPoint, episodes: readonly Episode[]): Promise<void>;
  stepped(step: number, metrics: StepMetrics, episodes: readonly Episode[], advantages: Advantages): Promise<void>;
  checkpoint(step: number): Promise<void>;
}

/** It starts after the `done` steps that a resumed stage has behind it. */
export async function train(trainer: Trainer, splits: TaskSplits, recorder: Recorder, done = 0): Promise<void> {
  const { config, slots, policy, teacher, signal } = trainer;
  const { max_num_steps: steps, val_at_start, val_at_end, val_period } = config.grpo;
  const { objective, optimizer, sampler, scheduler } = slots;
  const sampled = objective.learnsFrom === 'rollouts';
  const plan = planBatch(config, splits.train, sampled ? config.grpo.num_generations_per_prompt : 1);
  if (sampled && done < steps) await sampler.prepareToTrain?.(policy);
  recorder.begin(plan);

  const source = new EpisodeSource(trainer, splits.train);
  const test = async (point: EvaluationPoint): Promise<void> => {
    if (recorder.has?.(point)) return;
    await source.idle();
    await evaluateAndRecord(trainer, splits, recorder, point);
  };
  // Beside the test at the end, the last step is validated, so that it can be the best; it is not tested twice.
  const testsAfter = (step: number): boolean => (step === steps && val_at_end ? !!splits.validation : isDue(step, val_period));
  const monitor = new Monitor(trainer, recorder.history?.());

  if (done === 0 && val_at_start) await test('before');
  if (done > 0 && testsAfter(done)) await test(done);
  for (let step = done + 1; step <= steps; step++) {
    recorder.entering?.('rollouts');
    const start = performance.now();
    const before = workOf(policy, source);

    const collected = await collect(trainer, source, step - 1, () => recorder.entering?.('learning'));
    const { played, batch } = collected;
    const advantages = estimateAdvantages(trainer, batch, step);

    const trainingStart = performance.now();
    const lrFactor = scheduler.factor(step - 1, steps);
    recorder.entering?.('learning');
    const learned = await learn({ config, policy, teacher, objective, sampler, signal, step }, batch, advantages, lrFactor);
    sampler.weightsChanged?.();

    const seconds = { trainingSeconds: secondsSince(trainingStart), stepSeconds: secondsSince(start) };
    const cost = { ...workOf(policy, source, before), ...seconds, overlaps: sampled && config.grpo.async_grpo.enabled };
    const metrics = stepMetrics(collected, advantages, learned, optimizer.lr * lrFactor, cost);
    const advantageOf = new Map(batch.map((episode, index) => [episode, advantages[index]!]));
    await recorder.stepped(step, metrics, allEpisodes(collected), advantageOf);
    monitor.step(metrics, played.episodes, learned.updates);

    if (step === steps || isDue(step, config.checkpointing.save_period)) await recorder.checkpoint(step);
    if (testsAfter(step)) await test(step);
  }
  monitor.end();
  if (val_at_end) await test('after');
}

export async function evaluateAndRecord(trainer: Trainer, splits: TaskSplits, recorder: Recorder, point: EvaluationPoint): Promise<void> {
  const tasks = (typeof point === 'number' && splits.validation) || splits.test;
  const total = evaluationSize(trainer.config, tasks.length);
  recorder.evaluating(point, 0, total);
  await recorder.evaluated(point, await evaluate(trainer, tasks, point, (finished) => recorder.evaluating(point, finished, total)));
}

function isDue(step: number, period: number): boolean {
  return period > 0 && step % period === 0;
}
