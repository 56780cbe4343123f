// The trainer's rules across keys, one function each. A rule about a plugin's options belongs in that plugin's `check`.
import get from 'lodash/get.js';
import type { ModelFiles } from '../../model/hub/model-files.js';
import type { CheckContext, SlotName } from '../../plugin/define.js';
import { INDIRECT } from '../../plugin/wiring.js';
import { mostSamples } from '../../train/batch.js';
import { CLEAN } from '../../train/corruptions.js';
import { generationSettings, tokenBudget } from '../../train/generation.js';
import { evaluates } from '../../train/splits.js';

/** A stage as the trainer's own rules see it. A rule that reads what is not known is passed over. */
export interface StageFacts extends Omit<CheckContext, 'key'> {
  /** Whether the objective learns from rollouts. */
  samples(): boolean;
  /** Whether it learns from their rewards. */
  usesAdvantage(): boolean;
  /** Whether some plugin of the stage needs the slot. */
  isNeeded(slot: SlotName): boolean;
  /** Undefined when the model is not on this machine. */
  readonly model?: { readonly files: ModelFiles; readonly contextLength: number };
}

const MOST_EPISODES_IN_STEP = 100_000;
/** The settings that every image is enlarged to, in pixels. */
const MOST_UPSCALING = { min_pixels: 8192 ** 2, 'size.longest_edge': 8192 };

const STEPS = 'grpo.max_num_steps';
const VAL_SAMPLES = 'grpo.val_num_generations_per_prompt';
const EVALUATIONS = ['grpo.val_at_start', 'grpo.val_at_end', 'grpo.val_period'];

function inSection(section: string, ...names: string[]): string[] {
  return names.map((name) => `${section}.${name}`);
}

function sampling(...names: string[]): string[] {
  return inSection('policy.generation', ...names);
}

function rollsOut({ config, samples }: StageFacts): boolean {
  return config.grpo.max_num_steps > 0 && samples();
}

function stepIsBounded({ config: { grpo }, samples, error }: StageFacts): void {
  const { num_prompts_per_step: prompts, num_generations_per_prompt: generations } = grpo;
  if (grpo.max_num_steps === 0 || prompts * generations <= MOST_EPISODES_IN_STEP || !samples()) return;
  const keys = inSection('grpo', 'num_generations_per_prompt', 'num_prompts_per_step');
  const message = `${keys.join(' × ')} is ${prompts * generations} episodes in a step, above the limit of ${MOST_EPISODES_IN_STEP}`;
  error(keys, message, "a step's episodes are all held in memory: lower one of the two, and take more steps");
}

function imagesAreBounded({ config, error }: StageFacts): void {
  for (const [name, most] of Object.entries(MOST_UPSCALING)) {
    const key = `policy.image_processor_kwargs.${name}`;
    const value: unknown = get(config, key);
    if (typeof value === 'number' && value > most) error([key], `${key} must be at most ${most}, not ${value}`);
  }
}

function sequenceFitsModel({ config, model, error }: StageFacts): void {
  const key = 'policy.max_total_sequence_length';
  const length = config.policy.max_total_sequence_length;
  if (!model || length === null || length <= model.contextLength) return;
  error(
    [key, 'policy.model_name'],
    `${key} allows a prompt and reply of ${length} tokens, but the context of ${model.files.name} is ${model.contextLength}`,
    `set it to at most ${model.contextLength}, or to null for the whole context`,
  );
}

