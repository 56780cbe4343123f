// The keys of NeMo RL's training backends (DTensor, Automodel and Megatron), of which a config turns one on.
import type { Foreign } from '../foreign-config.js';
import { ALL_LINEAR, readMegatronSchedule } from '../mappings.js';
import { cluster, feature, inert, like, mapped, only, paired, savedAdapter, under, unsupported, within, type Row } from '../table.js';

const MEGATRON = 'policy.megatron_cfg';
const OPTIMIZER = `${MEGATRON}.optimizer`;
const SCHEDULER = `${MEGATRON}.scheduler`;
const PEFT = `${MEGATRON}.peft`;

export function usesMegatron(theirs: Foreign): boolean {
  return theirs.flag(`${MEGATRON}.enabled`);
}

/** Later versions call `dtensor_cfg` `automodel_cfg`. */
export function torchSection(theirs: Foreign): string {
  return theirs.has('policy.automodel_cfg') && theirs.value('policy.automodel_cfg.enabled') !== false ? 'automodel_cfg' : 'dtensor_cfg';
}

/** A recipe is always exported for the DTensor backend. */
function importOnly(rows: readonly Row[]): Row[] {
  return rows.map((row) => ({ ...row, write: undefined }));
}

function loraSwitch(key: string): Row {
  return paired(key, false, 'lora.plugin', (theirs) => (theirs.flag(key) ? 'standard' : 'none'), ({ lora }) => lora.plugin === 'standard');
}

/** NeMo RL's targets are patterns of whole names, and a recipe's are their endings. */
function readTargets(theirs: Foreign, key: string): readonly string[] {
  const names = theirs.names(key).flatMap((pattern) => (pattern === '*_proj' ? ALL_LINEAR : pattern.replace(/^\*\.?/, '')));
  if (names.some((name) => !/^[\w.]+$/.test(name))) theirs.refuse(key, 'a pattern other than the ending of a name', "'[]'");
  return names.length > 0 ? names : ALL_LINEAR;
}

function dropout(at: string): Row {
  const [rate, position] = [`${at}.dropout`, `${at}.dropout_position`];
  return mapped(
    { [rate]: 0, [position]: 'post' },
    (theirs) => {
      if (theirs.number(rate) === 0) return {};
      if (theirs.value(position) !== 'pre') theirs.refuse(position, "dropout on an adapter's output", 'pre');
      return { 'lora.dropout': theirs.number(rate) };
    },
    ({ lora }) => ({ [rate]: lora.dropout, [position]: lora.dropout ? 'pre' : undefined }),
  );
}

function torchRows(section: string): Row[] {
  const at = `policy.${section}`;
  const lora = `${at}.lora_cfg`;
  const fresh = [
    paired(`${lora}.dim`, 8, 'lora.rank'),
    paired(`${lora}.alpha`, 32, 'lora.alpha'),
    mapped(
      { [`${lora}.match_all_linear`]: (theirs: Foreign) => !theirs.has(`${lora}.target_modules`), [`${lora}.target_modules`]: [] },
      (theirs) => ({
        'lora.target_modules': theirs.flag(`${lora}.match_all_linear`) ? ALL_LINEAR : readTargets(theirs, `${lora}.target_modules`),
      }),
      ({ lora: { target_modules: names } }) => {
        return Array.isArray(names) ? within(lora, { match_all_linear: false, target_modules: names.map((name) => `*.${name}`) }) : {};
      },
    ),
    paired(`${lora}.lora_A_init`, 'xavier', 'lora.init', (theirs, key) => (theirs.value(key) === 'xavier' ? 'xavier' : 'uniform')),
    unsupported(`${lora}.exclude_modules`, null, 'their form of excluded layers, which differs from that of lora.exclude_modules'),
  ];
  const adapter = [
    ...feature((theirs) => theirs.isUnset(`${lora}.restore_from`), 'the saved adapter has its own', fresh),
    savedAdapter(`${lora}.restore_from`),
    dropout(lora),
    cluster('kernels', `${lora}.use_triton`),
  ];
  return feature(
    (theirs) => !usesMegatron(theirs) && torchSection(theirs) === section,
    `${section} is not the backend in use`,
    loraSwitch(`${lora}.enabled`),
    feature((theirs) => theirs.flag(`${lora}.enabled`), 'LoRA is off', adapter),
    unsupported(`${at}.automodel_kwargs.freeze_config`, false, 'freezing a part of the model'),
    cluster(
      'parallelism, memory and kernels',
      ...under(at, 'enabled _v2 *_parallel_size sequence_parallel custom_parallel_plan moe_parallelizer cpu_offload'),
      ...under(at, 'activation_checkpointing clear_cache_every_n_steps deterministic env_vars checkpoint automodel_kwargs'),
    ),
  );
}

const SCHEDULE_KEYS = {
  style: `${SCHEDULER}.lr_decay_style`,
  lr: `${OPTIMIZER}.lr`,
  firstLr: `${SCHEDULER}.lr_warmup_init`,
  leastLr: `${OPTIMIZER}.min_lr`,
  end: `${SCHEDULER}.lr_decay_iters`,
};

