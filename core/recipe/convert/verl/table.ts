// verl's GRPO config, key by key. The defaults are those of ppo_trainer.yaml in the release that defaults.json names. Keys of earlier
// releases have rows too.
import get from 'lodash/get.js';
import isEmpty from 'lodash/isEmpty.js';
import type { RecipeConfig } from '../../../../schemas/options.js';
import type { Foreign } from '../foreign-config.js';
import {
  ALL_LINEAR, cappedWeights, clipBounds, CORRECTION, episodesPerStep, evenSplit, hasKl, NEVER, NO_GAP, periodWithin, readAdvantage,
  readClipping, readMegatronSchedule, readSchedule, replyCap, unlessAuto,
} from '../mappings.js';
import {
  cluster, feature, harmless, inert, like, mapped, only, paired, perMachine, Reference, savedAdapter, task, under, Unknown, unsupported,
  type Framework, type Row,
} from '../table.js';
import { DAPO_DEPARTURES, DAPO_ROWS } from './dapo.js';
import unnamed from './defaults.json' with { type: 'json' };
import { hasV1Trainer, isBefore08, usesLegacyWorker } from './releases.js';

const ACTOR = 'actor_rollout_ref.actor';
const OPTIM = `${ACTOR}.optim`;
const ROLLOUT = 'actor_rollout_ref.rollout';
const MODEL = 'actor_rollout_ref.model';
const TURNS = `${ROLLOUT}.multi_turn`;
const AGENT = `${ROLLOUT}.agent.default_agent_loop`;
const VAL = `${ROLLOUT}.val_kwargs`;

const MODE = `${ACTOR}.policy_loss.loss_mode`;
const MODES = { vanilla: 'asymmetric', gspo: 'gspo', cispo: 'cispo' } as const;
const ROLLOUT_IS = 'algorithm.rollout_correction.rollout_is';

const AGGREGATIONS = {
  'token-mean': 'token-mean',
  'seq-mean-token-mean': 'seq-mean-token-mean',
  'seq-mean-token-sum': 'seq-mean-token-sum',
  'seq-mean-token-sum-norm': 'constant-normalized',
};
const ESTIMATORS = { low_var_kl: 'k3', k3: 'k3', mse: 'k2', k2: 'k2', kl: 'k1', k1: 'k1' };

const nameFor = (names: Record<string, string>, ours: unknown): string | undefined => Object.keys(names).find((key) => names[key] === ours);
const usesMegatron = (theirs: Foreign): boolean => theirs.value(`${ACTOR}.strategy`) === 'megatron';
const hasTurns = (theirs: Foreign): boolean => theirs.flag(`${TURNS}.enable`) || theirs.value(AGENT) !== 'single_turn_agent';
const restores = (theirs: Foreign): boolean => !theirs.isUnset(`${MODEL}.lora_adapter_path`);
const startsLora = (theirs: Foreign): boolean => theirs.number(`${MODEL}.lora_rank`) > 0 && !restores(theirs);
const cutsTail = (theirs: Foreign): boolean => theirs.number(`${ROLLOUT}.top_p`) < 1 || theirs.number(`${ROLLOUT}.top_k`) > 0;
const steps = (theirs: Foreign): number | null => theirs.numberOrNull('trainer.total_training_steps');
const aggregates = (theirs: Foreign, mode: string): boolean => theirs.value(`${ACTOR}.loss_agg_mode`) === mode;

function warmupSteps(theirs: Foreign): number | Unknown {
  const [given, ratio] = [theirs.numberOrNull(`${OPTIM}.lr_warmup_steps`) ?? -1, theirs.number(`${OPTIM}.lr_warmup_steps_ratio`)];
  const isGiven = given > 0 || (given === 0 && usesLegacyWorker(theirs));
  // The VeOmni engine reads only the ratio.
  if (isGiven && theirs.value(`${ACTOR}.strategy`) !== 'veomni') return given;
  if (ratio === 0) return 0;
  const total = theirs.numberOrNull(`${OPTIM}.lr_decay_steps`) ?? steps(theirs);
  return total === null ? new Unknown(`${ratio} × grpo.max_num_steps, rounded down`) : Math.trunc(ratio * total);
}

/** An evaluation setting. In a recipe, null is "as in training". */
function validation(name: 'temperature' | 'top_p', byDefault: number): Row {
  const [key, training] = [`${VAL}.${name}`, `${ROLLOUT}.${name}`];
  const read = (theirs: Foreign): number | null => (theirs.follows(key, training) ? null : theirs.number(key));
  const ourKey = `policy.generation.val_${name}`;
  return paired(key, byDefault, ourKey, read, (ours) => get(ours, ourKey) ?? new Reference(training));
}

function gradientClip(key: string): Row {
  return mapped({ [key]: 1 }, (theirs) => ({ 'policy.max_grad_norm': theirs.number(key) < NEVER ? theirs.number(key) : 0 }));
}