function replyLeavesRoom(stage: StageFacts, name: 'max_new_tokens' | 'val_max_new_tokens'): void {
  const { config, model, error } = stage;
  const { generation, max_total_sequence_length: stated } = config.policy;
  const { total: limit, isStated } = tokenBudget(stated, model?.contextLength ?? Infinity, generation.max_new_tokens);
  const tokens = generation[name];
  if (tokens === null || tokens < limit) return;
  const inEvaluation = evaluates(config) && (name === 'val_max_new_tokens' || generation.val_max_new_tokens === null);
  if (!inEvaluation && !(name === 'max_new_tokens' && rollsOut(stage))) return;
  const [key, cap] = [`policy.generation.${name}`, 'policy.max_total_sequence_length'];
  const bound = isStated ? `${cap} limits the context to ${limit}` : `the context of ${model!.files.name} is ${limit}`;
  error(
    [key, isStated ? cap : 'policy.model_name'],
    `${key} is ${tokens}, but ${bound} tokens for a prompt and its reply together`,
    `lower it to leave room for the prompt, or ${isStated ? `raise ${cap}` : 'choose a model with a longer context'}`,
  );
}

function corruptionsAreMembers({ config, error, noEffect }: StageFacts): void {
  const members = Object.keys(config.corruption);
  if (members.length === 0) return noEffect(['data.corruption'], ['corruption'], 'the corruption slot is empty');
  for (const set of ['train', 'test'] as const) {
    const key = `data.corruption.${set}`;
    const known = set === 'test' ? [CLEAN, ...members] : members;
    const unknown = config.data.corruption[set]?.filter((name) => !known.includes(name)) ?? [];
    if (unknown.length === 0) continue;
    const hint = `choose among ${known.join(', ')}, or set ${key}=null for all`;
    const clean = unknown.includes(CLEAN) ? '; data.corruption.clean_share gives clean episodes' : '';
    error([key, 'corruption'], `${key} names ${unknown.join(', ')}, which the corruption slot does not hold`, hint + clean);
  }
}

function noSteps({ config, noEffect }: StageFacts): void {
  if (config.grpo.max_num_steps > 0) return;
  const keys = [
    ...['loss', 'checkpointing', 'batch', 'advantage', 'objective', 'clipping', 'kl', 'optimizer', 'scheduler', 'guard'],
    'run.keep_train_episodes',
    ...inSection('data', 'shuffle', 'corruption.train', 'corruption.clean_share'),
    ...inSection('grpo', 'num_prompts_per_step', 'num_generations_per_prompt', 'num_passes', 'val_period', 'async_grpo'),
    ...inSection('policy', 'train_global_batch_size', 'max_grad_norm', 'max_skipped_updates'),
  ];
  noEffect(keys, [STEPS], `${STEPS} is 0, so nothing is trained`);
}

function noRollouts({ config, samples, noEffect }: StageFacts): void {
  if (samples()) return;
  const reason = `objective ${config.objective.plugin} learns from demonstrations, not from rollouts`;
  const keys = ['advantage', 'batch', 'guard', 'loss.drop_zero_advantage', 'grpo.num_generations_per_prompt', 'grpo.async_grpo'];
  noEffect(keys, ['objective'], reason);
}

function synchronous({ config, noEffect }: StageFacts): void {
  const key = 'grpo.async_grpo.enabled';
  if (!config.grpo.async_grpo.enabled) noEffect(['grpo.async_grpo.max_trajectory_age_steps'], [key], `${key} is false`);
}

function noAdvantage({ config, usesAdvantage, noEffect }: StageFacts): void {
  if (usesAdvantage()) return;
  noEffect(['advantage', 'loss.drop_zero_advantage'], ['objective'], `objective ${config.objective.plugin} is set to use no reward`);
}

function unneededSlots({ config, isNeeded, noEffect }: StageFacts): void {
  for (const slot of INDIRECT) {
    if (!isNeeded(slot)) noEffect([slot], ['objective'], `objective ${config.objective.plugin} does not use the ${slot} slot`);
  }
}

function periods({ config: { grpo, checkpointing }, noEffect }: StageFacts): void {
  const steps = `${STEPS} is ${grpo.max_num_steps}`;
  if (grpo.val_period > grpo.max_num_steps) noEffect(['grpo.val_period'], [STEPS], `${steps}, so training ends before the first period`);
  if (checkpointing.save_period >= grpo.max_num_steps) {
    noEffect(['checkpointing.save_period'], [STEPS], `${steps}, and the last step is saved anyway`);
  }
}

