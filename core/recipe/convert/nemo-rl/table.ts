// NeMo RL's GRPO config, key by key. The defaults are those of NeMo RL 7ea279a: its code's where it has one, and otherwise those of
// examples/configs/grpo_math_1B.yaml.
import get from 'lodash/get.js';
import type { RecipeConfig } from '../../../../schemas/options.js';
import { MISSING } from '../../../config/node.js';
import type { Foreign } from '../foreign-config.js';
import {
  cappedWeights, clipBounds, CORRECTION, divisorUpTo, episodesPerStep, evenSplit, hasKl, NO_GAP, periodWithin, readAdvantage, readClipping,
  replyCap, unlessAuto,
} from '../mappings.js';
import {
  cluster, feature, harmless, inert, like, mapped, only, paired, perMachine, Reference, task, under, Unknown, unsupported, within,
  type Departure, type Framework, type Row,
} from '../table.js';
import { BACKEND_ROWS, torchSection, usesMegatron } from './backends.js';
import { BATCH_ROWS } from './batch.js';
import { EXAMPLE_SCHEDULE, readScheduler, writeScheduler } from './scheduler.js';

const GENERATION = 'policy.generation';
const CONTEXT = 'policy.max_total_sequence_length';
const CAP = `${GENERATION}.max_new_tokens`;
const TOP_K = `${GENERATION}.top_k`;
const GRAD_NORM = 'policy.max_grad_norm';
const MICRO_BATCH = 'policy.train_micro_batch_size';
const ESTIMATOR = 'grpo.adv_estimator';
const GSPO = 'loss_fn.sequence_level_importance_ratios';
const CISPO = 'loss_fn.use_cispo';
const [ASYNC, AGE] = ['grpo.async_grpo.enabled', 'grpo.async_grpo.max_trajectory_age_steps'];
const CORRECTS = 'loss_fn.use_importance_sampling_correction';
const TRUNCATED = 'loss_fn.truncated_importance_sampling';
const METRIC = 'checkpointing.metric_name';
const KWARGS = 'policy.tokenizer.chat_template_kwargs';
const GYM_KWARGS = 'env.nemo_gym.policy_model.responses_api_models.vllm_model.extra_body.chat_template_kwargs';
const GYM_TURNS = /^env\.nemo_gym\.[^.]+\.responses_api_agents\.[^.]+\.max_steps$/;
/** What NeMo RL writes for "no limit". */
const ENDLESS = { steps: 1_000_000, turns: 999_999, checkpoints: 1_000_000 };

const usesGym = (theirs: Foreign): boolean => theirs.flag('env.should_use_nemo_gym');
const gymTurns = (theirs: Foreign): number[] => {
  return [...new Set([...theirs.leaves.keys()].filter((key) => GYM_TURNS.test(key)).map((key) => theirs.number(key)))];
};
const episodes = (theirs: Foreign): number => theirs.number('grpo.num_prompts_per_step') * theirs.number('grpo.num_generations_per_prompt');

function steps(theirs: Foreign): number | null {
  return theirs.number('grpo.max_num_steps') < ENDLESS.steps ? theirs.number('grpo.max_num_steps') : null;
}

/** NeMo RL refuses a step that is not a whole number of updates. */
function updateSize(ours: RecipeConfig): number {
  return divisorUpTo(episodesPerStep(ours), ours.policy.train_global_batch_size ?? Infinity);
}

/** An evaluation setting. NeMo RL lets it differ from training's only under NeMo Gym. In a recipe, null is "as in training". */
function validation(name: 'temperature' | 'top_p'): Row {
  const [key, training] = [`${GENERATION}.val_${name}`, `${GENERATION}.${name}`];
  return mapped(
    { [key]: null },
    (theirs) => ({ [key]: [training, `.${name}`].some((other) => theirs.follows(key, other)) ? null : theirs.numberOrNull(key) }),
    ({ env, policy }) => ({ [key]: (env.plugin === 'nemo_gym' ? policy.generation[`val_${name}`] : null) ?? new Reference(training) }),
  );
}