function promptsPerUpdate(ours: RecipeConfig): number {
  const samples = Math.min(ours.policy.train_global_batch_size ?? Infinity, episodesPerStep(ours));
  return Math.ceil(samples / ours.grpo.num_generations_per_prompt);
}

/** verl asks that the GPUs divide both a step's samples and an update's. */
function splitOf(ours: RecipeConfig): { gpus: number; microBatch: number } {
  const { num_prompts_per_step: prompts, num_generations_per_prompt: group } = ours.grpo;
  const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));
  return evenSplit(ours, gcd(prompts, promptsPerUpdate(ours)) * group);
}

const PROTOCOL: Row[] = [
  mapped(
    { 'data.seed': null },
    (theirs) => (theirs.isUnset('data.seed') ? {} : { seed: theirs.number('data.seed') }),
    ({ seed }) => ({ 'data.seed': seed, [`${ROLLOUT}.seed`]: seed }),
  ),
  paired('data.shuffle', true, 'data.shuffle'),
  paired('data.train_batch_size', 1024, 'grpo.num_prompts_per_step'),
  paired(`${ROLLOUT}.n`, 1, 'grpo.num_generations_per_prompt'),
  paired(`${ACTOR}.ppo_epochs`, 1, 'grpo.num_passes'),
  // verl counts an update in prompts and a recipe in samples. verl's sample is an episode.
  mapped(
    { [`${ACTOR}.ppo_mini_batch_size`]: 256 },
    (theirs) => ({
      'policy.train_global_batch_size': theirs.follows(`${ACTOR}.ppo_mini_batch_size`, 'data.train_batch_size')
        ? null
        : theirs.number(`${ACTOR}.ppo_mini_batch_size`) * theirs.number(`${ROLLOUT}.n`),
      'loss.sample_unit': 'episode',
    }),
    (ours) => {
      const isWholeStep = ours.policy.train_global_batch_size === null;
      return { [`${ACTOR}.ppo_mini_batch_size`]: isWholeStep ? new Reference('data.train_batch_size') : promptsPerUpdate(ours) };
    },
  ),
  mapped(
    { [`${ACTOR}.ppo_micro_batch_size_per_gpu`]: null },
    (theirs) => ({ 'policy.train_micro_batch_size': theirs.numberOrNull(`${ACTOR}.ppo_micro_batch_size_per_gpu`) ?? undefined }),
    (ours) => {
      const prefixes = [`${ACTOR}.ppo`, `${ROLLOUT}.log_prob`, 'actor_rollout_ref.ref.log_prob'];
      return Object.fromEntries(prefixes.map((prefix) => [`${prefix}_micro_batch_size_per_gpu`, splitOf(ours).microBatch]));
    },
  ),
  mapped(
    { 'trainer.total_training_steps': null, 'trainer.total_epochs': 30, 'trainer.val_only': false },
    (theirs) => {
      const rule = `${theirs.number('trainer.total_epochs')} × the training tasks ÷ ${theirs.number('data.train_batch_size')}`;
      const length = steps(theirs) ?? new Unknown(`the original ends with its epochs, after ${rule} steps`);
      // verl looks at val_only after its first evaluation, and so not at all without one.
      return { 'grpo.max_num_steps': theirs.flag('trainer.val_only') && theirs.flag('trainer.val_before_train') ? 0 : length };
    },
    // An epoch has at least one step, so this many never end the run early.
    ({ grpo: { max_num_steps: total } }) => ({
      'trainer.total_training_steps': total,
      'trainer.total_epochs': total,
      'trainer.val_only': total === 0,
    }),
  ),
  ...only(
    (theirs) => !hasTurns(theirs),
    inert('multi-turn rollouts are off', ...under(TURNS, 'max_* *tool_* interaction_* use_* tokenization_* format num_repeat_rollouts')),
  ),
  // The agent loop decides whether there are turns. A data set may name one for each row, and multi_turn.enable is then the only sign.
  mapped(
    { [AGENT]: 'single_turn_agent', [`${TURNS}.enable`]: false, [`${TURNS}.max_assistant_turns`]: null },
    (theirs) => ({ 'grpo.max_rollout_turns': hasTurns(theirs) ? theirs.numberOrNull(`${TURNS}.max_assistant_turns`) : 1 }),
    ({ grpo: { max_rollout_turns: turns } }) => (turns === 1 ? {} : { [AGENT]: 'tool_agent', [`${TURNS}.max_assistant_turns`]: turns }),
  ),
  unsupported('trainer.v1.trainer_mode', 'sync', 'training on rollouts of older weights'),
  inert('training is synchronous', ...under('trainer.v1', '*_async sampler.max_off_policy_*')),
  unsupported('trainer.v1.sampler.custom_sampler.path', null, "choosing a step's groups by one's own code"),
  ...['skip.*.enable', `${ROLLOUT}.skip.enable`].map((key) => unsupported(key, false, 'training on saved rollouts')),
  unsupported('data.continuous_token.enable', false, "another way to join the turns' tokens"),
  unsupported(`${ACTOR}.shuffle`, false, "shuffling a step's samples"),
  unsupported(`${ROLLOUT}.over_sample_rate`, 0, 'dropping the slowest rollouts'),
  unsupported(`${ROLLOUT}.skip_rollout`, false, 'training on saved rollouts'),
  unsupported('data.sampler.class_path', null, 'a curriculum'),
  unsupported('data.datagen.path', null, 'generating data during training'),
  unsupported('trainer.critic_warmup', 0, 'holding the policy still at first'),
  ...feature(
    (theirs) => theirs.value('trainer.resume_mode') === 'resume_path',
    'trainer.resume_mode is not resume_path',
    unsupported('trainer.resume_from_path', null, "resuming from verl's checkpoint"),
  ),
  inert('its feature is off', 'data.sampler', 'data.datagen', 'data.continuous_token', ...under(ROLLOUT, 'skip skip_dump_dir'), 'skip'),
  inert('a recipe has one seed, which is data.seed', `${ROLLOUT}.seed`),
  inert("a step's samples are not shuffled", `${ACTOR}.data_loader_seed`),
  inert('verl fills it in from other keys', `${ACTOR}.rollout_n`, `${OPTIM}.total_training_steps`),
];