function noEvaluation({ config, noEffect }: StageFacts): void {
  if (evaluates(config)) return;
  const keys = [...sampling('val_max_new_tokens', 'val_temperature', 'val_top_p'), 'run.keep_eval_episodes', VAL_SAMPLES];
  noEffect(keys, EVALUATIONS, 'grpo.val_at_start, val_at_end and val_period ask for no evaluation');
}

function samplingOnlyInEvaluation(stage: StageFacts): void {
  const { config, noEffect } = stage;
  if (rollsOut(stage)) return;
  const causes = ['objective', STEPS, ...EVALUATIONS];
  if (!evaluates(config)) {
    const keys = ['sampler', ...sampling('temperature', 'top_p', 'top_k', 'stop_strings')];
    return noEffect(keys, causes, 'nothing is sampled, since there are no rollouts and no evaluation');
  }
  for (const name of ['temperature', 'top_p'] as const) {
    const [key, own] = sampling(name, `val_${name}`) as [string, string];
    if (config.policy.generation[`val_${name}`] !== null) noEffect([key], [...causes, own], `only evaluation samples, and it uses ${own}`);
  }
}

function greedy(stage: StageFacts): void {
  const { config, noEffect } = stage;
  if (config.policy.generation.top_k === 1) {
    // The temperature of rollouts is also that of the loss.
    const keys = sampling('top_p', 'val_top_p', 'val_temperature', ...(rollsOut(stage) ? [] : ['temperature']));
    noEffect(keys, sampling('top_k'), 'policy.generation.top_k is 1, so decoding is greedy');
  } else if (generationSettings(config, 'evaluation').temperature === 0) {
    const keys = sampling('val_top_p', ...(rollsOut(stage) ? [] : ['top_p', 'top_k']));
    noEffect(keys, sampling('val_temperature'), 'policy.generation.val_temperature is 0, so evaluation is greedy');
  }
}

function wholeBatch({ config, samples, noEffect }: StageFacts): void {
  const key = 'policy.train_global_batch_size';
  const size = config.policy.train_global_batch_size;
  const most = size === null ? 0 : mostSamples(config, samples() ? config.grpo.num_generations_per_prompt : 1);
  if (size === null || size >= most) noEffect(['loss.normalize_over'], [key], `each update takes all of a step's samples; see ${key}`);
  if (size !== null && size > most) {
    const causes = ['loss.sample_unit', ...inSection('grpo', 'num_prompts_per_step', 'num_generations_per_prompt', 'max_rollout_turns')];
    noEffect([key], causes, `a step has at most ${most} samples`);
  }
}

function loopNeverReached({ config: { grpo }, noEffect }: StageFacts): void {
  if (grpo.loop_limit <= (grpo.max_rollout_turns ?? Infinity)) return;
  noEffect(['grpo.loop_limit'], ['grpo.max_rollout_turns'], `grpo.max_rollout_turns is ${grpo.max_rollout_turns}, so episodes end sooner`);
}

function revisionOfFolder({ model, noEffect }: StageFacts): void {
  if (!model || model.files.revision !== undefined) return;
  noEffect(['policy.revision'], ['policy.model_name'], `${model.files.name} is a folder, not a model on the hub`);
}

/** Of two reasons why a key has no effect, the earlier is given. */
export const RULES: readonly ((stage: StageFacts) => void)[] = [
  stepIsBounded,
  imagesAreBounded,
  sequenceFitsModel,
  (stage) => replyLeavesRoom(stage, 'max_new_tokens'),
  (stage) => replyLeavesRoom(stage, 'val_max_new_tokens'),
  corruptionsAreMembers,
  noSteps,
  noRollouts,
  synchronous,
  noAdvantage,
  unneededSlots,
  periods,
  noEvaluation,
  samplingOnlyInEvaluation,
  greedy,
  wholeBatch,
  loopNeverReached,
  revisionOfFolder,
];