const MEGATRON_ROWS = [
  mapped({ [`${OPTIMIZER}.optimizer`]: 'adam' }, (theirs) => ({
    'optimizer.plugin': theirs.choice(`${OPTIMIZER}.optimizer`, 'optimizer', { adam: 'adamw' }),
    'optimizer.exempt_norms_and_biases': true,
  })),
  paired(`${OPTIMIZER}.lr`, 5e-6, 'optimizer.lr'),
  paired(`${OPTIMIZER}.weight_decay`, 0.01, 'optimizer.weight_decay'),
  paired(`${OPTIMIZER}.adam_eps`, 1e-8, 'optimizer.eps'),
  mapped({ [`${OPTIMIZER}.adam_beta1`]: 0.9, [`${OPTIMIZER}.adam_beta2`]: 0.999 }, (theirs) => ({
    'optimizer.betas': [theirs.number(`${OPTIMIZER}.adam_beta1`), theirs.number(`${OPTIMIZER}.adam_beta2`)],
  })),
  paired(`${OPTIMIZER}.clip_grad`, like('policy.max_grad_norm'), 'policy.max_grad_norm', (theirs, key) => theirs.numberOrNull(key) ?? 0),
  mapped(
    {
      [SCHEDULE_KEYS.style]: 'constant',
      [SCHEDULE_KEYS.firstLr]: 5e-7,
      [SCHEDULE_KEYS.leastLr]: 5e-7,
      [SCHEDULE_KEYS.end]: null,
      [`${SCHEDULER}.lr_warmup_iters`]: 13,
    },
    (theirs) => readMegatronSchedule(theirs, SCHEDULE_KEYS, theirs.number(`${SCHEDULER}.lr_warmup_iters`)),
  ),
  unsupported(`${SCHEDULER}.start_weight_decay`, like(`${OPTIMIZER}.weight_decay`), 'a schedule of the weight decay'),
  unsupported(`${SCHEDULER}.end_weight_decay`, like(`${OPTIMIZER}.weight_decay`), 'a schedule of the weight decay'),
  inert('the weight decay does not change', `${SCHEDULER}.weight_decay_incr_style`),
  inert('the optimizer is Adam', `${OPTIMIZER}.sgd_momentum`),
  inert('NeMo RL replaces it with the length of the run', `${MEGATRON}.train_iters`),

  loraSwitch(`${PEFT}.enabled`),
  ...feature(
    (theirs) => theirs.flag(`${PEFT}.enabled`),
    'LoRA is off',
    paired(`${PEFT}.dim`, 8, 'lora.rank'),
    paired(`${PEFT}.alpha`, 32, 'lora.alpha'),
    mapped({ [`${PEFT}.lora_A_init_method`]: 'xavier' }, (theirs) => ({
      'lora.init': theirs.choice(`${PEFT}.lora_A_init_method`, 'start for A', { xavier: 'xavier', kaiming: 'uniform' }),
    })),
    unsupported(`${PEFT}.lora_B_init_method`, 'zero', 'this start for B'),
    dropout(PEFT),
    unsupported(`${PEFT}.restore_from`, null, "starting from an adapter in Megatron's format"),
    unsupported(`${PEFT}.*_modules`, null, "choosing among Megatron's layers"),
    cluster('kernels', ...under(PEFT, 'a2a_experimental lora_dtype')),
  ),

  unsupported(`${MEGATRON}.fp8_cfg.enabled`, false, 'training in 8 bits'),
  unsupported(`${MEGATRON}.model_overrides`, null, 'changing the architecture'),
  unsupported(`${MEGATRON}.mtp_num_layers`, 0, 'multi-token prediction'),
  unsupported(`${MEGATRON}.moe_aux_loss_coeff`, 0, "the experts' auxiliary loss"),
  unsupported(`${MEGATRON}.freeze_config`, false, 'freezing a part of the model'),
  unsupported(`${MEGATRON}.freeze_vision_*`, false, 'freezing a part of the model'),
  inert('8-bit training and multi-token prediction are off', ...under(MEGATRON, 'fp8_cfg mtp_* *_bf16')),
  inert('no architecture here has experts or sound', ...under(MEGATRON, 'moe_* freeze_moe_router track_moe_metrics freeze_sound_*')),
  cluster(
    'parallelism, memory and kernels',
    ...under(MEGATRON, '*_parallel_size sequence_parallel num_layers_in_*_pipeline_stage distributed_data_parallel_config pipeline_dtype'),
    ...under(MEGATRON, '*_fusion *fused_* activation_checkpointing recompute_* *offload* cuda_graph_* attention_backend defer_fp32_logits'),
    ...under(MEGATRON, 'checkpoint converter_type force_reconvert_from_hf env_vars empty_unused_memory_level use_gloo_process_groups'),
    ...under(MEGATRON, 'clear_memory_caches_before_refit _override_ scheduler.override_opt_param_scheduler'),
    ...under(OPTIMIZER, 'bf16 fp16 params_dtype use_distributed_optimizer use_precision_aware_optimizer *offload* overlap_*'),
  ),
];

export const BACKEND_ROWS: readonly Row[] = [
  {
    ...cluster('the choice of backend', `${MEGATRON}.enabled`),
    write: () => ({ [`${MEGATRON}.enabled`]: false, 'policy.dtensor_cfg.enabled': true }),
  },
  ...torchRows('dtensor_cfg'),
  ...importOnly(torchRows('automodel_cfg')),
  ...importOnly(only(usesMegatron, MEGATRON_ROWS)),
  ...only((theirs) => !usesMegatron(theirs), inert('megatron_cfg is not the backend in use', MEGATRON)),
];