const ADVANTAGE: Row[] = [
  mapped(
    { 'algorithm.adv_estimator': 'gae', 'algorithm.norm_adv_by_std_in_grpo': true },
    (theirs) => {
      const leaveOneOut = { grpo: false, grpo_vectorized: false, rloo: true, rloo_vectorized: true };
      const isRloo = theirs.choice('algorithm.adv_estimator', 'estimator', leaveOneOut);
      return readAdvantage(!isRloo && theirs.flag('algorithm.norm_adv_by_std_in_grpo'), isRloo);
    },
    ({ advantage }) => ({
      'algorithm.adv_estimator': advantage.leave_one_out && !advantage.normalize ? 'rloo' : 'grpo',
      'algorithm.norm_adv_by_std_in_grpo': advantage.normalize,
    }),
  ),
  unsupported('critic.enable', false, 'a critic'),
  inert('a group estimator has no critic and no discount', 'critic', 'algorithm.gamma', 'algorithm.lam'),
  unsupported('algorithm.use_kl_in_reward', false, 'KL in the reward'),
  inert('KL in the reward is off', 'algorithm.kl_penalty', 'algorithm.kl_ctrl'),
  unsupported('algorithm.use_pf_ppo', false, 'resampling by reward'),
  ...['reward.reward_model.enable', 'reward_model.enable'].map((key) => unsupported(key, false, 'a reward model')),
  unsupported('distillation.enabled', false, 'distillation'),
  inert('its feature is off', 'algorithm.pf_ppo', 'distillation'),
  inert('it belongs to another estimator', 'algorithm.gdpo_*'),
];