function evaluatesDifferently(theirs: Foreign): boolean {
  return ['temperature', 'top_p'].some((name) => {
    return ![null, theirs.value(`${GENERATION}.${name}`)].includes(theirs.value(`${GENERATION}.val_${name}`));
  });
}

function epochsCanEnd(theirs: Foreign): boolean {
  return theirs.number('grpo.max_num_epochs') < (steps(theirs) ?? Infinity);
}

/** `val:accuracy` is the mean reward. Any other metric is one of the environment's own. */
function ranksByReward(theirs: Foreign): boolean {
  const validates = theirs.number('grpo.val_period') > 0 || theirs.flag('grpo.val_at_end');
  return theirs.isUnset(METRIC) || (validates && theirs.value(METRIC) === 'val:accuracy');
}

const PROTOCOL: Row[] = [
  paired('grpo.seed', 42, 'seed'),
  paired('data.shuffle', true, 'data.shuffle'),
  paired('grpo.num_prompts_per_step', 32, 'grpo.num_prompts_per_step'),
  paired('grpo.num_generations_per_prompt', 16, 'grpo.num_generations_per_prompt'),
  mapped(
    { 'grpo.max_num_steps': ENDLESS.steps, 'grpo.max_num_epochs': 1 },
    (theirs) => {
      const rule = `${theirs.number('grpo.max_num_epochs')} × the training tasks ÷ ${theirs.number('grpo.num_prompts_per_step')}`;
      return { 'grpo.max_num_steps': steps(theirs) ?? new Unknown(`the original ends with its epochs, after ${rule} steps`) };
    },
    // An epoch has at least one step, so this many never end the run early.
    ({ grpo }) => ({ 'grpo.max_num_steps': grpo.max_num_steps, 'grpo.max_num_epochs': grpo.max_num_steps }),
  ),
  // Both count samples, and NeMo RL's sample is an episode.
  mapped(
    { 'policy.train_global_batch_size': 512 },
    (theirs) => ({ 'policy.train_global_batch_size': theirs.number('policy.train_global_batch_size'), 'loss.sample_unit': 'episode' }),
    (ours) => ({ 'policy.train_global_batch_size': updateSize(ours) }),
  ),
  paired(MICRO_BATCH, 4, MICRO_BATCH, undefined, (ours) => evenSplit(ours, updateSize(ours)).microBatch),
  ...feature(
    (theirs) => !usesGym(theirs),
    "NeMo Gym's agent decides the turns",
    mapped(
      { 'grpo.max_rollout_turns': 1 },
      (theirs) => {
        const turns = theirs.number('grpo.max_rollout_turns');
        return { 'grpo.max_rollout_turns': turns < ENDLESS.turns ? turns : null };
      },
      ({ grpo }) => ({ 'grpo.max_rollout_turns': grpo.max_rollout_turns ?? ENDLESS.turns }),
    ),
  ),
  ...only((theirs) => usesGym(theirs) && gymTurns(theirs).length === 1, {
    ...mapped({}, (theirs) => ({ 'grpo.max_rollout_turns': gymTurns(theirs)[0] })),
    keys: ['env.nemo_gym.*.responses_api_agents.*.max_steps'],
  }),
  paired(ASYNC, false, ASYNC),
  ...feature((theirs) => theirs.flag(ASYNC), 'asynchronous training is off', paired(AGE, 1, AGE)),
  unsupported('async_rl.sampler', null, 'choosing among rollouts of older weights'),
  inert('a recipe plays each step once, in order, and takes up new weights between two replies', 'grpo.async_grpo', 'async_rl'),
  unsupported('grpo.seq_logprob_error_threshold', null, 'masking samples by their log-probability gap'),
  unsupported('grpo.stop_at_validation_metric', null, 'stopping early'),
  inert('early stopping is off', 'grpo.stop_at_validation_threshold'),
];

