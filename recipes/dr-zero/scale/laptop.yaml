# @package _global_
env: {plugin: almanac, hop_ratio: [4, 3, 2, 1], train_size: 8000}
grpo: {max_num_steps: 30, num_prompts_per_step: 32}
policy:
  model_name: bundled:almanac-base
  train_micro_batch_size: 512
  generation: {max_new_tokens: 16}
optimizer: {lr: 1.0e-4} # at 3e-4, the third round often undoes the first two
stages:
  base: # the bundled model writes ideal questions, so first teach it to ignore the hops that it is asked for, and mostly to write one
    objective: sft
    env: {role: both, demonstrated_hop_ratio: [27, 9, 3, 1], solver_hop_ratio: [16, 16, 1, 1]}
    grpo: {max_num_steps: 120, val_at_start: false}
    optimizer: {lr: 1.0e-3}
  proposer_1: # it has far to go
    optimizer: {lr: 3.0e-4}
  solver_1:
    grpo: {val_at_start: true}