const LOSS: Row[] = [
  mapped(
    {
      ...Object.fromEntries(under(ACTOR, 'clip_ratio clip_ratio_low clip_ratio_high').map((key) => [key, 0.2])),
      [`${ACTOR}.clip_ratio_c`]: 3,
      [MODE]: 'vanilla',
    },
    (theirs) => {
      const bound = (side: string): number => theirs.numberOrNull(`${ACTOR}.clip_ratio_${side}`) ?? theirs.number(`${ACTOR}.clip_ratio`);
      const plugin = theirs.choice(MODE, 'policy loss', MODES);
      return readClipping(plugin, bound('low'), bound('high'), plugin === 'asymmetric' ? theirs.number(`${ACTOR}.clip_ratio_c`) : null);
    },
    (ours) => {
      const { low, high, dual } = clipBounds(ours) ?? {};
      const bounds = { [`${ACTOR}.clip_ratio_low`]: low, [`${ACTOR}.clip_ratio_high`]: high, [`${ACTOR}.clip_ratio_c`]: dual ?? NEVER };
      return { ...bounds, [MODE]: nameFor(MODES, ours.clipping.plugin) };
    },
  ),
  inert('it belongs to another policy loss', ...under(ACTOR, 'tau_*'), ...under(`${ACTOR}.policy_loss`, '*_cov_* ppo_kl_coef dro_* tau_*')),
  mapped(
    { [`${ACTOR}.loss_agg_mode`]: 'token-mean' },
    (theirs) => {
      const given = theirs.choice(`${ACTOR}.loss_agg_mode`, 'aggregation', AGGREGATIONS);
      return { 'loss.aggregation': theirs.value(MODE) === 'gspo' && isBefore08(theirs) ? 'seq-mean-token-mean' : given };
    },
    ({ loss }) => ({ [`${ACTOR}.loss_agg_mode`]: nameFor(AGGREGATIONS, loss.aggregation) }),
  ),
  ...feature(
    (theirs) => aggregates(theirs, 'seq-mean-token-sum-norm'),
    'the loss is not divided by a constant',
    {
      ...unsupported(`${ACTOR}.loss_scale_factor`, like('data.max_response_length'), 'a divisor other than the longest reply'),
      write: ({ loss }) => ({
        [`${ACTOR}.loss_scale_factor`]: loss.aggregation === 'constant-normalized' ? new Reference('data.max_response_length') : undefined,
      }),
    },
  ),
  paired(`${ACTOR}.entropy_coeff`, 0, 'loss.entropy_coef'),
  mapped(
    { [`${ACTOR}.use_kl_loss`]: false },
    (theirs) => (theirs.flag(`${ACTOR}.use_kl_loss`) ? {} : { 'kl.plugin': 'none' }),
    (ours) => ({ [`${ACTOR}.use_kl_loss`]: hasKl(ours) }),
  ),
  ...feature(
    (theirs) => theirs.flag(`${ACTOR}.use_kl_loss`),
    'the KL loss is off',
    paired(`${ACTOR}.kl_loss_coef`, 0.001, 'kl.coef'),
    mapped(
      { [`${ACTOR}.kl_loss_type`]: 'low_var_kl' },
      (theirs) => {
        const plugin = theirs.choice(`${ACTOR}.kl_loss_type`, 'estimator', ESTIMATORS);
        return { 'kl.plugin': plugin, ...(plugin === 'k3' && { 'kl.input_clamp': 20, 'kl.output_clamp': 10 }) };
      },
      ({ kl }) => ({ [`${ACTOR}.kl_loss_type`]: nameFor(ESTIMATORS, kl.plugin) }),
    ),
  ),
  // verl's sampler gives log-probabilities after the cut, so its weights are below 1 even where it agrees with the trainer.
  ...only(cutsTail, unsupported(ROLLOUT_IS, null, 'weighting tokens by the probability that top-p or top-k keeps')),
  {
    ...inert(NO_GAP, ROLLOUT_IS, `${ROLLOUT_IS}_*`),
    write: (ours) => {
      const { level, cap } = cappedWeights(ours) ?? {};
      return level ? { [ROLLOUT_IS]: level, [`${ROLLOUT_IS}_threshold`]: cap, [`${ROLLOUT}.calculate_log_probs`]: true } : {};
    },
  },
  unsupported('algorithm.rollout_correction.rollout_rs', null, 'rejecting samples by their log-probability gap'),
  unsupported('algorithm.rollout_correction.bypass_mode', false, "taking the ratio to the sampler's log-probabilities"),
  unsupported('algorithm.rollout_correction.rollout_token_veto_threshold', null, 'rejecting samples by their log-probability gap'),
  inert('the rollout correction is off', ...under('algorithm.rollout_correction', 'rollout_rs_* loss_type use_policy_gradient')),
];

const MEGATRON_SCHEDULE = {
  style: `${OPTIM}.lr_decay_style`,
  lr: `${OPTIM}.lr`,
  firstLr: `${OPTIM}.lr_warmup_init`,
  leastLr: `${OPTIM}.min_lr`,
  end: `${OPTIM}.lr_decay_steps`,
};
const WARMUP = { [`${OPTIM}.lr_warmup_steps`]: -1, [`${OPTIM}.lr_warmup_steps_ratio`]: 0 };

function adamName(theirs: Foreign): string {
  if (usesMegatron(theirs)) return 'adam';
  return theirs.value(`${ACTOR}.strategy`) === 'veomni' ? 'adamw' : 'AdamW';
}