const ADVANTAGE: Row[] = [
  mapped(
    {
      [`${ESTIMATOR}.name`]: 'grpo',
      [`${ESTIMATOR}.normalize_rewards`]: like('grpo.normalize_rewards'),
      [`${ESTIMATOR}.use_leave_one_out_baseline`]: like('grpo.use_leave_one_out_baseline'),
      'grpo.normalize_rewards': true,
      'grpo.use_leave_one_out_baseline': true,
    },
    (theirs) => {
      const read = theirs.choice(`${ESTIMATOR}.name`, 'estimator', { grpo: readAdvantage });
      return read(theirs.flag(`${ESTIMATOR}.normalize_rewards`), theirs.flag(`${ESTIMATOR}.use_leave_one_out_baseline`));
    },
    ({ advantage }) => {
      const options = { normalize_rewards: advantage.normalize, use_leave_one_out_baseline: advantage.leave_one_out };
      return { ...within('grpo', options), ...within(ESTIMATOR, { name: 'grpo', ...options }) };
    },
  ),
  inert('the grpo estimator does not read it', ...under(ESTIMATOR, 'minus_baseline reward_weights')),
  unsupported('grpo.advantage_clip_low', null, 'clipping advantages'),
  unsupported('grpo.advantage_clip_high', null, 'clipping advantages'),
  unsupported('grpo.invalid_tool_call_advantage', null, "overwriting a message's advantage"),
  unsupported('grpo.malformed_thinking_advantage', null, "overwriting a message's advantage"),
  unsupported('reward_penalties.penalize_*', false, 'a penalty on the form of a reply'),
  inert('penalties are off', 'reward_penalties.token_ids'),
  unsupported('on_policy_distillation.enabled', false, 'distillation'),
  inert('distillation is off', 'on_policy_distillation'),
];

