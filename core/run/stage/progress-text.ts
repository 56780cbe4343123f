// The lines that a stage prints as it goes: its tasks, its batch plan and each step.
import type { RecipeConfig } from '../../../schemas/options.js';
import { counted } from '../../base/format.js';
import type { StepMetrics, TaskSplits } from '../../plugin/domain.js';
import type { Trainer } from '../../plugin/trainer.js';
import type { BatchPlan, Range } from '../../train/batch.js';

export function splitsText({ train, validation, test }: TaskSplits): string {
  const counts = [[train, 'training'], [validation, 'validation'], [test, 'test']] as const;
  return counts.flatMap(([tasks, noun]) => (tasks ? counted(tasks.length, `${noun} task`) : [])).join(', ');
}

export function planText(plan: BatchPlan, config: RecipeConfig, { objective, lora }: Trainer['slots']): string {
  const sampled = objective.learnsFrom === 'rollouts';
  const { grpo, loss, policy, clipping } = config;
  const range = ([least, most]: Range, noun: string): string => (least === most ? '' : `${least} to `) + counted(most, noun);
  const groups = `${counted(grpo.num_prompts_per_step, 'task')} × ${counted(grpo.num_generations_per_prompt, 'rollout')}`;
  const batchSize = policy.train_global_batch_size;
  const size = batchSize === null ? 'all samples in each' : `up to ${counted(batchSize, 'sample')} each`;
  const age = counted(grpo.async_grpo.max_trajectory_age_steps, 'step');
  const [least, most] = plan.updates;
  let engages = 'can engage from the second update of a step';
  if (lora.adapter?.dropout) engages = 'can engage in every update, since lora.dropout moves the ratio';
  else if (most === 1) engages = 'cannot engage: with one update a step, every ratio is 1';
  else if (least === 1) engages = `can engage only in a step with over ${counted(batchSize!, 'sample')}`;
  return [
    `batch plan: ${counted(grpo.max_num_steps, 'step')} of`,
    `  ${counted(plan.episodes, 'episode')} (${sampled ? groups : 'demonstrations'})`,
    `  ${range(plan.samples, 'sample')}, one per ${loss.sample_unit}`,
    `  ${range(plan.updates, 'optimizer update')} (${size}; passes: ${grpo.num_passes})`,
    `  loss: ${loss.aggregation}, normalised over the ${loss.normalize_over}`,
    ...(sampled ? [`  clipping (${clipping.plugin}) ${engages}`] : []),
    ...(sampled && grpo.async_grpo.enabled ? [`  asynchronous: episodes up to ${age} old, so the run will not repeat exactly`] : []),
  ].join('\n');
}

export function stepText(metrics: StepMetrics, sampled: boolean): string {
  const { reward_mean: reward, success_rate: success, loss, grad_norm: gradient, kl, teacher_kl: teacher } = metrics;
  const hasReward = teacher === undefined || reward !== 0 || Object.keys(metrics.reward_terms ?? {}).length > 0;
  const ofRollouts = { ...(hasReward && { reward, success }), 'KL to the teacher': teacher, gradient, kl };
  const figures = Object.entries(sampled ? ofRollouts : { loss, gradient });
  const masked = metrics['masked_episodes'];
  const shown = figures.flatMap(([name, value]) => (typeof value === 'number' ? `${name} ${value.toPrecision(3)}` : []));
  return [...shown, ...(masked ? [`(without ${String(masked)} of ${metrics.episodes} episodes, which are masked)`] : [])].join('  ');
}