const OPTIMIZER: Row[] = [
  unsupported(`${ACTOR}.strategy`, ['fsdp', 'fsdp2', 'megatron', 'veomni'], "this engine's optimizer and schedule"),
  mapped({ [`${OPTIM}.optimizer`]: 'AdamW' }, (theirs) => ({
    'optimizer.plugin': theirs.choice(`${OPTIM}.optimizer`, 'optimizer', { [adamName(theirs)]: 'adamw' }),
    'optimizer.exempt_norms_and_biases': usesMegatron(theirs) || undefined,
  })),
  unsupported(`${OPTIM}.optimizer_impl`, 'torch.optim', "another library's optimizer"),
  paired(`${OPTIM}.lr`, 1e-6, 'optimizer.lr'),
  paired(`${OPTIM}.weight_decay`, 0.01, 'optimizer.weight_decay'),
  paired(`${OPTIM}.betas`, [0.9, 0.999], 'optimizer.betas'),
  mapped(
    { [`${OPTIM}.override_optimizer_config.eps`]: 1e-8 },
    (theirs) => ({ 'optimizer.eps': theirs.number(`${OPTIM}.override_optimizer_config.eps`) }),
    ({ optimizer: { eps } }) => (eps === 1e-8 || eps === undefined ? {} : { [`${OPTIM}.override_optimizer_config`]: { eps } }),
  ),
  cluster('kernels and memory', ...under(`${OPTIM}.override_optimizer_config`, 'foreach fused *offload* overlap_* use_precision_*')),
  unsupported(`${OPTIM}.override_optimizer_config`, null, 'this argument of the optimizer'),
  ...feature(
    (theirs) => usesLegacyWorker(theirs) && !usesMegatron(theirs),
    'this worker reads optim.clip_grad',
    gradientClip(`${ACTOR}.grad_clip`),
  ),
  ...feature((theirs) => !usesLegacyWorker(theirs) || usesMegatron(theirs), 'this worker reads actor.grad_clip', {
    ...gradientClip(`${OPTIM}.clip_grad`),
    write: ({ policy }) => ({ [`${OPTIM}.clip_grad`]: policy.max_grad_norm || NEVER }),
  }),
  ...only(
    (theirs) => !usesMegatron(theirs),
    mapped(
      { ...WARMUP, [`${OPTIM}.lr_scheduler_type`]: 'constant', [`${OPTIM}.min_lr_ratio`]: 0 },
      (theirs) =>
        readSchedule({
          plugin: theirs.choice(`${OPTIM}.lr_scheduler_type`, 'schedule', { constant: 'constant', cosine: 'cosine' } as const),
          warmup_steps: warmupSteps(theirs),
          warmup_start: 0,
          min_factor: theirs.numberOrNull(`${OPTIM}.min_lr_ratio`) ?? 0,
        }),
      ({ scheduler }) => ({
        [`${OPTIM}.lr_scheduler_type`]: scheduler.plugin === 'cosine' ? 'cosine' : 'constant',
        [`${OPTIM}.lr_warmup_steps`]: scheduler.warmup_steps,
        [`${OPTIM}.min_lr_ratio`]: scheduler.min_factor,
      }),
    ),
    unsupported(`${OPTIM}.warmup_style`, like(`${OPTIM}.lr_scheduler_type`), 'a second name for the schedule; set lr_scheduler_type'),
    feature(
      (theirs) => theirs.value(`${OPTIM}.lr_scheduler_type`) === 'cosine',
      'the schedule is constant',
      unsupported(`${OPTIM}.num_cycles`, 0.5, 'more or less than half a cosine wave'),
      unsupported(`${OPTIM}.zero_indexed_step`, true, 'a schedule that starts at its second step'),
    ),
  ),
  ...only(
    usesMegatron,
    mapped(
      {
        ...WARMUP,
        [MEGATRON_SCHEDULE.style]: 'constant',
        [MEGATRON_SCHEDULE.firstLr]: 0,
        [MEGATRON_SCHEDULE.leastLr]: 0,
        [MEGATRON_SCHEDULE.end]: null,
      },
      (theirs) => readMegatronSchedule(theirs, MEGATRON_SCHEDULE, warmupSteps(theirs)),
    ),
    inert('it belongs to another schedule', ...under(OPTIM, 'lr_wsd_* weight_decay_incr_style use_checkpoint_opt_param_scheduler')),
    inert('it belongs to another optimizer', ...under(OPTIM, 'muon_* use_layer_wise_distributed_optimizer')),
    cluster('kernels and memory', ...under(OPTIM, 'use_precision_aware_optimizer *_dtype')),
  ),
];