const LOSS: Row[] = [
  mapped(
    { 'loss_fn.ratio_clip_min': 0.2, 'loss_fn.ratio_clip_max': 0.2, 'loss_fn.ratio_clip_c': null, [GSPO]: false, [CISPO]: false },
    (theirs) => {
      const [low, high] = [theirs.number('loss_fn.ratio_clip_min'), theirs.number('loss_fn.ratio_clip_max')];
      const plugin = theirs.flag(CISPO) ? 'cispo' : theirs.flag(GSPO) ? 'gspo' : 'asymmetric';
      return readClipping(plugin, low, high, theirs.numberOrNull('loss_fn.ratio_clip_c'));
    },
    (ours) => {
      const { low, high, dual } = clipBounds(ours) ?? {};
      const kind = { [GSPO]: ours.clipping.plugin === 'gspo', [CISPO]: ours.clipping.plugin === 'cispo' };
      return { 'loss_fn.ratio_clip_min': low, 'loss_fn.ratio_clip_max': high, 'loss_fn.ratio_clip_c': dual, ...kind };
    },
  ),
  mapped(
    { 'loss_fn.token_level_loss': true },
    (theirs) => ({ 'loss.aggregation': theirs.flag('loss_fn.token_level_loss') ? 'token-mean' : 'seq-mean-token-mean' }),
    // NeMo RL takes GSPO only by sequence, and CISPO only by token.
    ({ loss, clipping: { plugin } }) => ({
      'loss_fn.token_level_loss': plugin === 'cispo' || (plugin !== 'gspo' && loss.aggregation !== 'seq-mean-token-mean'),
    }),
  ),
  mapped(
    { 'loss_fn.reference_policy_kl_penalty': 0.01 },
    (theirs) => {
      const coef = theirs.number('loss_fn.reference_policy_kl_penalty');
      return coef === 0 ? { 'kl.plugin': 'none' } : { 'kl.coef': coef };
    },
    (ours) => ({ 'loss_fn.reference_policy_kl_penalty': hasKl(ours) ? ours.kl.coef : 0 }),
  ),
  ...feature(
    (theirs) => theirs.value('loss_fn.reference_policy_kl_penalty') !== 0,
    'the KL penalty is 0',
    mapped(
      { 'loss_fn.reference_policy_kl_type': 'k3' },
      (theirs) => ({ 'kl.plugin': theirs.choice('loss_fn.reference_policy_kl_type', 'estimator', { k3: 'k3', k2: 'k2', k1: 'k1' }) }),
      (ours) => (hasKl(ours) ? { 'loss_fn.reference_policy_kl_type': ours.kl.plugin } : {}),
    ),
    paired('loss_fn.kl_input_clamp_value', 20, 'kl.input_clamp'),
    paired('loss_fn.kl_output_clamp_value', 10, 'kl.output_clamp'),
    mapped(
      { 'loss_fn.use_on_policy_kl_approximation': false },
      (theirs) => ({ 'kl.importance_weight': theirs.flag('loss_fn.use_on_policy_kl_approximation') ? 'ratio' : 'unit' }),
      ({ kl }) => ({ 'loss_fn.use_on_policy_kl_approximation': kl.importance_weight === 'ratio' }),
    ),
    unsupported('loss_fn.use_kl_in_reward', false, 'KL in the reward'),
  ),
  ...feature(
    (theirs) => theirs.number('policy.train_global_batch_size') < episodes(theirs),
    'with one update a step, every ratio is 1 anyway',
    unsupported('loss_fn.force_on_policy_ratio', false, 'forcing the ratio to 1'),
  ),
  unsupported('loss_fn.disable_ppo_ratio', false, "REINFORCE's loss"),
  unsupported('loss_fn.positive_example_nll_weight', 0, 'a likelihood loss on correct samples'),
  {
    ...inert(NO_GAP, CORRECTS, `${TRUNCATED}_*`),
    write: (ours) => {
      const { level, cap } = cappedWeights(ours) ?? {};
      // NeMo RL weights whole samples under GSPO, and tokens otherwise.
      if (level !== (ours.clipping.plugin === 'gspo' ? 'sequence' : 'token')) return {};
      return { [CORRECTS]: true, [`${TRUNCATED}_type`]: 'tis', [`${TRUNCATED}_ratio`]: cap };
    },
  },
];

const OPTIMIZER: Row[] = feature(
  (theirs) => !usesMegatron(theirs),
  'Megatron has its own optimizer and schedule',
  mapped(
    { 'policy.optimizer.name': 'torch.optim.AdamW' },
    (theirs) => {
      const names = { 'torch.optim.AdamW': 'adamw', 'transformer_engine.pytorch.optimizers.fused_adam.FusedAdam': 'adamw' };
      return { 'optimizer.plugin': theirs.choice('policy.optimizer.name', 'optimizer', names) };
    },
    () => ({ 'policy.optimizer.name': 'torch.optim.AdamW' }),
  ),
  paired('policy.optimizer.kwargs.lr', 5e-6, 'optimizer.lr'),
  paired('policy.optimizer.kwargs.weight_decay', 0.01, 'optimizer.weight_decay'),
  paired('policy.optimizer.kwargs.betas', [0.9, 0.999], 'optimizer.betas'),
  paired('policy.optimizer.kwargs.eps', 1e-8, 'optimizer.eps'),
  cluster('kernels and precision', ...under('policy.optimizer.kwargs', 'foreach fused exp_avg*_dtype master_weights store_param_*')),
  paired(GRAD_NORM, 1, GRAD_NORM, (theirs) => theirs.numberOrNull(GRAD_NORM) ?? 0, ({ policy }) => policy.max_grad_norm || null),
  mapped(
    // A file that names its optimizer can run as it is, and then has no schedule. Any other is meant to lie over the example.
    { 'policy.scheduler': (theirs: Foreign) => (theirs.has('policy.optimizer.name') ? null : EXAMPLE_SCHEDULE) },
    (theirs) => readScheduler(theirs, steps(theirs)),
    writeScheduler,
  ),
);

