# @package _global_
# A published model in the almanac, for one round. The stage `base` becomes a warm start, which teaches both roles their format.
env: {plugin: almanac, hop_ratio: [4, 3, 2, 1], train_size: 1000, test_size: 200}
agent: {plugin: chat, describe_tools: true}
grpo: {max_num_steps: 6, num_prompts_per_step: 8}
policy:
  model_name: HuggingFaceTB/SmolLM2-135M-Instruct
  max_total_sequence_length: 1024
  train_micro_batch_size: 8
  generation: {max_new_tokens: 56}
lora: {plugin: standard, rank: 16, alpha: 32}
stages:
  base:
    objective: sft
    env: {role: both, hop_ratio: [2, 3, 3, 2], solver_hop_ratio: [4, 3, 2, 1]}
    grpo: {max_num_steps: 200, num_prompts_per_step: 2, val_at_start: false}
    policy: {max_grad_norm: 1.0}
    optimizer: {lr: 1.0e-3}
    scheduler: {plugin: cosine, warmup_steps: 3, min_factor: 0.1}
  proposer_1:
    optimizer: {lr: 1.0e-5} # at 1e-4 it soon writes few short questions, without which the solver cannot learn when to stop
  solver_1:
    grpo: {max_num_steps: 40, val_at_start: true}
    tasks: {samples: 2}
    optimizer: {lr: 1.0e-4}
    scheduler: {plugin: cosine, warmup_steps: 3, warmup_start: 0, min_factor: 0.1}
  proposer_2: null
  solver_2: null
  proposer_3: null
  solver_3: null