const WEIGHTS: Row[] = [
  paired(`${MODEL}.path`, '~/models/deepseek-llm-7b-chat', 'policy.model_name'),
  paired(
    'data.apply_chat_template_kwargs',
    {},
    'policy.tokenizer.chat_template_kwargs',
    (theirs, key) => theirs.value(key) ?? {},
    ({ policy: { tokenizer } }) => (isEmpty(tokenizer.chat_template_kwargs) ? undefined : tokenizer.chat_template_kwargs),
  ),
  mapped(
    { [`${MODEL}.lora_rank`]: 0 },
    (theirs) => {
      if (!startsLora(theirs)) return { 'lora.plugin': restores(theirs) ? 'standard' : 'none' };
      return { 'lora.plugin': 'standard', 'lora.rank': theirs.number(`${MODEL}.lora_rank`), 'lora.init': 'uniform' };
    },
    ({ lora }) => ({ [`${MODEL}.lora_rank`]: lora.plugin === 'standard' ? lora.rank : 0 }),
  ),
  ...feature(
    startsLora,
    'no new adapter is made',
    paired(`${MODEL}.lora_alpha`, 16, 'lora.alpha'),
    paired(`${MODEL}.target_modules`, 'all-linear', 'lora.target_modules', (theirs, key) => {
      const isPattern = typeof theirs.value(key) === 'string';
      return isPattern ? theirs.choice(key, 'pattern of layers', { 'all-linear': ALL_LINEAR }) : theirs.names(key);
    }),
    unsupported(`${MODEL}.exclude_modules`, null, 'their form of excluded layers, which differs from that of lora.exclude_modules'),
  ),
  savedAdapter(`${MODEL}.lora_adapter_path`),
  unsupported(`${MODEL}.lora.rank`, 0, "Megatron's LoRA"),
  unsupported(`${MODEL}.hf_config_path`, like(`${MODEL}.path`), "another config than the model's"),
  unsupported(`${MODEL}.tokenizer_path`, like(`${MODEL}.path`), "another tokenizer than the model's"),
  unsupported('data.tokenizer', like(`${MODEL}.path`), "another tokenizer than the model's"),
  unsupported(`${MODEL}.custom_chat_template`, null, "another chat template than the model's"),
  cluster('kernels', `${MODEL}.override_config.attn_implementation`),
  unsupported(`${MODEL}.override_config`, false, "changing the model's config"),
  unsupported(`${MODEL}.mtp.enable`, false, 'multi-token prediction'),
  unsupported(`${ACTOR}.freeze_vision_tower`, false, 'freezing a part of the model'),
  unsupported(`${ACTOR}.megatron.override_transformer_config.moe_*_loss_coeff`, 0, "the experts' auxiliary loss"),
  unsupported('actor_rollout_ref.ref.model', like(`${MODEL}.path`), 'another model as the reference'),
  ...under(ACTOR, 'qat.enable *.qat.enable').map((key) => unsupported(key, false, 'quantisation-aware training')),
  unsupported(`${ACTOR}.veomni.qat_implementation`, 'none', 'quantisation-aware training'),
  inert('its feature is off', `${MODEL}.lora`, `${MODEL}.mtp`, `${ACTOR}.qat`, ...under(ROLLOUT, 'mtp qat quantization_config_file')),
  inert('no architecture here has experts', `${ACTOR}.router_replay`, ...under(ROLLOUT, 'enable_rollout_routing_replay moe_*')),
];

const SAMPLING: Row[] = [
  paired('data.max_response_length', 512, 'policy.generation.max_new_tokens', (theirs, key) => {
    return replyCap(theirs.number(key), theirs.numberOrNull(`${ROLLOUT}.max_model_len`));
  }),
  mapped(
    { 'data.max_prompt_length': 512, [`${ROLLOUT}.max_model_len`]: null },
    (theirs) => {
      const sum = (theirs.numberOrNull('data.max_prompt_length') ?? Infinity) + theirs.number('data.max_response_length');
      const limit = Math.min(sum, theirs.numberOrNull(`${ROLLOUT}.max_model_len`) ?? Infinity);
      return { 'policy.max_total_sequence_length': Number.isFinite(limit) ? limit : null };
    },
    ({ policy: { max_total_sequence_length: limit, generation } }) => {
      if (limit === null) return { 'data.max_prompt_length': new Unknown('the tokens in your longest prompt') };
      const room = limit - generation.max_new_tokens;
      return { 'data.max_prompt_length': room > 0 ? room : limit - 1, [`${ROLLOUT}.max_model_len`]: limit };
    },
  ),
  ...only(
    (theirs) => !theirs.isUnset('data.max_prompt_length'),
    unsupported(`${ROLLOUT}.prompt_length`, like('data.max_prompt_length'), "a limit of the sampler's own"),
  ),
  unsupported(`${ROLLOUT}.response_length`, like('data.max_response_length'), "a limit of the sampler's own"),
  inert('it repeats a length under data', ...under(ROLLOUT, 'prompt_length response_length')),
  paired(`${ROLLOUT}.temperature`, 1, 'policy.generation.temperature'),
  paired(`${ROLLOUT}.top_p`, 1, 'policy.generation.top_p'),
  mapped(
    { [`${ROLLOUT}.top_k`]: -1 },
    (theirs) => ({ 'policy.generation.top_k': Math.max(0, theirs.number(`${ROLLOUT}.top_k`)) || null }),
    ({ policy: { generation } }) => ({ [`${ROLLOUT}.top_k`]: generation.top_k || -1, [`${VAL}.top_k`]: generation.top_k || -1 }),
  ),
  unsupported(`${ROLLOUT}.do_sample`, true, 'greedy rollouts'),
  unsupported(`${ROLLOUT}.ignore_eos`, false, 'sampling past the end of a reply'),
  unsupported(`${ROLLOUT}.quantization`, null, 'sampling from quantised weights'),
];