const MODEL: Row[] = [
  paired('policy.model_name', 'Qwen/Qwen2.5-1.5B', 'policy.model_name', (theirs, key) => theirs.value(key) ?? MISSING),
  mapped(
    { [KWARGS]: null, [GYM_KWARGS]: null },
    (theirs) => ({ [KWARGS]: (usesGym(theirs) ? theirs.value(GYM_KWARGS) : null) ?? theirs.value(KWARGS) ?? {} }),
    ({ policy }) => ({ [KWARGS]: policy.tokenizer.chat_template_kwargs }),
  ),
  unsupported('policy.tokenizer.name', like('policy.model_name'), "another tokenizer than the model's"),
  unsupported('policy.tokenizer.chat_template', 'default', "another chat template than the model's"),
  unsupported('policy.hf_config_overrides', null, "changing the model's config"),
  unsupported('policy.quant_cfg', null, 'quantisation'),
  unsupported(`${GENERATION}.quant_cfg`, null, 'quantisation'),
  inert('quantisation is off', 'policy.quant_*', 'policy.disable_modelopt_layer_spec', `${GENERATION}.real_quant*`),
  unsupported('policy.draft.enabled', false, 'training a draft model'),
  inert('there is no draft model', 'policy.draft'),
  inert('no architecture here has experts', 'policy.router_replay'),
  inert("the model's own config says so", 'policy.is_vlm'),
];

const MODEL_CONTEXT = new Unknown("the model's context");

const SAMPLING: Row[] = [
  paired(CONTEXT, 512, CONTEXT, (theirs) => theirs.numberOrNull(CONTEXT), (ours) => get(ours, CONTEXT) ?? MODEL_CONTEXT),
  paired(CAP, like(CONTEXT), CAP, (theirs) => replyCap(theirs.number(CAP), theirs.numberOrNull(CONTEXT))),
  paired(`${GENERATION}.temperature`, 1, `${GENERATION}.temperature`),
  unsupported(`${GENERATION}.top_p`, 1, "top-p in the loss's log-probabilities"),
  unsupported(TOP_K, [null, -1, 0], "top-k in the loss's log-probabilities"),
  paired(`${GENERATION}.top_p`, 1, `${GENERATION}.top_p`),
  paired(TOP_K, null, TOP_K, (theirs) => Math.max(0, theirs.numberOrNull(TOP_K) ?? 0) || null, (ours) => get(ours, TOP_K) || null),
  validation('temperature'),
  validation('top_p'),
  {
    ...harmless(`${GENERATION}.val_top_k`, like(TOP_K), "evaluation uses training's top_k"),
    write: () => ({ [`${GENERATION}.val_top_k`]: new Reference(TOP_K) }),
  },
  ...feature(
    (theirs) => !usesGym(theirs),
    'NeMo RL clears it for NeMo Gym',
    paired(`${GENERATION}.stop_strings`, null, `${GENERATION}.stop_strings`),
    unsupported(`${GENERATION}.stop_token_ids`, null, "other stop tokens than the model's"),
  ),
  unsupported(`${GENERATION}.bad_words`, null, 'banning words'),
  unsupported(`${GENERATION}.vllm_cfg.precision`, ['bfloat16', 'float16', 'float32', 'auto'], 'sampling from quantised weights'),
  ...only(
    (theirs) => !theirs.isUnset(CONTEXT) && theirs.value(`${GENERATION}.backend`) === 'vllm',
    unsupported(
      `${GENERATION}.vllm_cfg.max_model_len`,
      (theirs: Foreign) => Math.max(theirs.number(CONTEXT), theirs.number(`${GENERATION}.vllm_cfg.max_model_len`)),
      'a shorter limit for sampling than for training',
    ),
  ),
];

const EVALUATION: Row[] = [
  paired('grpo.val_at_start', false, 'grpo.val_at_start'),
  paired('grpo.val_at_end', false, 'grpo.val_at_end'),
  paired('grpo.val_period', 10, 'grpo.val_period', (theirs, key) => Math.max(0, theirs.number(key))),
  harmless('grpo.val_start_at', [-1, 0], 'periodic evaluation starts at once'),
  harmless('grpo.max_val_samples', null, 'every test task is evaluated'),
  paired('grpo.val_num_generations_per_prompt', 1, 'grpo.val_num_generations_per_prompt'),
  ...only(
    ranksByReward,
    mapped(
      { [METRIC]: 'val:accuracy', 'checkpointing.keep_top_k': 3, 'checkpointing.higher_is_better': true },
      (theirs) => {
        const kept = theirs.numberOrNull('checkpointing.keep_top_k') ?? Infinity;
        if (kept >= ENDLESS.checkpoints) return { 'checkpointing.keep_top_k': null };
        return {
          'checkpointing.keep_top_k': kept,
          [METRIC]: theirs.isUnset(METRIC) ? null : 'val:mean_reward',
          'checkpointing.higher_is_better': theirs.flag('checkpointing.higher_is_better'),
        };
      },
      // NeMo RL's validation refuses a keep_top_k of null.
      ({ checkpointing: { metric_name, keep_top_k, higher_is_better } }) => ({
        [METRIC]: metric_name === null ? null : 'val:accuracy',
        'checkpointing.keep_top_k': keep_top_k ?? ENDLESS.checkpoints,
        'checkpointing.higher_is_better': higher_is_better,
      }),
    ),
  ),
  mapped(
    { 'checkpointing.enabled': true, 'checkpointing.save_period': 10 },
    (theirs) => {
      const period = theirs.flag('checkpointing.enabled') ? theirs.number('checkpointing.save_period') : 0;
      return { 'checkpointing.save_period': periodWithin(period, steps(theirs)) };
    },
    ({ checkpointing, grpo }) => ({
      'checkpointing.enabled': true,
      'checkpointing.save_period': checkpointing.save_period || grpo.max_num_steps,
    }),
  ),
];

const SURROUNDINGS: Row[] = [
  task(
    'the data and its prompts',
    ...under('data', 'train validation default dataset_name prompt_file system_prompt_file add_system_prompt max_input_seq_length'),
    ...under('data', 'use_multiple_dataloader custom_dataloader num_prompts_per_dataloader'),
    'policy.tokenizer.video',
  ),
  ...only(usesGym, mapped({ 'env.should_use_nemo_gym': false }, () => ({ 'reward.plugin': 'score' }))),
  task('the environment and its reward', 'env'),
  // A recipe with one worker leaves the cluster to the config that its export lies over.
  perMachine('cluster.gpus_per_node', 'backend.workers', (ours) => {
    return Number(ours.backend.workers) > 1 ? evenSplit(ours, updateSize(ours)).gpus : undefined;
  }),
  perMachine('policy.precision', 'policy.precision', ({ policy }) => unlessAuto(policy.precision)),
  perMachine('policy.dtensor_cfg.activation_checkpointing', 'policy.activation_checkpointing', ({ policy }) => {
    return unlessAuto(policy.activation_checkpointing);
  }),
  cluster('machines and logging', 'cluster', 'logger', 'data_plane', 'data.num_workers', 'grpo.debug_payload_metrics'),
  cluster(
    'where checkpoints go, and which are kept',
    ...under('checkpointing', 'checkpoint_dir metric_name higher_is_better keep_top_k checkpoint_must_save_by ft_*'),
    ...under('checkpointing', 'model_save_format save_consolidated save_optimizer'),
  ),
  cluster(
    'batching, memory and precision',
    ...under('policy', 'logprob_batch_size logprob_chunk_size generation_batch_size dynamic_batching sequence_packing'),
    ...under('policy', 'make_sequence_length_divisible_by offload_* refit_buffer_size_gb activation_checkpointing_enabled'),
    ...under('grpo', 'val_batch_size skip_reference_policy_logprobs_calculation calculate_advantages_on_gpu deduplicate_multimodal_data'),
    'policy.tokenizer.use_fastokens',
  ),
  cluster(
    'the inference server',
    ...under(GENERATION, 'backend vllm_cfg vllm_kwargs sglang_cfg trtllm_cfg trtllm_kwargs dynamo_cfg mcore_generation_config'),
    ...under(GENERATION, 'colocated port_range_* refit_cfg refit_transport lora_refit_mode use_async_rollouts'),
  ),
];