const EVALUATION: Row[] = [
  validation('temperature', 0),
  validation('top_p', 1),
  harmless(`${VAL}.top_k`, like(`${ROLLOUT}.top_k`), "evaluation uses training's top_k"),
  paired(`${VAL}.n`, 1, 'grpo.val_num_generations_per_prompt'),
  inert("verl's agent loop reads only the temperature", `${VAL}.do_sample`),
  // Without it, verl trains even under val_only.
  paired('trainer.val_before_train', true, 'grpo.val_at_start', undefined, ({ grpo }) => grpo.val_at_start || grpo.max_num_steps === 0),
  // With any period, verl also evaluates after the last step.
  mapped(
    { 'trainer.test_freq': -1 },
    (theirs) => {
      const period = theirs.number('trainer.test_freq');
      return { 'grpo.val_period': periodWithin(period, steps(theirs)), 'grpo.val_at_end': period > 0 };
    },
    ({ grpo }) => ({ 'trainer.test_freq': grpo.val_period || (grpo.val_at_end && grpo.max_num_steps) || -1 }),
  ),
  mapped(
    { 'trainer.save_freq': -1 },
    (theirs) => ({ 'checkpointing.save_period': periodWithin(theirs.number('trainer.save_freq'), steps(theirs)) }),
    ({ checkpointing, grpo }) => ({ 'trainer.save_freq': checkpointing.save_period || grpo.max_num_steps }),
  ),
  // verl keeps the latest, and ranks by no metric.
  mapped(
    { 'trainer.max_actor_ckpt_to_keep': null },
    (theirs) => {
      const kept = theirs.numberOrNull('trainer.max_actor_ckpt_to_keep') ?? 0;
      return kept > 0 ? { 'checkpointing.keep_top_k': kept, 'checkpointing.metric_name': null } : {};
    },
    ({ checkpointing }) => ({ 'trainer.max_actor_ckpt_to_keep': checkpointing.keep_top_k ?? undefined }),
  ),
];

const SURROUNDINGS: Row[] = [
  task(
    'the data and its prompts',
    ...under('data', 'train_files val_files train_max_samples val_max_samples prompt_key reward_fn_key image_key video_key audio_key'),
    ...under('data', 'image_patch_size filter_overlong_prompts truncation custom_cls *tool_*path return_*'),
  ),
  task(
    'the environment and its reward',
    ...under(TURNS, 'max_* *tool_* interaction_* use_* tokenization_* format num_repeat_rollouts'),
    ...under(`${ROLLOUT}.agent`, 'agent_loop_config_path agent_loop_manager_class'),
    ...under('reward', 'reward_manager reward_kwargs custom_reward_function sandbox_fusion'),
    ...under('reward_model', 'reward_manager reward_kwargs reward_loop_* sandbox_fusion'),
    'reward_manager',
    'custom_reward_function',
    'sandbox_fusion',
  ),
  inert('there is no reward model', 'reward.reward_model', 'reward_model'),
  perMachine('trainer.n_gpus_per_node', 'backend.workers', (ours) => splitOf(ours).gpus),
  perMachine(`${MODEL}.enable_gradient_checkpointing`, 'policy.activation_checkpointing', ({ policy }) => {
    return unlessAuto(policy.activation_checkpointing);
  }),
  cluster("the class that holds a section's keys", ...['*', '*.*', '*.*.*'].map((section) => `${section}._target_`)),
  cluster(
    'machines, logging and checkpoints',
    ...under('trainer', 'nnodes device ray_* balance_batch use_v1 use_legacy_worker_impl project_name experiment_name logger'),
    ...under('trainer', 'log_val_generations *_dir esi_redundant_time resume_mode del_local_ckpt_after_load max_critic_ckpt_to_keep'),
    'trainer.checkpoint_callback_class',
    'reward.num_workers',
    ...under('actor_rollout_ref', 'hybrid_engine nccl_timeout *.profiler'),
    ...under('data', 'use_shm trust_remote_code dataloader_num_workers filter_overlong_prompts_workers val_batch_size validation_shuffle'),
    'global_profiler',
    'ray_kwargs',
    'transfer_queue',
  ),
  cluster(
    'parallelism, memory and kernels',
    ...under(ACTOR, 'fsdp_config megatron veomni torchtitan checkpoint load_weight ppo_micro_batch_size use_dynamic_bsz ppo_max_token_*'),
    ...under(ACTOR, 'ulysses_* use_torch_compile use_fused_kernels use_remove_padding use_prefix_grouper *_checkpointing'),
    ...under(ACTOR, 'entropy_from_logits_* calculate_entropy calculate_sum_pi_squared pad_to_length'),
    ...under(MODEL, 'use_shm trust_remote_code external_lib enable_activation_offload'),
    ...under(MODEL, 'use_remove_padding use_liger use_fused_kernels fused_kernel_options tiled_mlp'),
    'actor_rollout_ref.ref',
    'model_engine',
  ),
  // verl has no default server. It would split one over two GPUs, where each worker of a recipe has a whole model.
  {
    ...cluster('the inference server', `${ROLLOUT}.name`),
    write: () => ({ [`${ROLLOUT}.name`]: 'vllm', [`${ROLLOUT}.tensor_model_parallel_size`]: 1 }),
  },
  cluster(
    'the inference server',
    ...under(ROLLOUT, 'mode dtype gpu_memory_utilization enforce_eager cudagraph_* free_cache_engine *_parallel_size max_num_*'),
    ...under(ROLLOUT, 'enable_chunked_prefill enable_prefix_caching logprobs_mode scheduling_policy load_format log_prob_*'),
    ...under(ROLLOUT, 'disable_log_stats multi_stage_wake_up engine_kwargs calculate_log_probs checkpoint_engine trace prometheus'),
    ...under(ROLLOUT, 'skip_tokenizer_init layered_summon layer_name_map agent.num_workers agent.custom_async_server update_weights_*'),
    ...under(ROLLOUT, 'nnodes n_gpus_per_node full_determinism disaggregation router_config_path enable_sleep_mode limit_images'),
  ),
];