function adaptsEverything(theirs: Foreign): boolean {
  const lora = `policy.${torchSection(theirs)}.lora_cfg`;
  return !usesMegatron(theirs) && theirs.flag(`${lora}.enabled`) && theirs.flag(`${lora}.match_all_linear`);
}

export const NEMO_RL: Framework = {
  title: 'NeMo RL',
  table: [PROTOCOL, BATCH_ROWS, ADVANTAGE, LOSS, OPTIMIZER, BACKEND_ROWS, MODEL, SAMPLING, EVALUATION, SURROUNDINGS].flat(),
  departures: [
    [() => true, 'NeMo RL makes one group of all rollouts with the same prompt; in a recipe each task is its own group.'],
    [
      (theirs) => steps(theirs) !== null && epochsCanEnd(theirs),
      'NeMo RL also stops after grpo.max_num_epochs; a recipe takes all its steps, and starts on the tasks again if they run out.',
    ],
    [
      (theirs) => theirs.value('policy.precision') !== 'float32',
      "NeMo RL computes in bfloat16 by default; a recipe does so only on CUDA: see policy.precision.",
    ],
    [(theirs) => theirs.flag(CORRECTS) && !theirs.flag(ASYNC), CORRECTION],
    [
      (theirs) => theirs.flag(ASYNC),
      "NeMo RL's asynchronous training needs an async vLLM on GPUs of its own. A recipe caps a token's weight at sampler.importance_cap.",
    ],
    [
      (theirs) => evaluatesDifferently(theirs) && !usesGym(theirs),
      "NeMo RL refuses a val_temperature or val_top_p other than training's, unless its config sets env.should_use_nemo_gym.",
    ],
    [
      (theirs) => !theirs.isUnset(`policy.${torchSection(theirs)}.lora_cfg.restore_from`),
      "NeMo RL needs lora_cfg.dim and alpha to equal the saved adapter's, and also looks for it in model/; a recipe names its very folder.",
    ],
    ...['normalize_rewards', 'use_leave_one_out_baseline'].map((name): Departure => [
      (theirs) => theirs.flag(`grpo.${name}`) !== theirs.flag(`${ESTIMATOR}.${name}`),
      `grpo.${name} and ${ESTIMATOR}.${name} disagree; the estimator reads only the second.`,
    ]),
    [
      (theirs) => theirs.flag('grpo.use_dynamic_sampling') && theirs.flag(`${ESTIMATOR}.use_leave_one_out_baseline`),
      "With leave-one-out, NeMo RL's dynamic sampling drops a group's lone winner or loser; a recipe keeps or drops whole groups.",
    ],
    [
      adaptsEverything,
      "match_all_linear adapts a vision tower too, and in some versions the output head; the recipe adapts the decoder's blocks.",
    ],
    [
      (theirs) => usesMegatron(theirs) && theirs.flag('policy.megatron_cfg.peft.enabled'),
      'Megatron has one adapter for q, k and v, and one for gate and up; a recipe has one for each.',
    ],
  ],
};