export const VERL: Framework = {
  title: 'verl',
  table: [...PROTOCOL, ...DAPO_ROWS, ...ADVANTAGE, ...LOSS, ...OPTIMIZER, ...WEIGHTS, ...SAMPLING, ...EVALUATION, ...SURROUNDINGS],
  unnamed,
  departures: [
    [() => true, 'verl computes in bfloat16 by default; a recipe does so only on CUDA: see policy.precision.'],
    ...DAPO_DEPARTURES,
    [(theirs) => !theirs.isUnset(ROLLOUT_IS), CORRECTION],
    [restores, 'verl takes the dropout from the saved adapter, and a recipe from lora.dropout.'],
    [
      (theirs) => restores(theirs) && theirs.flag(`${ACTOR}.use_kl_loss`),
      "verl's KL reference is the model without the saved adapter; a recipe's is the model with it.",
    ],
    [
      (theirs) => usesLegacyWorker(theirs) && aggregates(theirs, 'token-mean'),
      "verl's legacy worker takes the token mean in each micro-batch; a recipe takes it over the update.",
    ],
    [
      (theirs) => !usesLegacyWorker(theirs) && ![1, null, theirs.value(`${OPTIM}.clip_grad`)].includes(theirs.value(`${ACTOR}.grad_clip`)),
      "Only verl's legacy worker, which 0.8 removed, reads actor.grad_clip; the recipe takes actor.optim.clip_grad.",
    ],
    [
      (theirs) => theirs.value(MODE) === 'gspo' && !aggregates(theirs, 'seq-mean-token-mean'),
      "Before 0.9.1, verl's GSPO took seq-mean-token-mean whatever loss_agg_mode said; a recipe's loss.aggregation holds for every term.",
    ],
    [
      (theirs) => aggregates(theirs, 'seq-mean-token-sum-norm') && isBefore08(theirs),
      "Before 0.7.1, verl's seq-mean-token-sum-norm grew with the micro-batch size; the recipe's loss is verl's at a micro-batch of 1.",
    ],
    [
      (theirs) => aggregates(theirs, 'seq-mean-token-sum-norm') && hasV1Trainer(theirs) && theirs.isUnset(`${ACTOR}.loss_scale_factor`),
      "Without loss_scale_factor, verl divides by each micro-batch's longest reply; a recipe divides by max_new_tokens.",
    ],
    [
      (theirs) => theirs.number('trainer.total_epochs') < (steps(theirs) ?? 0),
      'verl also stops after trainer.total_epochs; a recipe takes all its steps, and starts on the tasks again if they run out.',
    ],
    [
      hasTurns,
      "data.max_response_length bounds all of an episode's turns together; a recipe's max_new_tokens bounds each reply.",
    ],
    [
      (theirs) => theirs.number(`${ROLLOUT}.n`) === 1 && /^grpo/.test(String(theirs.value('algorithm.adv_estimator'))),
      'In a group of one, verl takes the reward as the advantage; a recipe does so only with advantage.group_of_one=reward.',
    ],
    [
      (theirs) => theirs.value(`${ACTOR}.clip_ratio`) !== 0.2 && !theirs.isUnset(`${ACTOR}.clip_ratio_low`),
      'verl reads clip_ratio only where clip_ratio_low or clip_ratio_high is null, and so does the import.',
    ],
    [
      (theirs) => startsLora(theirs) && theirs.value(`${MODEL}.target_modules`) === 'all-linear',
      "all-linear adapts a vision tower too; the recipe adapts the decoder's blocks.",
    ],
  ],
};
